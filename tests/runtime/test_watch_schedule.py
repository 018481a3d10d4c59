"""When polls run, and what a watcher that misbehaves can and cannot disturb."""

import asyncio
import threading
from dataclasses import replace

import pytest

from support.board import Board, refused
from support.servers import QUICK, fail_once
from support.watches import (
    Latch,
    Plugin,
    Source,
    connect,
    create_watch,
    item,
    poll,
    polled_watch,
    seconds_between_polls,
    titles,
    until_error,
    update_watch,
)
from wipline.domain.commands.intake import TakeItems
from wipline.plugins import Checkpoint, Failed

pytestmark = pytest.mark.one_database


async def board_with(servers, *sources, **timing):
    board = await Board.new(await servers.start(Plugin(*sources), timing=replace(QUICK, **timing)))
    await board.steps("Work")
    return board


async def never_return(context):
    await asyncio.Future()


async def test_a_watch_is_polled_at_once_and_then_again_with_no_one_asking(servers):
    source = Source(item("first"))
    board = await board_with(servers, source)

    await create_watch(board, intervalSeconds=1)
    await source.polls_begun()
    source.reports = [item("second")]

    async def both_arrived():
        return titles(await board.tasks()) == ["first", "second"]

    assert await board.until(both_arrived)


async def test_polling_goes_on_after_a_restart(servers):
    board = await board_with(servers, Source())
    await polled_watch(board, intervalSeconds=1)
    await board.client.stop()

    board = board.through(await servers.start(Plugin(Source(item("while away")))))

    assert titles(await board.until(board.tasks)) == ["while away"]


async def test_a_poll_waits_for_the_database_and_does_not_blame_its_source(servers, monkeypatch):
    board = await board_with(servers, source := Source())
    watch = await polled_watch(board)
    failed = fail_once(board.client, monkeypatch, TakeItems)
    source.reports = [item("a")]

    polled = await poll(board, watch)

    assert len(failed) == 1
    assert (polled.lastError, polled.failures, titles(await board.tasks())) == (None, 0, ["a"])


async def test_a_poll_that_its_server_never_finished_is_made_again_without_waiting_an_interval(servers):
    with Latch() as latch:
        source = Source(latch)
        board = await board_with(servers, source, lease=0.5)
        await create_watch(board)
        await source.polls_begun()
        await board.client.stop()

    board = board.through(await servers.start(Plugin(Source(item("a")))))

    assert titles(await board.until(board.tasks)) == ["a"]


@pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
async def test_a_poll_that_outlasts_its_interval_is_left_to_its_server_and_its_error_is_shown(servers):
    source = Source(never_return)
    board = await board_with(servers, source, lease=2, poll=3)
    await servers.start(Plugin(source), timing=replace(QUICK, lease=2, poll=3))

    watch = await create_watch(board, intervalSeconds=1)

    assert await asyncio.wait_for(until_error(board, watch), 30) == "The poll did not end within 3 s."


async def test_failures_double_the_wait_up_to_an_hour_and_a_success_resets_it(servers):
    source = Source()
    board = await board_with(servers, source)
    watch = await polled_watch(board, intervalSeconds=500)

    async def wait_after(*reports):
        source.reports = reports
        await poll(board, watch)
        return await seconds_between_polls(board, watch)

    assert [await wait_after(Failed("Down.")) for _ in range(4)] == [1000, 2000, 3600, 3600]
    assert await wait_after(Failed("Slow down.", retry_after=5000)) == 5000
    assert await wait_after(Failed("Go away.", retry_after=float("inf"))) == 24 * 3600
    assert await wait_after(item("invalid", title="")) == 500


async def test_a_wait_copied_from_a_header_as_text_is_understood(servers):
    board = await board_with(servers, Source(Failed("Slow down.", retry_after="5000")))

    watch = await asyncio.wait_for(polled_watch(board), 30)

    assert (watch.lastError, await seconds_between_polls(board, watch)) == ("Slow down.", 5000)


async def test_asking_for_a_poll_during_one_reads_the_source_again(servers):
    with Latch() as latch:
        source = Source(latch)
        board = await board_with(servers, source)
        watch = await create_watch(board)
        await source.polls_begun()
        source.reports = [item("new")]
        asked = asyncio.gather(*(poll(board, watch) for _ in range(3)))
        await board.cursor()

    await asked

    assert titles(await board.tasks()) == ["new"]


async def test_a_change_during_a_poll_is_polled_next_and_from_the_beginning(servers):
    with Latch() as latch:
        source = Source(latch, Checkpoint("in the old list"))
        board = await board_with(servers, source)
        watch = await create_watch(board, settings={"team": "old"})
        await source.polls_begun()
        await update_watch(board, watch, settings={"team": "new"})

    await source.polls_begun()

    assert (source.settings.team, source.contexts[1].place) == ("new", None)


class Trickle:
    """A part of a poll that never ends by itself."""

    def __init__(self):
        self._stopped = threading.Event()

    async def __call__(self, context):
        try:
            await asyncio.Future()
        finally:
            self._stopped.set()

    async def was_stopped(self):
        return await asyncio.to_thread(self._stopped.wait, 30)


@pytest.mark.parametrize("change", ["connection", "address", "settings"])
async def test_a_poll_that_never_ends_is_stopped_when_the_watch_gets_another_source(servers, change):
    source = Source(item("old"), trickle := Trickle())
    board = await board_with(servers, source, poll=3600)
    old, good = await connect(board, "http://127.0.0.1/old"), await connect(board, "http://127.0.0.1/good")
    watch = await create_watch(board, connectionId=old)
    await source.polls_begun()
    source.reports = [item("new")]
    asked = asyncio.create_task(poll(board, watch))

    if change == "address":
        await board.client.mutate("connectionUpdate", id=old, input={"url": good.url})
    else:
        changes = {"connectionId": good} if change == "connection" else {"settings": {"team": "new"}}
        await update_watch(board, watch, **changes)

    assert (await asyncio.wait_for(asked, 60)).lastError is None
    assert titles(await board.tasks()) == ["new"]
    assert await trickle.was_stopped()


async def test_a_poll_that_never_ends_is_stopped_when_its_watch_is_deleted(servers):
    source = Source(trickle := Trickle())
    board = await board_with(servers, source, poll=3600)
    watch = await create_watch(board)
    await source.polls_begun()

    await board.client.mutate("watchDelete", id=watch)

    assert await trickle.was_stopped()


async def test_a_watch_that_is_deleted_during_a_poll_creates_nothing_more(servers):
    with Latch() as latch:
        source = Source()
        board = await board_with(servers, source)
        watch = await polled_watch(board)
        await source.polls_begun(len(source.contexts))
        source.reports = [latch, item("late")]
        asked = asyncio.create_task(poll(board, watch))
        await source.polls_begun()
        await board.client.mutate("watchDelete", id=watch)

    with refused("NOT_FOUND"):
        await asked
    assert await board.tasks() == []


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (KeyError("subject"), "KeyError: 'subject'"),
        (SystemExit(2), "SystemExit: 2"),
        (asyncio.CancelledError(), "CancelledError"),
        (TimeoutError("The source's own"), "TimeoutError: The source's own"),
        (Checkpoint(object()), "not JSON serializable"),
        (ExceptionGroup("In a task group", [ExceptionGroup("", [KeyError("id")])]), "KeyError: 'id'"),
    ],
    ids=["raises", "exits", "cancels itself", "times out", "bad checkpoint", "in a task group"],
)
async def test_a_watcher_that_raises_shows_its_error_and_the_others_go_on(servers, fault, words):
    board = await board_with(servers, Source(item("before"), fault, kind="broken"), Source(item("healthy")))

    assert words in (await polled_watch(board, kind="broken")).lastError

    assert (await polled_watch(board)).lastError is None
    assert titles(await board.tasks()) == ["before", "healthy"]


@pytest.mark.parametrize("blocks_its_thread", [False, True])
async def test_the_server_and_other_watches_go_on_beside_a_poll_that_hangs(servers, blocks_its_thread):
    with Latch() as latch:
        stuck = Source(latch if blocks_its_thread else never_return, kind="stuck")
        board = await board_with(servers, stuck, Source(item("healthy")))
        await create_watch(board, kind="stuck")
        await stuck.polls_begun()

        await polled_watch(board)
        await board.create(title="by hand")

        assert titles(await board.tasks()) == ["healthy", "by hand"]
        await asyncio.wait_for(board.client.stop(), 30)


async def test_a_poll_that_never_returns_is_ended_and_what_it_reported_is_kept(servers):
    source = Source(item("before"), never_return)
    board = await board_with(servers, source, poll=1)

    watch = await create_watch(board)

    assert await until_error(board, watch) == "The poll did not end within 1 s."
    assert titles(await board.until(board.tasks)) == ["before"]


async def test_a_watcher_that_blocks_is_given_no_second_thread(servers):
    with Latch() as latch:
        source = Source(latch)
        board = await board_with(servers, source, poll=0.2)
        watch = await create_watch(board)
        assert await until_error(board, watch) == "The poll did not end within 0.2 s."

        assert (await poll(board, watch)).lastError.startswith("An earlier poll still blocks.")

        assert len(source.contexts) == 1


async def test_a_watch_whose_plugin_is_gone_says_so_and_can_be_deleted(servers):
    board = await board_with(servers, Source())
    watch = await polled_watch(board)
    await board.client.stop()

    board = board.through(await servers.start())

    assert (await poll(board, watch)).lastError.startswith("No plugin on this server provides source.")
    await board.client.mutate("watchDelete", id=watch)
