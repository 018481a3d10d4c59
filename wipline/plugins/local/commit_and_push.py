"""The `commit-and-push` action, which commits all that is in a task's folder and pushes its branch."""

from pydantic import BaseModel

from wipline.plugins import ActionContext, Checkout, Failed, StepAction
from wipline.plugins.local.branches import show_branch
from wipline.plugins.local.comparison import compare, not_stored_as
from wipline.plugins.local.files import named
from wipline.plugins.local.opening import open_repository
from wipline.plugins.local.records import Record
from wipline.plugins.local.remotes import CONTROL_CHARACTER
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import take_snapshot
from wipline.plugins.local.sources import Source, open_source

_KEEP_COMMIT = """
git update-ref -m "commit: $3" HEAD "$1" "$2"
mv -f "$GIT_INDEX_FILE" "$(git rev-parse --absolute-git-dir)/index"
"""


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
        async with open_repository(context.place) as (record, repository):
            if not (repository and repository.path.is_dir()):
                raise no_folder
            await _commit_everything(repository, subject.encode(errors="replace").decode())
            await _publish(repository, record, context.checkout)


async def _commit_everything(repository: TaskRepository, subject: str) -> None:
    await repository.remove_stale_locks()
    state = await repository.return_to_branch()
    snapshot = await take_snapshot(repository, state, subject)
    found = await compare(repository, snapshot)
    if differing := [*found.added, *found.missing, *await not_stored_as(repository, found.changed)]:
        raise Failed(
            f"The commit would not have {named(differing)} as {repository.path} does. "
            "Stop whatever is changing them, or rename what git cannot store, and try again."
        )
    await snapshot.git.script("commit", _KEEP_COMMIT, snapshot.commit, str(state.head), subject)
    repository.record.tip = snapshot.commit


async def _publish(repository: TaskRepository, record: Record, checkout: Checkout) -> None:
    own = repository.record
    async with open_source(repository.folder, checkout) as source:
        if source.is_the_users:
            record.note("branch", obstacle := await show_branch(source, repository.mirror, own))
            if obstacle and not source.remote:
                raise Failed(obstacle)
        if source.remote:
            await _push(repository, source)


async def _push(repository: TaskRepository, source: Source) -> None:
    own, landing = repository.record, f"refs/wipline/{repository.folder.task_id}"
    assert source.remote
    await source.take(repository.mirror, own.tip, landing)
    try:
        if own.is_local and not await source.list_refs(
            f"--contains={own.base_commit}", source.tracking_ref("")
        ):
            raise Failed(
                f"The task began at a local commit that {source.remote_name} lacks, and a push would "
                f"publish that too. Push {own.base_commit[:12]} yourself, or set localBase on the repository."
            )
        await source.remote.push(source.git, own.tip, own.branch)
        own.pushed = own.tip
        await source.git.attempt("update-ref", source.tracking_ref(own.branch), own.tip)
    finally:
        await source.git.attempt("update-ref", "-d", landing)
    await repository.git.attempt("update-ref", "--no-deref", f"refs/remotes/origin/{own.branch}", own.tip)
