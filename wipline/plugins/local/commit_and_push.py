"""The `commit-and-push` action, which commits all that is in a task's folder and pushes its branch."""

from pydantic import BaseModel

from wipline.plugins import ActionContext, Checkout, Failed, StepAction
from wipline.plugins.local.comparison import compare, not_stored_as
from wipline.plugins.local.files import named
from wipline.plugins.local.links import submodules_to_push
from wipline.plugins.local.opening import open_repository
from wipline.plugins.local.publishing import check_destination, publish
from wipline.plugins.local.remotes import CONTROL_CHARACTER
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import Snapshot, take_snapshot

_KEEP_COMMIT = 'git update-ref -m "commit: $3" HEAD "$1" "$2"; mv -f "$GIT_INDEX_FILE" "$4/index"'


class CommitAndPushSettings(BaseModel, frozen=True):
    """There are no settings."""


class CommitAndPush(StepAction[CommitAndPushSettings]):
    kind = "commit-and-push"
    settings_type = CommitAndPushSettings

    async def run(self, settings: CommitAndPushSettings, context: ActionContext) -> None:
        if not context.checkout:
            raise Failed(
                "The task has no repository to commit to. Give it one, or take this action off the step."
            )
        no_folder = Failed("The task has no folder to commit. Run an agent on it before this action.")
        if not context.place:
            raise no_folder
        subject = " ".join(CONTROL_CHARACTER.sub(" ", context.title).split()) or f"Task {context.task_id}"
        async with open_repository(context.place) as repository:
            if not (repository and repository.path.is_dir()):
                raise no_folder
            await _commit_and_push(repository, context.checkout, subject.encode(errors="replace").decode())


async def _commit_and_push(repository: TaskRepository, checkout: Checkout, subject: str) -> None:
    await repository.remove_stale_locks()
    await repository.return_to_branch()
    snapshot = await take_snapshot(repository, subject)
    for each in snapshot.with_submodules():
        await _check_against_folder(each)
    pushed = [*await submodules_to_push(repository, snapshot), (repository, snapshot, "")]
    for each_repository, each, _ in pushed:
        await each_repository.remove_stale_locks()
        await each.git.script(
            "commit", _KEEP_COMMIT, each.commit, each.state.head or "", subject, each.state.git_dir
        )
        each_repository.record.tip = each.commit
    for each_repository, _, parents_address in pushed:
        await check_destination(each_repository, checkout, parents_address)
    for each_repository, _, _ in pushed:
        await publish(each_repository, checkout)


async def _check_against_folder(snapshot: Snapshot) -> None:
    repository = snapshot.repository
    await repository.refuse_if_unfinished(snapshot.state)
    if snapshot.strays:
        raise Failed(
            f"There are files in {named(repository.prefix + path for path in snapshot.strays)}, a submodule "
            "that is not checked out, so no commit can hold them. Move them elsewhere, and try again."
        )
    found = await compare(snapshot)
    if differing := [*found.added, *found.missing, *await not_stored_as(repository, found.changed)]:
        raise Failed(
            f"The commit would not have {named(differing)} as {repository.name} does. "
            "Stop whatever is changing them, or rename what git cannot store, and try again."
        )
