"""Makes the repository in a task's folder, or finds it again and brings it news of its base."""

import os
from contextlib import suppress

from wipline.plugins import Checkout, Failed, Sandbox
from wipline.plugins.local.bases import Base, fetch_base
from wipline.plugins.local.branches import branch_among, branch_name
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.following import move_to_head
from wipline.plugins.local.git import lines
from wipline.plugins.local.git_folders import draft_git_folder, refs_to_give
from wipline.plugins.local.records import Record, RepositoryRecord
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.sources import Source, names_under, open_source

MOST_WORKERS = 8
_UPDATE_REFS = """
git update-ref --no-deref --stdin
git config remote.origin.url "$1"
git merge-base --is-ancestor "refs/heads/$2" "$3" && git branch --force -- "$2" "$3"
"""


async def prepare_repository(
    folder: TaskFolder, record: Record, checkout: Checkout, title: str, sandbox: Sandbox
) -> TaskRepository:
    """Makes a task's repository if it has none, and brings it up to the checkout's ref if that has moved."""
    has_files = folder.path.is_dir() and any(folder.path.iterdir())
    if record.repository and record.repository.repository_id != checkout.repository_id:
        if has_files:
            raise Failed(
                f"{folder.path} has the task's earlier repository. "
                "Save what you need from it, delete it, and try again."
            )
        record.repository = None
    if not record.repository:
        if has_files:
            raise Failed(f"{folder.path} has files where the repository must go. Move them, and try again.")
        await folder.forget()
        repository = await _create(folder, record, checkout, title, sandbox)
    else:
        repository = TaskRepository(folder, record.repository, sandbox)
        if not (has_files and repository.files.kind(".git")):
            await _make_again(repository, record, checkout, has_files=has_files)
        await repository.remove_stale_locks()
        await repository.state()
        async with open_source(folder, checkout) as source:
            await update_base(repository, record, source, checkout)
    if checkout.ref and repository.record.followed != (checkout.ref, checkout.revision):
        async with open_source(folder, checkout) as source:
            head = await source.fetch_ref(checkout.ref, folder.task_id)
            await source.give(repository.mirror, head)
            await source.give(repository.mirror, await repository.fork_point(head))
        await move_to_head(repository, head, checkout.ref)
        repository.record.base_commit = await repository.fork_point(head)
        repository.record.followed = (checkout.ref, checkout.revision)
    folder.write(record)
    return repository


async def update_base(repository: TaskRepository, record: Record, source: Source, checkout: Checkout) -> None:
    """Fetches the base and the task's own remote branch, and moves their refs in the task's repository.

    The task has all that it needs to go on, so a failure is only noted.
    """
    own = repository.record
    # Without a remote, the default is whatever the user has checked out, which can be the task's own branch.
    if not (name := checkout.base_branch or own.base_name) and not source.remote:
        return
    try:
        base = await fetch_base(source, name, repository.folder.task_id)
        pushed = await source.fetch_branch(own.branch)
    except Failed as failure:
        record.note("base", f"The base could not be brought up to date. {failure}")
        return
    await source.lend([base.commit])
    await source.give(repository.mirror, base.commit, *filter(None, [pushed]))
    await repository.mirror.git.run("update-ref", "refs/base", base.commit)
    own.base_tip, own.base_name = base.commit, base.ref
    record.note("base", base.note)
    tracked = {
        branch: commit
        for branch, commit in ((base.branch, base.commit), (own.branch, pushed))
        if branch and commit
    }
    updates = lines(f"update refs/remotes/origin/{branch} {commit}" for branch, commit in tracked.items())
    # The agent may have broken these refs. Nothing of the server's depends on them.
    with suppress(Failed):
        arguments = (source.address, base.branch or "", base.commit)
        await repository.git.script("update-ref", _UPDATE_REFS, *arguments, stdin=updates)


async def _create(
    folder: TaskFolder, record: Record, checkout: Checkout, title: str, sandbox: Sandbox
) -> TaskRepository:
    async with open_source(folder, checkout) as source:
        base = await fetch_base(source, checkout.base_branch, folder.task_id)
        own = await _begin_branch(source, base, checkout, folder.task_id, title)
        repository = TaskRepository(folder, own, sandbox)
        await _draft(repository, source, base)
    record.notes, record.is_set_up = {}, False
    record.note("base", base.note)
    await _check_out(repository, record, own.tip)
    return repository


async def _begin_branch(
    source: Source, base: Base, checkout: Checkout, task_id: str, title: str
) -> RepositoryRecord:
    """Chooses the task's branch and its first commit. A task that has worked before goes on from there."""
    local = names_under("refs/heads/", source.refs)
    remote = source.tracked_branches() if source.remote else {}
    if source.remote_refs is not None:
        remote = names_under("refs/heads/", source.remote_refs)
    branch = (
        branch_among(task_id, local)
        or branch_among(task_id, remote)
        or branch_name(task_id, title, [*local, *remote])
    )
    kept, pushed = local.get(branch), await source.fetch_branch(branch) or remote.get(branch)
    # If the two have diverged, ours stays, and the next push says so.
    tip = kept if kept and not (pushed and await source.git.is_ancestor(kept, pushed)) else pushed
    start, followed = base.commit, None
    if checkout.ref and not tip:
        start, followed = await source.fetch_ref(checkout.ref, task_id), (checkout.ref, checkout.revision)
    fork_point = base.commit
    if (tip or start) != base.commit:
        fork_point = await source.git.find("merge-base", base.commit, tip or start) or base.commit
    return RepositoryRecord(
        repository_id=checkout.repository_id,
        source=source.git_dir,
        object_format=source.object_format,
        is_local=not source.remote,
        branch=branch,
        base_name=base.ref,
        base_tip=base.commit,
        base_commit=fork_point,
        start=fork_point if tip else start,
        tip=tip or start,
        shown=kept,
        pushed=pushed,
        followed=followed,
    )


async def _make_again(
    repository: TaskRepository, record: Record, checkout: Checkout, *, has_files: bool
) -> None:
    """Makes a folder that was deleted, or its `.git` alone, from what last came out of it."""
    own = repository.record
    async with open_source(repository.folder, checkout) as source:
        await _draft(repository, source, Base(own.base_tip, own.base_name))
    if has_files:
        draft = repository.folder.own_files / "draft"
        await repository.mirror.git.with_config(GIT_INDEX_FILE=str(draft / "index")).run("read-tree", own.tip)
        repository.files.move_in(draft, ".git")
        record.note("folder", "The folder had lost its .git, which was made again. No file was changed.")
        return
    is_current = own.snapshot and await repository.mirror.git.is_ancestor(own.tip, own.snapshot)
    record.is_set_up = False
    record.note("folder", "The folder had been deleted. It was made again, as it was after the last turn.")
    await _check_out(repository, record, own.snapshot if own.snapshot and is_current else own.tip)


async def _draft(repository: TaskRepository, source: Source, base: Base) -> None:
    """Lends the task its objects, and makes its git folder outside its folder."""
    own, mirror = repository.record, repository.mirror
    is_new = not mirror.path.exists()
    has_base = is_new or await source.git.commit_at(base.commit)
    refs = await refs_to_give(source, base.commit, base.branch) if has_base else {}
    await source.lend([*refs.values(), *([base.commit] if has_base else [])])
    if is_new:
        await mirror.create(own.object_format, source.store)
        await source.give(mirror, *{own.tip, own.base_commit, base.commit})
        await mirror.git.run("update-ref", "refs/base", base.commit)
    head = f"refs/heads/{own.branch}"
    draft = repository.folder.own_files / "draft"
    await draft_git_folder(draft, repository.path, source, mirror, refs | {head: own.tip}, head)


async def _check_out(repository: TaskRepository, record: Record, files: str) -> None:
    """Makes the folder from its drafted git folder, with the files of a commit."""
    folder, own = repository.folder, repository.record
    record.is_disposable = True
    folder.write(record)
    try:
        folder.path.mkdir(mode=0o700, exist_ok=True)
        repository.files.move_in(folder.own_files / "draft", ".git")
        git = repository.git.with_config(("checkout.workers", str(min(os.cpu_count() or 1, MOST_WORKERS))))
        await git.run("read-tree", "--reset", "-u", files)
        if files != own.tip:
            await git.run("reset", "--quiet")
    except BaseException:
        await folder.discard(record)
        if not record.repository:
            await folder.forget()
        raise
    record.is_disposable, record.repository = False, own
    folder.write(record)
