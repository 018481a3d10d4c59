"""Moves a review task's branch to its pull request's new head, and keeps the task's own work."""

from wipline.plugins import Failed
from wipline.plugins.local.git import Git
from wipline.plugins.local.repositories import TaskRepository


async def move_to_head(repository: TaskRepository, head: str, ref: str) -> None:
    record = repository.record
    if record.start == head:
        return
    state = await repository.return_to_branch()
    git = repository.git.with_config(*state.lacking_identity)
    if await git.is_ancestor("HEAD", record.start):
        # Uncommitted changes come along, and git refuses if any would be overwritten.
        switch = ("switch", "--no-overwrite-ignore", f"--force-create={record.branch}", head)
        has_moved = (await git.attempt(*switch)).succeeded
    else:
        has_moved = await git.is_ancestor(head, "HEAD") or await _carry_commits_over(git, record.start, head)
    if not has_moved:
        raise Failed(
            f"{ref} is now at {head[:12]}, and the work in {git.folder} is in the way. Nothing was changed. "
            "Commit that work and merge the new head, or discard it, and try again."
        )
    record.start = head
    await repository.fetch_branch(await repository.state())


async def _carry_commits_over(git: Git, start: str, head: str) -> bool:
    # Aborting restores only what was committed.
    if await git.run("status", "--porcelain", "--untracked-files=no"):
        return False
    if await git.is_ancestor(start, head):
        command = ["merge", "--ff", "--no-edit", head]
    else:
        # After a forced push, a merge would bring back the commits that the author dropped.
        command = ["rebase", "--onto", head, start]
    if (await git.with_config(("rebase.updateRefs", "false")).attempt(*command)).succeeded:
        return True
    await git.attempt(command[0], "--abort")
    return False
