"""The `commit-and-push` action, which commits all that is in a task's folder and pushes its branch."""

from pydantic import BaseModel

from wipline.plugins import ActionContext, StepAction
from wipline.plugins.local.committing import checkout_in, commit_folder, open_work, subject_for
from wipline.plugins.local.publishing import publish


class CommitAndPushSettings(BaseModel, frozen=True):
    """There are no settings."""


class CommitAndPush(StepAction[CommitAndPushSettings]):
    kind = "commit-and-push"
    settings_type = CommitAndPushSettings

    async def run(self, settings: CommitAndPushSettings, context: ActionContext) -> None:
        checkout = checkout_in(context)
        async with open_work(context) as repository:
            for push in await commit_folder(repository, checkout, subject_for(context)):
                await publish(push.repository, checkout)
