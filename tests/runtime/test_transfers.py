"""A task's session, and its messages, from one step to the next."""

import pytest

from support.board import refused, step
from support.moves import let_agents_change_the_board
from support.queues import Session
from support.turns import (
    WORK,
    as_its_agent,
    at_rest,
    busy_session,
    finish_turns,
    idle_session,
    limit_queues,
    picture,
    pictures_in,
)

pytestmark = pytest.mark.one_database


async def test_a_task_keeps_its_session_and_its_process_in_a_step_with_the_same_profile(agents, board):
    _, review = await board.steps(WORK, step("Review", auto_start=True, prompt="Review:"))
    session = await idle_session(agents, board)

    await board.move(session.task, to=review)

    turn = await agents.next_turn()
    assert (turn.prompt, turn.pid) == (f"Review:\n\n{session.task.title}", agents.turns[0].pid)
    assert [each["id"] for each in (await board.task(session.task)).sessions] == [session.id]


async def test_another_profile_gets_a_new_session_with_the_last_result_and_then_the_messages(agents, board):
    reviewer = await board.profile([*agents.command, "reviewer"])
    _, review = await board.steps(WORK, step("Review", auto_start=True, agentProfileId=reviewer))
    old, turn = await busy_session(agents, board)
    await old.enqueue("A", attachments=[picture(b"kept")])
    await old.enqueue("B")
    await limit_queues(board, 1)
    await board.move(old.task, to=review)

    turn.say("The parser is rewritten.")
    turn.finish()

    launch, *messages = await finish_turns(agents, 3)
    assert "The parser is rewritten." in launch and messages == ["A", "B"]
    assert [each.arguments for each in agents.turns] == [[], *[["reviewer"]] * 3]
    assert pictures_in(agents.turns[2]) == [b"kept"]
    await turn.process_ended()
    await board.until_sessions(old.task, "ENDED", "IDLE")
    with refused("SESSION_NOT_PROMPTABLE", "input.sessionId"):
        await old.enqueue("Too late")


async def test_off_transfers_with_an_empty_queue_and_to_a_step_that_starts_no_agent(agents, board):
    reviewer = await board.profile([*agents.command, "reviewer"])
    _, review = await board.steps(WORK, step("Review", agentProfileId=reviewer))
    old = await idle_session(agents, board)
    await old.set_auto_run(False)

    await board.move(old.task, to=review)

    new = await Session.of(board, old.task)
    await new.enqueue("A")
    assert new.id != old.id and await at_rest(new) == (False, ["A"])
    await new.set_auto_run(True)
    turn = await agents.next_turn()
    assert turn.arguments == ["reviewer"] and old.task.title in turn.prompt


async def test_an_agents_own_move_takes_its_messages_to_the_next_profile(agents, board):
    reviewer = await board.profile([*agents.command, "reviewer"])
    _, review = await board.steps(WORK, step("Review", agentProfileId=reviewer))
    old, turn = await busy_session(agents, board)
    await old.set_auto_run(False)
    await old.enqueue("A")

    await let_agents_change_the_board(board)
    assert (await as_its_agent(old, turn).board.move(old.task, to=review)).pendingStepId == review
    turn.finish()

    assert (await board.until_sessions(old.task, "ENDED", "IDLE")).workflowStepId == review
    assert await at_rest(await Session.of(board, old.task)) == (False, ["A"])


async def test_a_task_that_queues_for_the_next_step_gets_no_new_session_until_it_is_admitted(agents, board):
    reviewer = await board.profile(agents.command)
    _, review, done = await board.steps(WORK, step("Review", limit=1, agentProfileId=reviewer), "Done")
    in_the_way = await board.create(into=review)
    old = await idle_session(agents, board)
    await board.move(old.task, to=review)
    await old.enqueue("A")
    assert len((await board.task(old.task)).sessions) == 1

    await board.move(in_the_way, to=done)

    assert (await agents.next_turn()).prompt.endswith("\n\nA")
    assert (await (await Session.of(board, old.task)).now()).agentProfileId == reviewer
