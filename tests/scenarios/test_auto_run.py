"""The required scenarios of Auto-run."""

import asyncio

import pytest

from support.board import Board, refused, step
from support.client import Refused
from support.moves import let_agents_change_the_board
from support.queues import Session
from support.turns import WORK, as_its_agent, at_rest, busy_session, finish_turns, idle_session, turn_states
from support.watches import Plugin, Source, item, poll, polled_watch
from wipline.domain.model.messages import auto_runs

A_WORD = {"type": "object", "properties": {"word": {"type": "string"}}}


async def test_three_waiting_messages_run_as_three_turns_in_order(agents, board):
    session, turn = await busy_session(agents, board)
    await session.enqueue("A", "B", "C")
    assert await session.auto_run()

    turn.finish()

    assert await finish_turns(agents, 3) == ["A", "B", "C"]
    assert await at_rest(session) == (True, [])
    assert (await turn_states(session), len(agents.started)) == (["DONE"] * 4, 1)


async def test_off_lets_the_turn_finish_and_holds_the_rest(agents, board):
    session, turn = await busy_session(agents, board)
    await session.enqueue("A", "B", "C")

    answer = await session.mutate("autoRunSet", "sessionId autoRun dispatched", enabled=False)
    turn.finish()

    assert answer == {"sessionId": session.id, "autoRun": False, "dispatched": False, "errors": []}
    assert await at_rest(session) == (False, ["A", "B", "C"])
    assert await turn_states(session) == ["DONE"]
    assert (await board.task(session.task)).waitReason == "AUTO_RUN_OFF"


async def test_on_starts_the_head_of_an_idle_session_and_the_rest_follow_one_at_a_time(agents, board):
    session = await idle_session(agents, board)
    await session.set_auto_run(False)
    await session.enqueue("A", "B", "C")

    assert await session.set_auto_run(True) is True

    head = await agents.next_turn()
    assert (head.prompt, await session.waiting()) == ("A", ["B", "C"])
    head.finish()
    assert await finish_turns(agents, 2) == ["B", "C"]


async def test_on_is_kept_but_dispatches_nothing_for_an_empty_queue_or_a_busy_agent(agents, board):
    session, turn = await busy_session(agents, board)
    await session.set_auto_run(False)
    assert (await session.set_auto_run(True), await session.auto_run()) == (False, True)
    await session.set_auto_run(False)
    await session.enqueue("A")

    assert (await session.set_auto_run(True), await session.auto_run()) == (False, True)

    turn.finish()
    assert await finish_turns(agents, 1) == ["A"]


async def test_drain_turns_auto_run_on_and_says_whether_it_started_the_head(agents, board):
    async def drain():
        await session.set_auto_run(False)
        return (await session.mutate("messageQueueDrain", "drained"))["drained"], await session.auto_run()

    session = await idle_session(agents, board)
    assert await drain() == (False, True)
    await session.set_auto_run(False)
    await session.enqueue("A", "B")

    assert await drain() == (True, True)
    assert await drain() == (False, True)

    assert await finish_turns(agents, 2) == ["A", "B"]


async def test_send_now_runs_its_entry_first_and_resumes_the_rest_without_cancels_effects(agents, board):
    work, done = await board.steps(
        step("Work", auto_start=True, on_complete=["MOVE_TO_NEXT"], cancelCompletesTurn=True), "Done"
    )
    session, turn = await busy_session(agents, board)
    await session.set_auto_run(False)
    entries = await session.enqueue("A", "B", "C")

    answer = await session.mutate("messageSendNow", "sessionId dispatched sentCount", entryId=entries["B"])

    assert answer == {"sessionId": session.id, "dispatched": True, "sentCount": 1, "errors": []}
    replacement = await agents.next_turn()
    assert (replacement.prompt, turn.cancelled.is_set()) == ("B", True)
    assert (await session.auto_run(), await session.waiting()) == (True, ["A", "C"])
    assert (await board.task(session.task)).workflowStepId == work
    replacement.finish()
    assert await finish_turns(agents, 2) == ["A", "C"]
    await board.until_task(session.task, lambda now: now.workflowStepId == done)
    assert await turn_states(session) == ["CANCELLED", "DONE", "DONE", "DONE"]


async def test_send_now_for_all_makes_one_turn_and_turns_auto_run_on_for_later_arrivals(agents, board):
    session, _ = await busy_session(agents, board)
    await session.set_auto_run(False)
    await session.enqueue("A", "B", "C")

    assert await session.send_now() == 3
    await session.enqueue("Later")

    assert await finish_turns(agents, 2) == ["A\n\nB\n\nC", "Later"]


@pytest.mark.parametrize("emptying", ["messageQueueClear", "messageRemove"])
async def test_off_outlasts_an_empty_queue_and_a_restart(agents, board, servers, emptying):
    session = await idle_session(agents, board)
    await session.set_auto_run(False)
    entries = await session.enqueue("A")
    await session.change(emptying, **({"entryId": entries["A"]} if emptying == "messageRemove" else {}))

    await board.client.stop()
    session = session.through(board.through(await servers.start()))
    await session.enqueue("B")

    assert await at_rest(session) == (False, ["B"])
    assert await session.set_auto_run(True) is True


async def test_cancel_with_a_backlog_turns_auto_run_off_and_starts_nothing(agents, board):
    session, turn = await busy_session(agents, board)
    await session.enqueue("A", "B")

    answer = await session.mutate("sessionCancel", "session { state messageQueue { autoRun } }")

    assert answer["session"] == {"state": "CANCELLING", "messageQueue": {"autoRun": False}}
    assert await at_rest(session) == (False, ["A", "B"])
    assert (await turn_states(session), turn.cancelled.is_set()) == (["CANCELLED"], True)


async def test_cancel_with_no_backlog_leaves_auto_run_on(agents, board):
    session, _ = await busy_session(agents, board)

    await session.cancel()

    assert await at_rest(session) == (True, [])
    assert (await board.task(session.task)).waitReason == "TURN_CANCELLED"
    await session.enqueue("A")
    assert await finish_turns(agents, 1) == ["A"]


async def test_on_sends_nothing_past_an_open_question_and_no_message_is_taken_for_its_answer(agents, board):
    session, turn = await busy_session(agents, board)
    await session.set_auto_run(False)
    await session.enqueue("Before")
    turn.tell(elicit="Which name?", schema=A_WORD)
    await session.until_state("NEEDS_ANSWER")

    assert await session.set_auto_run(True) is False
    await session.enqueue("Meanwhile")

    assert await at_rest(session, "NEEDS_ANSWER") == (True, ["Before", "Meanwhile"])
    await session.answer("lexer")
    assert await turn.next_answer() == {"action": "accept", "content": {"word": "lexer"}}
    assert await at_rest(session, "RUNNING") == (True, ["Before", "Meanwhile"])
    turn.finish()
    assert await finish_turns(agents, 2) == ["Before", "Meanwhile"]


@pytest.mark.usefixtures("servers")
async def test_a_paused_queue_stays_paused_in_the_session_that_it_transfers_to(agents, board):
    reviewer = await board.profile(agents.command)
    _, review = await board.steps(WORK, step("Review", auto_start=True, agentProfileId=reviewer))
    old = await idle_session(agents, board)
    await old.set_auto_run(False)
    entries = await old.enqueue("A", "B")

    await board.move(old.task, to=review)

    assert await finish_turns(agents, 1) == [old.task.title]
    new = await Session.of(board, old.task)
    assert await at_rest(new) == (False, ["A", "B"])
    assert [entry["id"] for entry in (await new.now()).messageQueue["entries"]] == list(entries.values())
    assert await at_rest(old, "ENDED") == (True, [])
    policies = await board.client.installation.database.read(
        lambda connection: [(row.id, row.auto_run) for row in connection.execute(auto_runs.select())]
    )
    assert policies == [(new.id, False)]


async def test_off_after_the_head_was_taken_lets_it_run_and_holds_the_next(agents, board):
    session, turn = await busy_session(agents, board)
    turn.tell(exit=1)
    await session.until_state("FAILED")
    agents.may_start.clear()
    await session.enqueue("Taken", "Next")

    await session.set_auto_run(False)
    agents.may_start.set()

    (prompt,) = await finish_turns(agents, 1)
    assert prompt.endswith("Taken")
    assert await at_rest(session) == (False, ["Next"])


async def test_nothing_is_taken_after_off_has_answered_however_it_races_the_end_of_a_turn(
    agents, board, servers
):
    session, turn = await busy_session(agents, board)
    elsewhere = session.through(board.through(await servers.beside(board.client)))
    await session.enqueue(*map(str, range(20)))

    for _ in range(8):
        before = await session.waiting()
        turn.finish()
        await elsewhere.set_auto_run(False)
        left = await elsewhere.waiting()
        assert left in (before, before[1:])
        assert await finish_turns(agents, len(before) - len(left)) == before[: -len(left)]
        assert await at_rest(session) == (False, left)
        await session.set_auto_run(True)
        turn = await agents.next_turn()


async def test_a_removal_that_races_the_take_either_stops_the_message_or_is_refused(agents, board):
    session, turn = await busy_session(agents, board)
    for number in range(8):
        entries, code, ran = await session.enqueue("Doubtful", "Next"), None, []
        turn.finish()
        # Each query lets the end of the turn get a little further ahead.
        for _ in range(number % 4):
            await board.cursor()
        try:
            await session.change("messageRemove", entryId=entries["Doubtful"])
        except Refused as refusal:
            code, ran = refusal.code, await finish_turns(agents, 1)

        turn = await agents.next_turn()
        assert (code, [*ran, turn.prompt]) in [(None, ["Next"]), ("ENTRY_NOT_FOUND", ["Doubtful", "Next"])]


async def test_a_refused_send_now_leaves_the_queue_and_auto_run_as_they_were(agents, board):
    session, turn = await busy_session(agents, board)
    await session.set_auto_run(False)
    with refused("QUEUE_EMPTY"):
        await session.send_now()
    entries = await session.enqueue("A", "Removed")
    await session.change("messageRemove", entryId=entries["Removed"])

    with refused("ENTRY_NOT_FOUND", "entryId"):
        await session.send_now(entries["Removed"])
    with refused("INVALID", "entryId"):
        await session.mutate("messageSendNow", scope="ENTRY")
    with refused("INVALID", "entryId"):
        await session.mutate("messageSendNow", scope="ALL", entryId=entries["A"])
    turn.tell(elicit="Which name?", schema=A_WORD)
    await session.until_state("NEEDS_ANSWER")
    with refused("SESSION_NOT_PROMPTABLE"):
        await session.send_now(entries["A"])

    assert await at_rest(session, "NEEDS_ANSWER") == (False, ["A"])


async def test_a_setting_that_cannot_be_stored_is_not_reported_as_made(agents, board, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    session = await idle_session(agents, board)
    document = "mutation($id: ID!) { autoRunSet(sessionId: $id, enabled: false) { autoRun } }"

    with monkeypatch.context() as patch:
        patch.setattr(board.client.installation.database, "store", full_disk)
        answer = (await board.client.post(document, id=session.id)).json()

    assert answer["errors"] and not answer.get("data")
    await session.enqueue("A")
    assert await finish_turns(agents, 1) == ["A"]


async def test_off_holds_messages_of_every_origin(scripted, servers):
    source = Source(item("Ticket", revision="1"))
    board = await Board.new(await servers.start(Plugin(source)))
    await board.profile(scripted.command)
    (work,) = await board.steps(step("Work", auto_start=True, requiresSignal=True))
    watch = await polled_watch(board, work)
    turn = await scripted.next_turn()
    session = await Session.of(board, *await board.tasks())
    await let_agents_change_the_board(board, boardAccess="WORKSPACE")
    await board.create()
    agent = as_its_agent(session, await scripted.next_turn())
    await session.set_auto_run(False)

    turn.finish()
    await session.until_state("IDLE")
    await session.enqueue("From a person")
    await agent.enqueue("From the agent")
    source.reports = [item("Ticket", revision="2")]
    assert (await poll(board, watch)).lastError is None

    now = await session.now()
    origins = [entry["origin"] for entry in now.messageQueue["entries"]]
    assert (now.state, origins) == ("IDLE", ["WORKFLOW", "USER", "AGENT", "AUTOMATION"])


async def test_off_does_not_hold_a_start_by_hand(agents, board):
    session = await idle_session(agents, board)
    await session.set_auto_run(False)
    await session.enqueue("A")

    await board.start(session.task, {"prompt": "Direct"})

    assert await finish_turns(agents, 1) == ["Direct"]
    assert await at_rest(session) == (False, ["A"])


async def test_each_session_has_its_own_auto_run(agents, board):
    paused, flowing = await idle_session(agents, board), await idle_session(agents, board)
    await paused.set_auto_run(False)

    await asyncio.gather(paused.enqueue("Held"), flowing.enqueue("Sent"))

    assert await finish_turns(agents, 1) == ["Sent"]
    assert await at_rest(paused) == (False, ["Held"])


async def test_an_agent_cannot_set_its_own_queue_in_motion(agents, board):
    await let_agents_change_the_board(board)
    session, turn = await busy_session(agents, board)
    agent = as_its_agent(session, turn)
    await session.set_auto_run(False)
    await agent.enqueue("A")

    for attempt in (
        lambda: agent.set_auto_run(True),
        lambda: agent.mutate("messageQueueDrain"),
        agent.send_now,
    ):
        with refused("FORBIDDEN"):
            await attempt()

    assert await at_rest(session, "RUNNING") == (False, ["A"])
