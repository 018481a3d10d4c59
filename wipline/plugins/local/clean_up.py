"""Removes a task's folder, unless work would go with it."""

import asyncio
import shutil

from wipline.plugins import Failed
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import Git
from wipline.plugins.local.remotes import Remote
from wipline.plugins.local.worktrees import PUSHED, START, unregister


async def remove_folder(folder: TaskFolder) -> None:
    """Removes a task's folder and its record. It raises `Failed` if the folder holds unsaved work."""
    worktree = folder.read().worktree
    if not folder.path.exists():
        if worktree and worktree.git_dir.exists():
            async with folder.repository_lock(worktree.git_dir):
                await unregister(Git(worktree.git_dir), folder)
    elif worktree:
        await _refuse_if_work_is_unsaved(Git(folder.path), worktree.branch)
        async with folder.repository_lock(worktree.git_dir):
            await _remove_worktree(Git(worktree.git_dir), folder, worktree.branch)
    elif any(folder.path.iterdir()):
        raise Failed(
            f"{folder.path} is kept, because it has files in it. Delete it when you have no use for them."
        )
    else:
        folder.path.rmdir()
    folder.delete_record()


async def discard_unused_folder(folder: TaskFolder) -> None:
    """Removes a new folder whatever it holds. No agent has been in it, so none of its files is work."""
    worktree = folder.read().worktree
    is_unused = worktree and await _has_no_commits(folder, worktree.branch)
    await asyncio.to_thread(shutil.rmtree, folder.path, ignore_errors=True)
    if worktree:
        repository = Git(worktree.git_dir)
        async with folder.repository_lock(worktree.git_dir):
            await unregister(repository, folder)
            if is_unused:
                await _delete_branch(repository, worktree.branch)
    folder.delete_record()


async def _refuse_if_work_is_unsaved(git: Git, branch: str) -> None:
    if await git.run("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"):
        raise Failed(
            f"{git.folder} is kept, because it has uncommitted or untracked files. "
            f"Commit and push them on {branch}, or delete them."
        )
    # With nowhere to push to, a branch is as safe as work can be.
    has_origin = await Remote.origin_of(git)
    safe = (START, PUSHED, "--remotes" if has_origin else "--branches")
    tips = ("HEAD", f"refs/heads/{branch}")
    if await git.run("rev-list", "--max-count=1", "--ignore-missing", *tips, "--not", *safe, "--"):
        lack, remedy = ("are not pushed", "Push") if has_origin else ("are on no branch", "Put")
        raise Failed(f"{git.folder} is kept, because it has commits that {lack}. {remedy} them on {branch}.")


async def _remove_worktree(repository: Git, folder: TaskFolder, branch: str) -> None:
    is_unused = await _has_no_commits(folder, branch)
    # Not forced, so git looks once more, and keeps a worktree whose submodules could hold work.
    outcome = await repository.attempt("worktree", "remove", "--", str(folder.path))
    if not outcome.succeeded:
        raise Failed(f"{folder.path} is kept: {outcome.reason()}. Remove it with `git worktree remove`.")
    if is_unused:
        await _delete_branch(repository, branch)


async def _has_no_commits(folder: TaskFolder, branch: str) -> bool:
    return await Git(folder.path).is_ancestor(f"refs/heads/{branch}", START)


async def _delete_branch(repository: Git, branch: str) -> None:
    await repository.attempt("branch", "--delete", "--force", "--", branch)
