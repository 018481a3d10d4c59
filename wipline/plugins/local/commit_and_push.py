"""The `commit-and-push` action, which commits all that is in a task's worktree and pushes its branch."""

from pydantic import BaseModel

from wipline.plugins import ActionContext, Failed, StepAction
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import Git
from wipline.plugins.local.remotes import CONTROL_CHARACTER, Remote
from wipline.plugins.local.repositories import tracking_ref
from wipline.plugins.local.worktrees import PUSHED, return_to_branch


class CommitAndPushSettings(BaseModel, frozen=True):
    """There are no settings."""


class CommitAndPush(StepAction[CommitAndPushSettings]):
    kind = "commit-and-push"
    settings_type = CommitAndPushSettings

    async def run(self, settings: CommitAndPushSettings, context: ActionContext) -> None:
        workplace, checkout = context.place, context.checkout
        if not checkout:
            raise Failed(
                "The task has no repository to commit to. Give it one, or take this action off the step."
            )
        if not (workplace and workplace.branch and workplace.folder.is_dir()):
            raise Failed("The task has no worktree to commit. Run an agent on it before this action.")
        git = Git(workplace.folder)
        async with TaskFolder(workplace.folder).lock():
            await return_to_branch(git, workplace.branch)
            await _commit_everything(git, context)
            if remote := await Remote.origin_of(git) if checkout.path else Remote.at_url_of(checkout):
                commit = await git.run("rev-parse", "HEAD")
                await remote.push(git, commit, workplace.branch)
                for ref in (tracking_ref(workplace.branch), PUSHED):
                    await git.run("update-ref", ref, commit)


async def _commit_everything(git: Git, context: ActionContext) -> None:
    await git.run("add", "--all")
    if await git.run("diff-index", "--cached", "--name-only", "HEAD", "--"):
        subject = " ".join(CONTROL_CHARACTER.sub(" ", context.title).split()) or f"Task {context.task_id}"
        git = await git.with_identity()
        await git.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", stdin=subject)
