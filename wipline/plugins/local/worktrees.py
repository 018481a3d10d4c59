"""Makes a task's worktree, finds it again, and keeps it up with a pull request."""

import re
import unicodedata

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.folders import Record, TaskFolder, WorktreeRecord
from wipline.plugins.local.git import Git
from wipline.plugins.local.repositories import Repository, lock_repository, tracking_ref

BRANCH_PREFIX = "wipline/"
SLUG_LENGTH = 40
# A workspace's ids all begin alike.
ID_LENGTH = 12
# Git keeps refs/worktree/ apart for each worktree, and removes it with the worktree.
START = "refs/worktree/wipline/start"
"""The ref of the newest commit that the task was given. Those after it are the task's own."""
PUSHED = "refs/worktree/wipline/pushed"
"""The ref of the last commit that was pushed.

It outlasts the remote branch, which a squash merge often deletes.
"""
UNFINISHED_OPERATIONS = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


async def prepare_worktree(folder: TaskFolder, checkout: Checkout, title: str) -> None:
    """Makes a task's worktree if it has none, and brings it up to the checkout's ref if that has moved."""
    record = folder.read()
    if not (record.worktree and folder.path.exists()):
        async with lock_repository(folder, checkout) as repository:
            await _make_room(folder, repository)
            record = await _create(folder, repository, checkout, title)
    worktree = record.worktree
    assert worktree
    if worktree.repository_id != checkout.repository_id:
        raise Failed(
            f"{folder.path} is a worktree of the task's earlier repository. "
            "Save what you need from it, delete it, and try again."
        )
    git = Git(folder.path)
    await git.run("rev-parse", "--git-dir")
    if checkout.ref and worktree.followed != (checkout.ref, checkout.revision):
        async with lock_repository(folder, checkout) as repository:
            base = await repository.fetch_base(checkout.base_branch)
            head = await repository.fetch_ref(checkout.ref, folder.task_id)
        await _move_to_head(git, worktree.branch, head, checkout.ref)
        worktree.base_commit = await _fork_point(git, base, head)
        worktree.followed = (checkout.ref, checkout.revision)
        folder.write(record)


async def return_to_branch(git: Git, branch: str) -> None:
    """Puts a worktree back on the task's branch, since an agent may have made one of its own.

    The task's branch catches up with the agent's if it loses nothing by that.
    """
    git_dir = await git.path_of("--git-dir")
    if any((git_dir / name).exists() for name in UNFINISHED_OPERATIONS) or await git.run("ls-files", "-u"):
        raise Failed(f"{git.folder} is in the middle of a merge or a rebase. Finish it or abort it.")
    ref = f"refs/heads/{branch}"
    if await git.find("symbolic-ref", "--quiet", "HEAD") == ref:
        return
    if await git.commit_at(ref) and not await git.is_ancestor(ref, "HEAD"):
        raise Failed(
            f"{git.folder} has left its branch {branch}. Switch back to it, and bring the work along."
        )
    await git.run("switch", f"--force-create={branch}")


async def unregister(git: Git, folder: TaskFolder) -> None:
    """Makes git forget a worktree whose folder is gone.

    `worktree prune` would also drop the user's worktrees on unmounted disks.
    """
    await git.attempt("worktree", "remove", "--force", "--force", "--", str(folder.path))


async def _make_room(folder: TaskFolder, repository: Repository) -> None:
    if folder.path.exists():
        if any(folder.path.iterdir()):
            raise Failed(f"{folder.path} has files where the worktree must go. Move them, and try again.")
        folder.path.rmdir()
    await unregister(repository.git, folder)


async def _create(folder: TaskFolder, repository: Repository, checkout: Checkout, title: str) -> Record:
    base = await repository.fetch_base(checkout.base_branch)
    kept = await repository.own_branch(branch_pattern(folder.task_id))
    pushed = await repository.fetch_pushed_branch(kept or branch_pattern(folder.task_id))
    branch = kept or pushed or branch_name(folder.task_id, title)
    worktree = WorktreeRecord(repository_id=checkout.repository_id, git_dir=repository.git_dir, branch=branch)
    start = base
    if checkout.ref and not (kept or pushed):
        start = await repository.fetch_ref(checkout.ref, folder.task_id)
        worktree.followed = (checkout.ref, checkout.revision)
    if not kept:
        await repository.git.run(
            "branch", "--no-track", "--", branch, tracking_ref(pushed) if pushed else start
        )

    record = Record(worktree=worktree)
    folder.write(record)
    folder.path.mkdir(mode=0o700)
    await repository.git.run("worktree", "add", "--quiet", "--", str(folder.path), branch)
    git = Git(folder.path)
    if kept and pushed:
        # If the two have diverged, ours stays, and the next push says so.
        await git.attempt("merge", "--ff-only", tracking_ref(pushed))
    await git.run("update-ref", START, await _fork_point(git, start, "HEAD"))
    worktree.base_commit = await _fork_point(git, base, "HEAD")
    folder.write(record)
    return record


async def _fork_point(git: Git, base: str, head: str) -> str:
    return await git.find("merge-base", base, head) or base


async def _move_to_head(git: Git, branch: str, head: str, ref: str) -> None:
    if await git.commit_at(START) == head:
        return
    await return_to_branch(git, branch)
    if await git.is_ancestor("HEAD", START):
        # Uncommitted changes come along, and git refuses if any would be overwritten.
        switch = ("switch", "--no-overwrite-ignore", f"--force-create={branch}", head)
        has_moved = (await git.attempt(*switch)).succeeded
    else:
        has_moved = await git.is_ancestor(head, "HEAD") or await _carry_commits_over(git, head)
    if not has_moved:
        raise Failed(
            f"{ref} is now at {head[:12]}, and the work in {git.folder} is in the way. Nothing was changed. "
            "Commit that work and merge the new head, or discard it, and try again."
        )
    await git.run("update-ref", START, head)


async def _carry_commits_over(git: Git, head: str) -> bool:
    # Aborting restores only what was committed.
    if await git.run("status", "--porcelain", "--untracked-files=no"):
        return False
    git = await git.with_identity()
    if await git.is_ancestor(START, head):
        command = ["merge", "--ff", "--no-edit", head]
    else:
        # After a forced push, a merge would bring back the commits that the author dropped.
        command = ["rebase", "--onto", head, START]
    if (await git.with_config(("rebase.updateRefs", "false")).attempt(*command)).succeeded:
        return True
    await git.attempt(command[0], "--abort")
    return False


def branch_name(task_id: str, title: str) -> str:
    unaccented = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))[:SLUG_LENGTH].rstrip("-")
    return f"{BRANCH_PREFIX}{slug or 'task'}-{_id_suffix(task_id)}"


def branch_pattern(task_id: str) -> str:
    """Returns a pattern that matches the task's branch, whatever its title was."""
    return f"{BRANCH_PREFIX}*-{_id_suffix(task_id)}"


def _id_suffix(task_id: str) -> str:
    return task_id.replace("-", "")[-ID_LENGTH:]
