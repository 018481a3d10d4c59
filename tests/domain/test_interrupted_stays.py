"""A task whose stay is cut short, or whose surroundings change meanwhile, goes on or says why not."""

import pytest

from support.board import step
from support.moves import let_agents_change_the_board
from support.queues import Session

DONE = step("Done", completesTask=True)
ON = ["MOVE_TO_NEXT"]


async def test_a_restored_task_whose_turn_had_failed_says_so_and_is_not_pulled(board, agents):
    work, _ = await board.steps(step("Work", 1, auto_start=True), step("Review", 1, "Work"))
    task = await board.create()
    (await agents.next_turn()).finish("refusal")
    await board.until_task(task, lambda now: now.waitReason == "TURN_FAILED")
    await board.archive(task)

    (restored,) = await board.unarchive(task)

    assert (restored.workflowStepId, restored.waitReason) == (work, "TURN_FAILED")
    await board.start(task)
    await agents.next_turn()


@pytest.mark.parametrize("absence", ["blocked", "archived"])
async def test_a_task_that_was_away_does_not_wait_for_a_signal_that_its_step_has_dropped(board, absence):
    backlog, work = await board.steps("Backlog", step("Work", 1, requiresSignal=True))
    blocker, task = await board.create(into=backlog), await board.create(into=work)
    await (board.depend(task, on=blocker) if absence == "blocked" else board.archive(task))

    await board.update_step(work, requiresSignal=False)

    await (board.archive(blocker) if absence == "blocked" else board.unarchive(task))
    (back,) = await board.admitted(work)
    assert (back.awaitsSignal, back.waitReason) == (False, None)


async def test_a_completed_task_says_that_it_is_blocked_once_a_message_waits(board, agents):
    backlog, work, done = await board.steps("Backlog", step("Work", auto_start=True, on_complete=ON), DONE)
    blocker, task = await board.create(into=backlog), await board.create(into=work)
    (await agents.next_turn()).finish()
    task = await board.until_task(task, lambda now: now.workflowStepId == done)
    assert (await board.depend(task, on=blocker)).waitReason is None

    await Session(board, task.sessionId).enqueue("One more thing")

    assert (await board.task(task)).waitReason == "BLOCKED"


@pytest.mark.parametrize("has_heir", [True, False])
async def test_a_move_at_a_gate_follows_the_cards_of_a_deleted_step(board, agents, has_heir):
    work, review, done = await board.steps(
        step("Work", 1, auto_start=True, on_complete=ON, requiresApproval=True), "Review", DONE
    )
    task = await board.create()
    (await agents.next_turn()).finish()
    await board.until_task(task, lambda now: now.pendingStepId == review)

    await board.delete_step(review, move_tasks_to=done if has_heir else None)

    assert (await board.task(task)).pendingStepId == (done if has_heir else None)
    assert (await board.approve(task)).workflowStepId == (done if has_heir else work)


async def test_a_gate_names_a_step_of_another_workflow(board, agents):
    await let_agents_change_the_board(board)
    (elsewhere,) = await board.steps("Elsewhere")
    await board.steps(step("Work", auto_start=True, requiresApproval=True))
    task = await board.create()
    turn = await agents.next_turn()
    await turn.call("move_task", step_id=elsewhere)

    turn.finish()

    task = await board.until_task(task, lambda now: now.waitReason == "NEEDS_APPROVAL")
    assert task.waitMessage.startswith("Its move to Elsewhere needs approval.")


@pytest.mark.parametrize("change", ["update", "delete"])
async def test_a_blocked_task_leaves_the_queue_of_a_step_that_loses_its_back_pressure(board, change):
    build, review, other = await board.steps(
        step("Build", backPressureStep="Review"), step("Review", 1), "Other"
    )
    blocker, _ = await board.create(2, into=review)
    task = await board.create(into=build, blockedBy=[blocker])

    if change == "update":
        await board.update_step(build, backPressureStepId=None)
    else:
        await board.delete_step(review, move_tasks_to=other)

    assert await board.load(build) == (1, 0)
    assert (await board.task(task)).waitReason == "BLOCKED"


async def test_a_task_keeps_the_session_that_its_launch_chose_across_a_block(board, agents, scripted):
    usual, chosen = [await board.profile(scripted.command, name=name) for name in ("Usual", "Chosen")]
    backlog, work = await board.steps("Backlog", step("Work", 1, agentProfileId=usual))
    blocker = await board.create(into=backlog)
    task = await board.create(into=work, launch={"agentProfileId": chosen})
    turn = await agents.next_turn()
    session_id = (await board.depend(task, on=blocker)).sessionId
    turn.finish()
    await board.until_task(task, lambda now: now.queuedAt)

    await board.archive(blocker)

    assert (await board.task(task)).sessionId == session_id


async def test_an_archive_and_a_restore_do_not_take_a_task_past_its_gate(board, agents):
    work, review = await board.steps(
        step("Work", 1, auto_start=True, on_complete=ON, requiresApproval=True), step("Review", 1, "Work")
    )
    task = await board.create()
    (await agents.next_turn()).finish()
    await board.until_task(task, lambda now: now.pendingStepId)
    await board.archive(task)

    (restored,) = await board.unarchive(task)

    assert (restored.workflowStepId, restored.waitReason) == (work, "NEEDS_APPROVAL")
    assert (await board.approve(task)).workflowStepId == review
