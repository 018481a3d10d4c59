"""The `check` action, which runs the repository's check command in a task's folder."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from pydantic import BaseModel, Field

from wipline.plugins import ActionContext, Checkout, Failed, SendBack, StepAction
from wipline.plugins.local.catching_up import conclude
from wipline.plugins.local.checking import (
    ALREADY_PASSED,
    Verdict,
    key_of,
    markers_message,
    run_check,
    shell_for,
)
from wipline.plugins.local.committing import checkout_in, open_work
from wipline.plugins.local.files import named
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import take_snapshot, version_of


class CheckSettings(BaseModel, frozen=True):
    required: bool = Field(
        default=True, description="Whether it fails if the repository has no check command."
    )


class Check(StepAction[CheckSettings]):
    kind = "check"
    settings_type = CheckSettings
    is_long = True

    async def run(self, settings: CheckSettings, context: ActionContext) -> None:
        checkout = checkout_in(context)
        async with open_work(context) as repository:
            if marked := await conclude(repository):
                raise SendBack(markers_message(marked))
        if not checkout.check_command:
            if settings.required:
                remedy = "Set one, or take this action off the step."
                raise Failed(f"The repository has no check command. {remedy}", is_final=True)
            return
        version, verdict = await _check(context, checkout)
        await context.runner.show_changes()
        await context.runner.show_check("FAILED" if verdict.failure else "PASSED", version, verdict.shown)
        if verdict.failure:
            raise SendBack(verdict.message(checkout))


async def _check(context: ActionContext, checkout: Checkout) -> tuple[str, Verdict]:
    """Returns the version of the folder's files, and the verdict on them."""
    async with open_work(context) as repository:
        note = await _remove_leftovers(repository, context.run_id)
        snapshot = await take_snapshot(repository, is_strict=False)
        version = await version_of(snapshot)
        if key_of(checkout, version) in repository.folder_record.passes:
            return version, Verdict(ALREADY_PASSED + note)
        # By the snapshot's index, this lists all that no commit would have, down to an empty folder.
        extras = await snapshot.git.listed("ls-files", "-z", "--others", "--directory")
        is_like_a_clone = not (snapshot.submodules or extras)
        commits = {each.repository.key: each.commit for each in snapshot.with_submodules()}
        repository.folder_record.checking = (context.run_id, commits)
    assert context.place
    (shell, _), show = await shell_for(context), partial(context.runner.show_check, "RUNNING", version)
    await show("")
    verdict = await run_check(checkout, shell, replace(context.place, read_paths=repository.read_paths), show)
    async with open_work(context) as repository:
        if not verdict.failure:
            repository.folder_record.remember_pass(key_of(checkout, version), is_like_a_clone)
        note += await _remove_leftovers(repository, context.run_id)
    return version, replace(verdict, output=verdict.output + note)


async def _remove_leftovers(repository: TaskRepository, run_id: str) -> str:
    """Removes the files that this run's check has added and git does not ignore, and says which.

    They would be merged as the task's work, and conflict with those of every other task.
    """
    record, removed = repository.folder_record, []
    checking, record.checking = record.checking, None
    if not (checking and checking[0] == run_id):
        return ""
    snapshot = await take_snapshot(repository, is_strict=False)
    for each in snapshot.with_submodules():
        inner, listing = each.repository, ("diff", "-z", "--name-only", "--no-renames", "--diff-filter=A")
        before = checking[1].get(inner.key, each.commit)
        for path in await inner.reader.listed(*listing, before, each.commit):
            with suppress(OSError):
                inner.files.unlink(path)
                removed.append(inner.prefix + path)
    if not removed:
        return ""
    return (
        f"\n[Removed what appeared during the check, and git does not ignore: {named(removed)}. "
        f"Commit {snapshot.commit[:12]} has it.]\n"
    )
