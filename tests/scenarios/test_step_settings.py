"""A step's time to archive, and the settings that name other steps."""

import pytest

from support.actions import note
from support.board import refused, step
from support.moves import NEXT, ended, move_to, work


async def test_a_step_archives_the_tasks_that_have_stayed_in_it_with_nothing_left_to_do(agents, board):
    elsewhere, done = await board.steps("Elsewhere", step("Done", completesTask=True, archiveAfterSeconds=1))
    busy = await board.create(into=done, launch={})
    left = await board.move(await board.create(into=done), to=elsewhere)
    stayed = await board.create(into=done)

    await board.until_task(stayed, lambda now: now.archivedAt)
    assert await board.tasks() == [busy, left]

    (await agents.next_turn()).finish()
    await board.until_task(busy, lambda now: now.archivedAt)


async def test_a_time_to_archive_applies_to_the_tasks_that_are_already_there(board):
    (done,) = await board.steps(step("Done", completesTask=True))
    task = await board.create()

    await board.update_step(done, archiveAfterSeconds=1)

    await board.until_task(task, lambda now: now.archivedAt)


BAD_SETTINGS = {
    "onExit.0.kind": {"on_exit": ["AUTO_START_AGENT"]},
    "onEnter": {"on_enter": [NEXT, "MOVE_TO_PREVIOUS"]},
    "onTurnComplete": {"on_complete": [NEXT, "MOVE_TO_PREVIOUS"]},
    "onTurnComplete.0.step": {"on_complete": ["MOVE_TO_STEP"]},
    "onTurnStart.0.step": {"on_start": [move_to("Nowhere")]},
    "onTurnStart.1.step": {"on_start": ["ENABLE_PLAN_MODE", {"kind": NEXT, "step": "First"}]},
    "onEnter.0.plugin": {"on_enter": [{"kind": "PLUGIN", "plugin": "unheard-of"}]},
    "onExit.0.plugin": {"on_exit": ["PLUGIN"]},
    "onTurnStart.0.plugin": {"on_start": [{"kind": NEXT, "plugin": "note"}]},
    "onEnter.0.settings.name": {"on_enter": [note(7)]},
    "onExit.0.settings": {"on_exit": [{"kind": "PLUGIN", "plugin": "note", "settings": "name"}]},
    "archiveAfterSeconds": {"archiveAfterSeconds": 0},
}


@pytest.mark.usefixtures("notes")
async def test_a_bad_setting_is_refused_with_its_field_wherever_a_step_is_described(board):
    _, second = await board.steps("First", "Second")

    for field, settings in BAD_SETTINGS.items():
        bad = step("Third", **settings)
        with refused("INVALID", f"input.steps.1.{field}"):
            await board.steps("First", bad)
        with refused("INVALID", f"input.{field}"):
            await board.client.mutate("stepCreate", workflowId=board.workflow_id, input=bad)
        with refused("INVALID", f"input.{field}"):
            await board.update_step(second, **{key: bad[key] for key in bad.keys() - {"pullFrom"}})


async def test_a_failure_step_is_another_step_of_the_same_workflow(board):
    (foreign,) = await board.steps("Foreign")
    (own,) = await board.steps("Work")

    for name in ("Work", "Foreign"):
        with refused("INVALID", "input.steps.0.failureStep"):
            await board.steps(step("Work", failureStep=name))
    for step_id in (own, foreign):
        with refused("INVALID", "input.failureStepId"):
            await board.update_step(own, failureStepId=step_id)


async def test_a_move_to_the_step_itself_is_refused(board):
    with refused("INVALID", "input.steps.0.onTurnComplete.0.step"):
        await board.steps(step("Work", on_complete=[move_to("Work")]))


async def test_approving_a_move_to_a_step_that_was_deleted_leaves_the_task_where_it_is(agents, board):
    gated, gone, _ = await board.steps(work(requiresApproval=True), "Gone", "Done")
    task = await board.create()
    await ended(board, task, await agents.next_turn())
    await board.delete_step(gone)

    now = await board.approve(task)

    assert (now.workflowStepId, now.pendingStepId, now.waitReason) == (gated, None, None)
