"""An action sends a task back to its agent, and a step moves a task on when it enters."""

import pytest

from support.actions import note
from support.board import refused, step
from support.moves import NEXT, arrived, waiting_for, work
from support.queues import Session

pytestmark = pytest.mark.one_database

DONE = step("Done", completesTask=True)


async def test_the_text_is_the_next_message_and_later_actions_and_the_move_are_dropped(board, agents, notes):
    notes.send_backs["lint"] = 1
    here, done = await board.steps(work(on_complete=[note("lint"), note("push"), NEXT]), DONE)
    task = await board.create()
    (await agents.next_turn()).finish()

    again = await agents.next_turn()
    assert (again.prompt, notes.names) == ("Mend lint.", ["lint"])
    assert ((now := await board.task(task)).workflowStepId, now.pendingStepId) == (here, None)
    again.finish()

    await arrived(board, task, done)
    assert notes.names == ["lint", "lint", "push"]


async def test_a_fourth_in_a_row_fails_the_task_and_start_gives_it_three_more(board, agents, notes):
    notes.send_backs["lint"] = 5
    _, done = await board.steps(work(on_complete=[note("lint"), NEXT]), DONE)
    task = await board.create()
    for _ in range(4):
        (await agents.next_turn()).finish()

    assert "3 times in a row" in (error := (await waiting_for(board, task, "ACTION_FAILED")).error)
    assert (error.endswith("Mend lint."), len(agents.turns)) == (True, 4)

    await board.start(task)
    (await agents.next_turn()).finish()
    await arrived(board, task, done)


async def test_a_later_step_sends_it_to_its_agents_step_and_through_the_gate_again(board, agents, notes):
    notes.send_backs.update(lint=3, land=9)
    first, review, landing, _, failed = await board.steps(
        work(on_complete=[note("lint"), NEXT]),
        step("Review", on_enter=[NEXT], requiresApproval=True),
        step("Land", limit=1, on_enter=[note("land"), NEXT], failureStep="Failed"),
        DONE,
        "Failed",
    )
    task = await board.create()
    for _ in range(3):
        (await agents.next_turn()).finish()

    # Neither an approval nor another action's success ends the run.
    for _ in range(4):
        turn = await agents.next_turn()
        assert ((await board.task(task)).workflowStepId, await board.load(landing)) == (first, (0, 0))
        turn.finish()
        assert (await waiting_for(board, task, "NEEDS_APPROVAL")).workflowStepId == review
        await board.approve(task)

    await arrived(board, task, failed)
    assert agents.prompts == ["Task 01", *["Mend lint."] * 3, *["Mend land."] * 3]


async def test_it_queues_for_a_full_step_and_its_message_waits_for_auto_run(board, agents, notes):
    notes.send_backs["land"] = 1
    first, *_ = await board.steps(work(limit=1), step("Land", on_enter=[note("land")]))
    task, _ = await board.create(2)
    turn = await agents.next_turn()
    await (session := await Session.of(board, task)).set_auto_run(False)
    turn.finish()
    others = await agents.next_turn()
    await board.until_task(task, lambda now: now.queuedForStepId == first)

    others.finish()
    await waiting_for(board, task, "AUTO_RUN_OFF")
    await session.set_auto_run(True)

    assert (await agents.next_turn()).prompt == "Mend land."
    assert agents.prompts == ["Task 01", "Task 02", "Mend land."]


async def test_a_task_that_no_agent_has_worked_on_fails_with_the_text(board, notes):
    notes.send_backs["land"] = 1
    await board.steps(step("Land", on_enter=[note("land"), NEXT]), DONE)

    failed = await waiting_for(board, await board.create(), "ACTION_FAILED")

    assert failed.error == "note: No agent has worked on the task, so it cannot be sent back. Mend land."


async def test_a_move_on_entry_waits_for_the_actions_before_it(board, notes):
    here, done = await board.steps(step("Land", on_enter=[note("land"), NEXT]), DONE)
    with notes.holding("land"):
        task = await board.create()
        await notes.up_to("land")
        assert (await board.task(task)).workflowStepId == here

    await arrived(board, task, done)


async def test_a_move_on_entry_is_refused_beside_an_agents_start(board):
    with refused("INVALID", "input.steps.0.onEnter"):
        await board.steps(step("Work", auto_start=True, on_enter=[NEXT]), DONE)
