"""`--keep-events` and `--keep-transcripts`."""

import asyncio

import pytest
import sqlalchemy as sa

from support.board import step
from support.client import SubscriptionFailed
from support.sessions import transcript
from support.turns import ENTRIES, busy_session, say_and_store
from wipline.domain.core.events import events
from wipline.domain.model.tasks import tasks
from wipline.domain.model.transcripts import transcript as entries_table
from wipline.domain.operations import retention
from wipline.runtime.retention import DAY, Retention

A_WEEK = Retention(event_days=7, transcript_days=7)
NOTE = ("OTHER", retention.EXPIRED)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(retention, "ROWS_PER_BATCH", 3)


async def let_pass(board, days):
    def age(connection):
        for moment in (events.c.occurred_at, entries_table.c.occurred_at, tasks.c.archived_at):
            connection.execute(
                moment.table.update().values({moment: moment - sa.literal(days * DAY, sa.BigInteger)})
            )

    await board.client.installation.database.write(age)


async def expire(board, retention=A_WEEK):
    await retention.apply(board.client.installation.database)


async def numbers_kept(board):
    numbers = sa.select(events.c.number).where(events.c.workspace_id == board.id).order_by(events.c.number)
    return await board.client.installation.database.read(lambda on: on.scalars(numbers).all())


def number_of(cursor):
    return int(cursor.rpartition(".")[2])


async def talked_to(agents, board, lines=7):
    session, turn = await busy_session(agents, board)
    for line in range(lines):
        turn.say(f"Line {line}")
    await say_and_store(session, turn, "The end")
    turn.finish()
    await session.until_state("IDLE")
    return session


async def test_nothing_expires_by_default(agents, board, servers):
    session = await talked_to(agents, board)
    await board.archive(session.task)
    await let_pass(board, days=10_000)
    said = await transcript(board, session.task)

    await expire(board, servers.settings.retention)

    assert (await numbers_kept(board))[0] == 1
    assert await transcript(board, session.task) == said


async def test_old_events_go_and_a_cursor_before_them_is_told_so(board):
    _, done = await board.steps("Todo", step("Done", completesTask=True))
    too_old, description = await board.cursor(), "Long. " * 1_000
    task = await board.create(description=description)
    await board.move(task, to=done)
    await board.create(10)
    await let_pass(board, days=2)
    oldest_good = await board.cursor()
    await board.update(task, title="Renamed")
    await let_pass(board, days=6)
    await board.create()
    flow = "query($id: ID!) { workflow(id: $id) { flow { completed } } }"

    await expire(board)

    assert await numbers_kept(board) == [number_of(oldest_good) + 1, number_of(oldest_good) + 2]
    with pytest.raises(SubscriptionFailed) as failed:
        await board.events_since(too_old)
    assert failed.value.code == "CURSOR_EXPIRED"
    renamed, _ = await board.events_since(oldest_good, "cursor ... on TaskEvent { task { description } }")
    assert renamed["task"]["description"] == description
    assert await board.client.query(flow, id=board.workflow_id) == {"workflow": {"flow": {"completed": 1}}}


async def test_events_are_kept_until_every_listener_has_heard_them(board):
    await board.steps("Todo")
    unheard = number_of(await board.cursor()) + 1
    settings = {"url": "http://127.0.0.1:1"}
    input = {"workspaceId": board.id, "settings": settings, "secretVariable": "HOOK_SECRET", "paused": True}
    listener = (await board.client.mutate("listenerCreate", "listener { id }", input=input))["listener"]
    await board.create(5)
    await let_pass(board, days=8)

    await expire(board)

    assert await numbers_kept(board) == list(range(unheard, unheard + 6))
    await board.client.mutate("listenerDelete", id=listener["id"])
    await expire(board)
    assert await numbers_kept(board) == [unheard + 6]


async def test_only_the_transcript_of_a_session_that_ended_long_ago_goes_and_it_says_so(agents, board):
    live, long_ago, just_now, reopened = [await talked_to(agents, board) for _ in range(4)]
    async with board.client.subscribe(ENTRIES, id=long_ago.id) as entries:
        cursor = (await entries.next())["cursor"]
    for session in (long_ago, reopened):
        await board.archive(session.task)
    await board.unarchive(reopened.task)
    await let_pass(board, days=8)
    await board.archive(just_now.task)

    for _ in range(2):
        await expire(board)

    assert await transcript(board, long_ago.task) == [NOTE]
    async with board.client.subscribe(ENTRIES, id=long_ago.id, after=cursor) as entries:
        assert (await entries.next())["text"] == retention.EXPIRED
    for each in (live, just_now, reopened):
        assert (await transcript(board, each.task))[:2] == [
            ("PROMPT", each.task.title),
            ("MESSAGE", "Line 0"),
        ]
    assert (await board.client.query("query($id: ID!) { task(id: $id) { result } }", id=long_ago.task))[
        "task"
    ]["result"].endswith("The end")


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_servers_that_expire_together_beside_a_writer_delete_only_what_is_old(agents, board, servers):
    session = await talked_to(agents, board, lines=60)
    await board.archive(session.task)
    await board.steps("Todo")
    await board.create(60)
    old = await board.cursor()
    await let_pass(board, days=8)
    await board.create()
    others = [board.through(await servers.start()) for _ in range(2)]

    await asyncio.gather(*map(expire, others), board.create(20))
    await expire(board)

    kept = await numbers_kept(board)
    assert kept == list(range(kept[0], kept[-1] + 1)) and kept[0] > number_of(old)
    assert (
        sum(
            event["kind"] == "TASK_CREATED" for event in await board.events_since(f"{board.id}.{kept[0] - 1}")
        )
        == 21
    )
    assert set(await transcript(board, session.task)) == {NOTE}


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_the_options_apply_from_a_servers_start(agents, board, servers):
    session = await talked_to(agents, board)
    await board.archive(session.task)
    await let_pass(board, days=8)
    await board.client.stop()

    board = board.through(await servers.spawn("--keep-events", 7, WIPLINE_KEEP_TRANSCRIPTS="7"))

    async with asyncio.timeout(60):
        while await transcript(board, session.task) != [NOTE]:
            await asyncio.sleep(0.05)
    with pytest.raises(SubscriptionFailed, match="CURSOR_EXPIRED"):
        await board.events_since(f"{board.id}.0")
