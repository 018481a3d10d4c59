"""A watch's name, and a schedule's next run."""

from datetime import UTC, datetime

import pytest

from support.board import Board, refused
from support.watches import Plugin, Source, create_watch, listed, update_watch

LEAP_DAY = {"cron": "0 9 29 2 *", "title": "Audit", "time_zone": "Asia/Tokyo"}


async def names(board):
    return [watch.name for watch in await listed(board, "watches", "id name")]


async def test_a_watch_is_named_after_what_it_watches_unless_it_is_given_a_name(board):
    await board.steps("Work")
    for _ in range(2):
        await create_watch(board, kind="schedule", settings=LEAP_DAY)
    await create_watch(board, kind="github-issue", settings={"owners": ["acme", "zeta"]}, paused=True)
    own = await create_watch(board, kind="schedule", settings=LEAP_DAY | {"title": "x" * 400}, name=" Mine ")
    assert await names(board) == [
        "schedule: Audit",
        "schedule: Audit (2)",
        "github-issue: acme, zeta",
        "Mine",
    ]

    with refused("LIMIT_EXCEEDED", "input.name"):
        await update_watch(board, own, name="x" * 201)
    await update_watch(board, own, name=None)

    usual = (await names(board))[-1]
    assert (usual[:12], len(usual)) == ("schedule: xx", 80)


async def test_only_a_name_that_the_server_chose_follows_what_is_watched(board):
    await board.steps("Work")
    watches = [
        await create_watch(board, kind="schedule", settings=LEAP_DAY, name=name)
        for name in (None, None, "Mine")
    ]

    for watch, title in zip(watches, ("Tidy", "Sweep", "Dust"), strict=True):
        await update_watch(board, watch, settings=LEAP_DAY | {"title": title})

    assert await names(board) == ["schedule: Tidy", "schedule: Sweep", "Mine"]


async def test_a_schedule_has_its_next_run_in_its_time_zone_while_it_is_not_paused(board):
    await board.steps("Work")
    await create_watch(board, kind="schedule", settings=LEAP_DAY)
    await create_watch(board, kind="schedule", settings=LEAP_DAY, paused=True)

    running, paused = await listed(board, "watches", "id nextRunAt")

    coming = datetime.fromisoformat(running.nextRunAt)
    assert (f"{coming:%m-%d %H:%M}", coming > datetime.now(UTC), paused.nextRunAt) == (
        "02-29 00:00",
        True,
        None,
    )


@pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
async def test_a_watcher_that_fails_to_say_its_next_run_has_none(servers):
    class Faulty(Source):
        def next_run(self, settings):
            return "soon"

    board = await Board.new(await servers.start(Plugin(Faulty())))
    await board.steps("Work")
    await create_watch(board)

    assert [watch.nextRunAt for watch in await listed(board, "watches", "id nextRunAt")] == [None]
