"""A caller whose answer was lost sends the same again, and nothing happens twice."""

import pytest

from support.board import refused, step
from support.queues import Session
from support.reviews import Reviewed, comment, review_of
from support.turns import at_rest, busy_session, finish_turns, picture, pictures_in


async def say(board, task, text, **more):
    await board.client.mutate("taskMessage", id=task, text=text, idempotencyKey=text, **more)


async def create(board, key):
    input = board.task_input(title="One")
    answer = await board.client.mutate("taskCreate", "created task { id }", input=input, idempotencyKey=key)
    return answer["task"]["id"], answer["created"]


async def test_a_first_message_starts_the_agent_and_the_next_is_queued_each_once(agents, board):
    await board.steps("Work")
    task = await board.create(title="Mend the door")

    for _ in range(2):
        await say(board, task, "first", attachments=[picture(b"one")])
        await say(board, task, "second")

    (turn := await agents.next_turn()).finish()
    assert "Mend the door" in turn.prompt and "first" in turn.prompt
    assert pictures_in(turn)[-1:] == [b"one"]
    assert await finish_turns(agents, 1) == ["second"]
    await say(board, task, "first")
    assert await at_rest(await Session.of(board, task)) == (True, [])


async def test_a_message_follows_a_launch_that_waits_for_its_profile(agents, board):
    profile = await board.profile(agents.command, name="One", maxConcurrentSessions=1)
    await board.steps(step("Work", agentProfileId=profile))
    busy, waiting = await board.create(2)
    await board.start(busy)
    turn = await agents.next_turn()

    await say(board, waiting, "first")
    await say(board, waiting, "second")
    turn.finish()

    first, second = await finish_turns(agents, 2)
    assert ("first" in first, second) == (True, "second")
    assert len((await board.task(waiting)).sessions) == 1


async def test_a_tasks_key_outlasts_its_session(agents, board):
    other = await board.profile(agents.command, name="Other")
    _, check = await board.steps(step("Work", auto_start=True), step("Check", agentProfileId=other))
    first, turn = await busy_session(agents, board)
    await first.set_auto_run(False)
    await say(board, first.task, "A")
    await board.move(first.task, to=check)
    turn.finish()
    await first.until_state("ENDED")

    await say(board, first.task, "A")
    await say(board, first.task, "B")

    assert await (await Session.of(board, first.task)).waiting() == ["A", "B"]


async def test_a_refused_message_leaves_its_key_unused(agents, board):
    (work,) = await board.steps(step("Work", limit=1))
    _, queued = await board.create(2)
    with refused("TASK_QUEUED"):
        await say(board, queued, "first")

    await board.update_step(work, wipLimit=2)
    await say(board, queued, "first")

    assert "first" in (await agents.next_turn()).prompt


async def test_a_creates_key_is_its_tokens_own_and_lasts_as_long_as_the_task(board):
    await board.steps("Work")
    task, _ = await create(board, "k")

    assert await create(board, "k") == (task, False)
    assert (await create(await board.as_a("MEMBER"), "k"))[1]
    await board.delete(task)
    assert (await create(board, "k"))[1]


@pytest.mark.slow
async def test_a_comment_and_a_request_for_changes_can_be_sent_again(agents, board, tmp_path):
    it = await Reviewed.after(board, agents, tmp_path, "echo one > a.txt")
    draft = await comment(board, it.task, "a.txt", "Why?", line=1)
    assert await comment(board, it.task, "a.txt", "Why?", line=1) == draft
    await comment(board, it.task, "a.txt", "Why?")
    assert len((await review_of(board, it.task))["comments"]) == 2

    for _ in range(2):
        await board.client.mutate("taskRequestChanges", id=it.task, summary="Again", idempotencyKey="k")

    assert "Again" in (await agents.next_turn()).prompt
    assert await (await Session.of(board, it.task)).waiting() == []
