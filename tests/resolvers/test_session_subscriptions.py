"""Following a session's queue and its transcript."""

import pytest

from support.board import Board
from support.client import SubscriptionFailed
from support.turns import ENTRIES, busy_session, say_and_store
from wipline.runtime.transcript_feeds import PAGE

QUEUE = "subscription($id: ID!) { messageQueue(sessionId: $id) { autoRun entries { text } } }"

either = pytest.mark.parametrize("document", [QUEUE, ENTRIES], ids=["queue", "transcript"])


async def next_queue(subscription):
    queue = await subscription.next()
    return queue["autoRun"], [entry["text"] for entry in queue["entries"]]


async def test_a_queue_is_sent_as_it_is_and_then_after_each_change_on_any_server(agents, board, servers):
    session, turn = await busy_session(agents, board)
    neighbour, _ = await busy_session(agents, board)
    await session.enqueue("A")
    elsewhere = await servers.beside(board.client)

    async with elsewhere.subscribe(QUEUE, id=session.id) as queues:
        assert await next_queue(queues) == (True, ["A"])
        await neighbour.enqueue("Not this one's")
        entries = await session.enqueue("B")
        await session.change("messageEdit", entryId=entries["B"], text="C")
        turn.finish()
        await agents.next_turn()
        await session.cancel()
        await session.change("messageQueueClear")

        assert [await next_queue(queues) for _ in range(5)] == [
            (True, ["A", "B"]),
            (True, ["A", "C"]),
            (True, ["C"]),
            (False, ["C"]),
            (False, []),
        ]


async def test_send_now_shows_its_claim_and_auto_run_in_one_change(agents, board):
    session, _ = await busy_session(agents, board)
    await session.set_auto_run(False)
    entries = await session.enqueue("A", "B")

    async with board.client.subscribe(QUEUE, id=session.id) as queues:
        assert await next_queue(queues) == (False, ["A", "B"])
        await session.send_now(entries["B"])
        assert await next_queue(queues) == (True, ["A"])
        await agents.next_turn()
        await session.enqueue("C")

        assert await next_queue(queues) == (True, ["A", "C"])


async def test_a_transcript_is_sent_from_its_start_and_then_live_on_any_server(agents, board, servers):
    session, turn = await busy_session(agents, board)
    stored = [f"Stored {number}" for number in range(PAGE + 1)]
    for text in stored:
        turn.say(text)
    elsewhere = await servers.beside(board.client)

    async with elsewhere.subscribe(ENTRIES, id=session.id) as entries:
        assert [entry["text"] for entry in await entries.take(PAGE + 2)] == [session.task.title, *stored]
        for text in ("Live", "x" * 100_000):
            turn.say(text)
            assert (await entries.next())["text"] == text


async def test_a_transcript_resumes_from_a_cursor_across_a_restart(agents, board, servers):
    session, turn = await busy_session(agents, board)
    turn.say("Seen")
    async with board.client.subscribe(ENTRIES, id=session.id) as entries:
        _, seen = await entries.take(2)
    await say_and_store(session, turn, "Missed")

    await board.client.stop()
    client = await servers.start()
    (await agents.next_turn()).say("After")

    async with client.subscribe(ENTRIES, id=session.id, after=seen["cursor"]) as entries:
        missed, continuation, after = await entries.take(3)
    assert (missed["text"], continuation["kind"], after["text"]) == ("Missed", "PROMPT", "After")


async def test_a_cursor_from_another_transcript_is_refused(agents, board):
    (one, _), (other, _) = await busy_session(agents, board), await busy_session(agents, board)
    async with board.client.subscribe(ENTRIES, id=other.id) as entries:
        foreign = (await entries.next())["cursor"]

    for cursor in (foreign, "nonsense"):
        async with board.client.subscribe(ENTRIES, id=one.id, after=cursor) as entries:
            with pytest.raises(SubscriptionFailed) as failure:
                await entries.next()
        assert failure.value.code == "INVALID"


@either
async def test_revoking_a_token_ends_its_subscription_on_any_server(agents, board, servers, document):
    session, _ = await busy_session(agents, board)
    viewer = await board.as_a("VIEWER")
    elsewhere = (await servers.beside(board.client)).with_token(viewer.client.token)

    async with elsewhere.subscribe(document, id=session.id) as subscription:
        assert await subscription.next()
        await board.client.mutate("tokenRevoke", id=viewer.token_id)

        with pytest.raises(SubscriptionFailed) as failure:
            await subscription.next()
    assert failure.value.code == "FORBIDDEN"


@either
async def test_another_workspaces_session_cannot_be_followed(agents, board, document):
    session, _ = await busy_session(agents, board)
    outsider = await (await Board.new(board.client)).as_a("ADMIN")

    failures = []
    for session_id in (session.id, "no-such-session"):
        async with outsider.client.subscribe(document, id=session_id) as subscription:
            with pytest.raises(SubscriptionFailed) as failure:
                await subscription.next()
        failures.append(failure.value)

    assert failures[0].code == "NOT_FOUND"
    assert str(failures[0]) == str(failures[1])
