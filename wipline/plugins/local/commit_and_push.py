"""The `commit-and-push` action, which commits all that is in a task's folder and pushes its branch."""

from pydantic import BaseModel

from wipline.plugins import ActionContext, Checkout, Failed, StepAction
from wipline.plugins.local.checkouts import update_base
from wipline.plugins.local.comparison import compare, not_stored_as
from wipline.plugins.local.files import named
from wipline.plugins.local.links import Push, submodules_to_push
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
    await update_base(repository, checkout)
    snapshot = await take_snapshot(repository, subject)
    for each in snapshot.with_submodules():
        await _check_against_folder(each)
    pushes = [*await submodules_to_push(repository, snapshot), Push(repository, snapshot)]
    for push in pushes:
        commit, state = push.snapshot.commit, push.snapshot.state
        await push.repository.remove_stale_locks()
        await push.snapshot.git.script(
            "commit", _KEEP_COMMIT, commit, state.head or "", subject, state.git_dir
        )
        push.repository.record.tip = commit
    has_a_remote = await check_destination(repository, checkout)
    for push in pushes[:-1]:
        if not await check_destination(push.repository, checkout, push.parents_address) and has_a_remote:
            raise Failed(
                f"There is no remote to push {push.repository.name} to, so a clone would lack its changes. "
                "Push them yourself, or undo them."
            )
    for push in pushes:
        await publish(push.repository, checkout)


async def _check_against_folder(snapshot: Snapshot) -> None:
    repository = snapshot.repository
    await repository.refuse_if_unfinished(snapshot.state)
    if snapshot.strays:
        raise Failed(
            f"There are files in {named(repository.prefix + path for path in snapshot.strays)}, a submodule "
            "that is not checked out, so no commit can hold them. Move them elsewhere, and try again."
        )
    withheld = {repository.prefix + path for path in snapshot.withheld}
    if copies := withheld - repository.folder_record.copied.keys():
        raise Failed(
            f"The commit would lack {named(copies)}, whose contents copyFiles brought and must stay private. "
            "Change those contents, or ignore or delete the file, and try again."
        )
    found = await compare(snapshot)
    if differing := [*found.added, *found.missing, *await not_stored_as(repository, found.changed)]:
        raise Failed(
            f"The commit would not have {named(differing)} as {repository.name} does. "
            "Stop whatever is changing them, or rename what git cannot store, and try again."
        )
