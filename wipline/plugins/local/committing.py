"""Commits all that is in a task's folder to its branch, for the actions that send that work on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wipline.plugins import ActionContext, Checkout, Failed
from wipline.plugins.local.checkouts import update_base
from wipline.plugins.local.comparison import compare, not_stored_as
from wipline.plugins.local.files import named
from wipline.plugins.local.links import Push, submodules_to_push
from wipline.plugins.local.opening import open_repository
from wipline.plugins.local.publishing import check_destination
from wipline.plugins.local.remotes import CONTROL_CHARACTER
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import Snapshot, keep_snapshot, take_snapshot


def checkout_in(context: ActionContext) -> Checkout:
    if not context.checkout:
        raise Failed(
            "The task has no repository. Give it one, or take this action off the step.", is_final=True
        )
    return context.checkout


@asynccontextmanager
async def open_work(context: ActionContext) -> AsyncIterator[TaskRepository]:
    """Locks the folder of an action's task, and yields its repository."""
    no_folder = Failed("The task has no folder. Run an agent on it before this action.")
    if not context.place:
        raise no_folder
    async with open_repository(context.place) as repository:
        if not (repository and repository.path.is_dir()):
            raise no_folder
        yield repository


def subject_for(context: ActionContext) -> str:
    """Returns the task's title as the first line of a commit's message."""
    subject = " ".join(CONTROL_CHARACTER.sub(" ", context.title).split()) or f"Task {context.task_id}"
    return subject.encode(errors="replace").decode()


async def commit_folder(repository: TaskRepository, checkout: Checkout, subject: str) -> list[Push]:
    """Commits the folder, and returns what a clone needs pushed. The task's own repository comes last."""
    await repository.remove_stale_locks()
    await repository.return_to_branch()
    await update_base(repository, checkout)
    snapshot = await take_snapshot(repository, subject)
    for each in snapshot.with_submodules():
        await _check_against_folder(each)
    pushes = [*await submodules_to_push(repository, snapshot), Push(repository, snapshot)]
    for push in pushes:
        await keep_snapshot(push.snapshot, subject)
    has_a_remote = await check_destination(repository, checkout)
    for push in pushes[:-1]:
        if not await check_destination(push.repository, checkout, push.parents_address) and has_a_remote:
            raise Failed(
                f"There is no remote to push {push.repository.name} to, so a clone would lack its changes. "
                "Push them yourself, or undo them."
            )
    return pushes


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
            f"The commit would lack {named(copies)}, whose contents were copied in and must stay private. "
            "Change those contents, or ignore or delete the file, and try again."
        )
    found = await compare(snapshot)
    if differing := [*found.added, *found.missing, *await not_stored_as(repository, found.changed)]:
        raise Failed(
            f"The commit would not have {named(differing)} as {repository.name} does. "
            "Stop whatever is changing them, or rename what git cannot store, and try again."
        )
