"""Makes the repository in a task's folder, or finds it again and brings it news of its base."""

from contextlib import suppress

from wipline.plugins import Checkout, Failed, LaunchRequest
from wipline.plugins.local import filling
from wipline.plugins.local.bases import Base, fetch_base
from wipline.plugins.local.branches import branch_among, branch_name
from wipline.plugins.local.catching_up import write_files
from wipline.plugins.local.copied_files import copy_files
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.following import move_to_head
from wipline.plugins.local.git import lines
from wipline.plugins.local.git_folders import refs_to_give
from wipline.plugins.local.records import Record, RepositoryRecord
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.sources import Source, names_under, open_source
from wipline.plugins.local.submodules import update_submodules

_UPDATE_REFS = """
git update-ref --no-deref --stdin
git config remote.origin.url "$1"
git merge-base --is-ancestor "refs/heads/$2" "$3" && git branch --force -- "$2" "$3"
"""


async def prepare_repository(
    folder: TaskFolder, record: Record, checkout: Checkout, request: LaunchRequest
) -> TaskRepository:
    """Makes a task's repository if it has none, and brings it up to the checkout's ref if that has moved."""
    has_files = folder.path.is_dir() and any(folder.path.iterdir())
    repository = TaskRepository.of(folder, record, request.sandbox)
    if repository and repository.record.repository_id == checkout.repository_id:
        if not (has_files and repository.files.kind(".git")):
            await _make_again(repository, checkout, has_files=has_files)
        await repository.remove_stale_locks()
        await write_files(repository)
        state = await repository.state()
        # Only an agent can put right a commit that cannot come out.
        with suppress(Failed):
            await repository.fetch_branch(state)
        await update_base(repository, checkout)
    elif not has_files:
        repository = await _create(folder, record, checkout, request)
    elif repository:
        raise Failed(
            f"{folder.path} has the task's earlier repository. "
            "Save what you need from it, delete it, and try again."
        )
    else:
        raise Failed(f"{folder.path} has files where the repository must go. Move them, and try again.")
    if checkout.ref and repository.record.followed != (checkout.ref, checkout.revision):
        await _follow(repository, checkout, checkout.ref)
    await update_submodules(repository, checkout, request.environment)
    await copy_files(repository, checkout)
    return repository


async def update_base(repository: TaskRepository, checkout: Checkout) -> None:
    """Fetches the base and the task's own remote branch, and moves their refs in the task's repository.

    The task has all that it needs to go on, so a failure is only noted.
    """
    repository.check_git_folder()
    own, record = repository.record, repository.folder_record
    async with open_source(repository.folder, checkout) as source:
        # Without a remote, the default is whatever the user has checked out, which can be the task's branch.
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
        has_moved = own.base_tip != base.commit
        own.base_tip, own.base_name, own.address = base.commit, base.ref, source.address
        if has_moved:
            await filling.lend_large_files(repository, source, base.commit)
    record.note("base", base.note)
    tracked = ((base.branch, base.commit), (own.branch, pushed))
    updates = lines(
        f"update refs/remotes/origin/{name} {commit}" for name, commit in tracked if name and commit
    )
    # The agent may have broken these refs, or made git wait on them. So the source is not locked meanwhile.
    with suppress(Failed):
        await repository.git.script(
            "update-ref", _UPDATE_REFS, own.address, base.branch or "", base.commit, stdin=updates
        )


async def _create(
    folder: TaskFolder, record: Record, checkout: Checkout, request: LaunchRequest
) -> TaskRepository:
    await folder.forget(record)
    try:
        async with open_source(folder, checkout) as source:
            base = await fetch_base(source, checkout.base_branch, folder.task_id)
            own = await _begin_branch(source, base, checkout, folder.task_id, request.title)
            repository = TaskRepository(
                folder=folder, folder_record=record, sandbox=request.sandbox, record=own
            )
            await filling.draft_repository(
                repository, source, await refs_to_give(source, base.commit, base.branch)
            )
        await filling.check_out(repository)
    except BaseException:
        await folder.forget(record)
        raise
    record.repository = own
    record.note("base", base.note)
    folder.write(record)
    filling.move_in(repository)
    return repository


async def _follow(repository: TaskRepository, checkout: Checkout, ref: str) -> None:
    async with open_source(repository.folder, checkout) as source:
        head = await source.fetch_ref(ref, repository.folder.task_id)
        await source.give(repository.mirror, head)
        await source.give(repository.mirror, await repository.fork_point(head))
        await filling.lend_large_files(repository, source, head)
    await move_to_head(repository, head, ref)
    await filling.fill_in_large_files(repository, repository.git)
    repository.record.base_commit = await repository.fork_point(head)
    repository.record.followed = (ref, checkout.revision)


async def _begin_branch(
    source: Source, base: Base, checkout: Checkout, task_id: str, title: str
) -> RepositoryRecord:
    """Chooses the task's branch and its first commit. A task that has worked before goes on from there."""
    local = names_under("refs/heads/", source.refs)
    remote = tracked = source.tracked_branches() if source.remote else {}
    if source.remote_refs is not None:
        remote = names_under("refs/heads/", source.remote_refs)
    branch = (
        branch_among(task_id, local)
        or branch_among(task_id, remote)
        or branch_name(checkout.branch_template, task_id, title, [*local, *remote, *tracked])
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
        address=source.address,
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


async def _make_again(repository: TaskRepository, checkout: Checkout, *, has_files: bool) -> None:
    """Makes a folder that was deleted, or its `.git` alone, from what last came out of it."""
    own, record = repository.record, repository.folder_record
    async with open_source(repository.folder, checkout) as source:
        refs = await refs_to_give(source, own.base_tip, Base(own.base_tip, own.base_name).branch)
        await filling.draft_repository(repository, source, refs)
    if has_files:
        await filling.move_git_folder_in(repository)
        record.note("folder", "The folder had lost its .git, which was made again. No file was changed.")
        return
    await filling.check_out(repository)
    record.is_set_up, record.copied = False, {}
    record.note("folder", "The folder had been deleted. It was made again, as it was after the last turn.")
    repository.folder.write(record)
    filling.move_in(repository)
