"""An agent's process between turns, the conversation after it has gone, and agents that break down."""

import json

import pytest

from support.agents import in_time
from support.board import step
from support.moves import let_agents_change_the_board
from support.queues import Session
from support.turns import (
    WORK,
    as_its_agent,
    at_rest,
    board_with,
    busy_session,
    finish_turns,
    idle_session,
    turn_states,
)
from wipline.runtime.acp import transport

pytestmark = pytest.mark.one_database


async def test_an_idle_process_ends_and_its_conversation_is_resumed_through_the_protocol(scripted, servers):
    board = await board_with(servers, [*scripted.command, "--resumes"], idle=0.05)
    session, first = await busy_session(scripted, board)
    first.finish()

    await first.process_ended()
    await session.enqueue("A")

    second = await scripted.next_turn()
    assert (second.prompt, second.resumed, second.cwd) == ("A", first.session, first.cwd)
    assert second.pid != first.pid


async def test_an_agent_that_cannot_resume_is_told_the_conversation_once(scripted, servers):
    board = await board_with(servers, scripted.command, idle=0)
    session, turn = await busy_session(scripted, board, title="Fix it")
    for answer, message in (("Fixed.", "Test it"), ("Tested.", "Ship it")):
        turn.say(answer[:3])
        turn.say(answer[3:])
        turn.finish()
        await turn.process_ended()
        await session.enqueue(message)
        turn = await scripted.next_turn()
    await session.enqueue("Thanks")

    turn.finish()

    _, *conversation = turn.prompt.split("\n\n")
    assert conversation == ["User: Fix it", "You: Fixed.", "User: Test it", "You: Tested.", "Ship it"]
    assert await finish_turns(scripted, 1) == ["Thanks"]


async def test_no_message_is_missed_as_an_idle_process_ends(scripted, servers):
    board = await board_with(servers, [*scripted.command, "--resumes"], idle=0.005)
    session = await idle_session(scripted, board)

    for number in range(8):
        await session.enqueue(str(number))
        assert await finish_turns(scripted, 1) == [str(number)]
        await session.until_state("IDLE")

    assert await turn_states(session) == ["DONE"] * 9


@pytest.mark.parametrize("order", [{"exit": 1}, {"write": "Segmentation fault"}], ids=["exits", "babbles"])
async def test_an_agent_that_breaks_down_while_idle_costs_no_message(scripted, board, order):
    await board.profile([*scripted.command, "--resumes"])
    session = await idle_session(scripted, board)

    scripted.turns[0].tell(**order)
    await (
        scripted.turns[0].process_ended() if "exit" in order else scripted.turns[0].answer_to(shell="true")
    )
    await session.enqueue("A")

    assert await finish_turns(scripted, 1) == ["A"]
    await session.until_state("IDLE")
    assert await turn_states(session) == ["DONE", "DONE"]


@pytest.mark.parametrize("move", ["automatic", "during the turn", "after the turn"])
async def test_a_completed_task_keeps_no_process_but_can_still_be_spoken_to(agents, board, move):
    _, done = await board.steps(
        step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"] if move == "automatic" else []),
        step("Done", completesTask=True),
    )
    session, turn = await busy_session(agents, board)

    if move == "during the turn":
        await board.move(session.task, to=done)
    turn.finish()
    if move == "after the turn":
        await session.until_state("IDLE")
        await board.move(session.task, to=done)

    await turn.process_ended()
    await session.enqueue("Why?")
    assert (await agents.next_turn()).prompt.endswith("\n\nWhy?")


async def test_an_agents_token_ends_with_its_process(agents, board):
    session, turn = await busy_session(agents, board)
    agent = as_its_agent(session, turn).board.client
    assert (await agent.post("{ workspaces { id } }")).status_code == 200

    turn.tell(exit=1)
    await session.until_state("FAILED")

    assert (await agent.post("{ workspaces { id } }")).status_code == 401


CHUNK = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "Again"}}
CHUNK_LINE = json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": {"update": CHUNK}})


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({"exit": 3}, "exited with status 3"),
        ({"write": '{"jsonrpc": "2.0", "id": 2}'}, "not the Agent Client Protocol"),
        ({"write": "\n".join([CHUNK_LINE] * 2_000)}, "flooded its output"),
        ({"write": "x" * (transport.MAX_LINE_BYTES + 1)}, "a line of more than 64 MB"),
    ],
    ids=["crash", "not the protocol", "flood", "endless line"],
)
async def test_a_broken_agent_fails_only_its_own_session_and_its_messages_wait_for_a_person(
    agents, board, monkeypatch, order, words
):
    monkeypatch.setattr(transport, "MAX_LINES", 1_000)
    bystander, other_turn = await busy_session(agents, board)
    session, turn = await busy_session(agents, board)
    await session.enqueue("A", "B")

    turn.tell(**order)

    assert await at_rest(session, "FAILED") == (True, ["A", "B"])
    await turn.process_ended()
    task = await board.task(session.task)
    assert words in task.error and (task.waitReason, task.sessions[0]["error"]) == ("TURN_FAILED", task.error)
    other_turn.finish()
    await bystander.until_state("IDLE")
    assert await session.set_auto_run(True) is True
    assert [prompt[-1] for prompt in await finish_turns(agents, 2)] == ["A", "B"]


async def test_a_failed_session_is_set_going_by_a_person_and_not_by_an_agent(agents, board):
    await let_agents_change_the_board(board, boardAccess="WORKSPACE")
    acts = [
        lambda session: session.enqueue("B"),
        lambda session: session.mutate("messageQueueDrain"),
        lambda session: session.send_now(),
        lambda session: board.start(session.task),
    ]
    neighbour, neighbours_turn = await busy_session(agents, board)

    for act in acts:
        session, turn = await busy_session(agents, board)
        turn.finish("refusal")
        await session.until_state("FAILED")
        await session.through(as_its_agent(neighbour, neighbours_turn).board).enqueue("A")
        assert await at_rest(session, "FAILED") == (True, ["A"])

        await act(session)

        while (await agents.next_turn()).prompt != "A":
            agents.turns[-1].finish()
        assert (await board.task(session.task)).error is None


async def test_a_silent_agent_is_shown_as_stalled_until_it_speaks(scripted, servers):
    board = await board_with(servers, scripted.command, stall=0.2)
    session, turn = await busy_session(scripted, board)
    since = (await session.until(lambda now: now.stalledSince)).stalledSince
    selection = "cursor ... on SessionEvent { session { state stalledSince } }"

    async with board.events(await board.cursor(), selection, kinds=["SESSION_CHANGED"]) as events:
        turn.say("Still here")
        cleared, again = [event["session"] for event in await events.take(2)]

    assert cleared == {"state": "RUNNING", "stalledSince": None}
    assert again["stalledSince"] > since
    turn.finish()
    assert (await session.until_state("IDLE")).stalledSince is None


async def test_an_agent_that_hangs_is_ended_and_its_messages_are_kept(scripted, servers):
    board = await board_with(servers, scripted.command, stall=0.05, hang=0.3)
    await board.steps(WORK)
    scripted.may_start.clear()
    session = await Session.of(board, await board.create())
    await session.enqueue("A")
    scripted.may_start.set()

    await (await scripted.next_turn()).process_ended()

    assert await at_rest(session, "FAILED") == (True, ["A"])
    assert (await session.now()).error == "The agent wrote nothing for 0.3 s, and was ended."


async def test_an_agent_that_ignores_cancel_is_ended_after_a_grace_period(scripted, servers):
    board = await board_with(servers, [*scripted.command, "--ignores-cancel"], cancel_grace=0.1)
    session, turn = await busy_session(scripted, board)
    await turn.answer_to(spawn={})
    await session.enqueue("A")

    await session.cancel()

    await in_time(turn.cancelled.wait())
    await turn.process_ended()
    assert await at_rest(session) == (False, ["A"])
    assert await turn_states(session) == ["CANCELLED"]
