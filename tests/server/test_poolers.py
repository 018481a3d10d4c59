"""Behind the real PgBouncer, everything works or is refused at once, and its other clients see no trace."""

import asyncio
from contextlib import aclosing

import asyncpg
import pytest

from support.backups import back_up, restore
from support.board import Board
from support.pgbouncer import keeps_prepared_statements, pooled
from support.servers import Servers, migrated_database
from wipline.domain.core.storage.database import Unavailable
from wipline.domain.core.storage.snapshots import in_a_snapshot
from wipline.domain.core.storage.urls import database_at
from wipline.migrations import migrate
from wipline.ops.doctor.database import check_database
from wipline.ops.doctor.results import Verdict

REMEDY = r"pooler in transaction or statement mode.*Supabase.*5432.*Neon.*-pooler.*pool_mode = session"
TRACES = """
    SELECT name FROM pg_settings WHERE source = 'session' AND setting != reset_val
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT pg_listening_channels()
    UNION ALL SELECT name FROM pg_cursors WHERE name != ''
"""


@pytest.fixture
async def backup(postgres, tmp_path):
    return await back_up(Servers(tmp_path, await migrated_database(postgres)), tmp_path / "backup")


async def clients_of(url, count):
    return [await asyncpg.connect(url, statement_cache_size=0) for _ in range(count)]


async def traces_in(url, sessions, *, can_hold_them=True):
    """What other clients find in the pool's sessions. Transactions keep them from all being lent the same."""
    clients, found = await clients_of(url, sessions), []
    for client in clients:
        if can_hold_them:
            await client.execute("BEGIN")
        found += [name for (name,) in await client.fetch(TRACES)]
    for client in clients:
        await client.close()
    return found


@pytest.mark.parametrize("mode", ["transaction", "statement"])
@pytest.mark.parametrize(("size", "in_turn"), [(1, 0), (2, 0), (2, 1), (3, 1)])
async def test_a_pool_that_shares_sessions_is_refused_before_anything_is_left_in_it(
    postgres, tmp_path, backup, mode, size, in_turn
):
    settings = {"pool_mode": mode, "default_pool_size": size, "server_round_robin": in_turn}
    if keeps_prepared_statements():
        settings["max_prepared_statements"] = 0 if in_turn else 200
    async with (
        pooled(postgres, await migrated_database(postgres), **settings) as url,
        aclosing(Servers(tmp_path, url)) as servers,
    ):
        others = await clients_of(url, size)
        await asyncio.gather(*(each.execute("SELECT pg_sleep(0.05)") for each in others))

        for attempt in (
            servers.start(),
            back_up(servers, tmp_path / "another"),
            restore(servers, backup),
            migrate(database_at(url)),
        ):
            with pytest.raises(Unavailable, match=REMEDY):
                await attempt
        (result,), _ = await check_database(url)

        assert result.verdict is Verdict.FAILED and "pool_mode = session" in result.text
        assert await traces_in(url, size, can_hold_them=mode == "transaction") == []
        await asyncio.gather(*(each.close() for each in others))


async def test_a_pool_that_shares_sessions_is_found_out_while_others_keep_it_busy(postgres):
    async def keep_busy(client):
        while not done.is_set():
            await client.execute("SELECT")
        await client.close()

    done = asyncio.Event()
    async with pooled(postgres, postgres.url(), pool_mode="transaction", default_pool_size=3) as url:
        busy = asyncio.gather(*map(keep_busy, await clients_of(url, 2)))
        for _ in range(20):
            with pytest.raises(Unavailable, match=REMEDY):
                await in_a_snapshot(url, lambda _: None)
        done.set()
        await busy


async def test_a_pool_in_session_mode_carries_everything_and_keeps_no_trace(postgres, tmp_path, backup):
    async with pooled(postgres, await postgres.new_database(), default_pool_size=22) as url:
        async with aclosing(Servers(tmp_path, url)) as servers:
            await restore(servers, backup)
            board = await Board.new(await servers.start())
            await board.steps("Todo")
            elsewhere = board.through(await servers.start())
            async with elsewhere.events(await board.cursor()) as events:
                tasks = await asyncio.gather(*(each.create() for each in [board, elsewhere] * 10))
                assert {event["task"]["id"] for event in await events.take(20)} == set(tasks)
        await back_up(servers, tmp_path / "another")
        (result, *_), _ = await check_database(url)

        assert result.verdict is Verdict.OK
        assert await traces_in(url, 22) == []


async def test_a_pool_that_is_too_small_is_refused_with_a_remedy_that_works(postgres, tmp_path):
    async with (
        pooled(postgres, await migrated_database(postgres), default_pool_size=4) as url,
        aclosing(Servers(tmp_path, f"{url}?connect_timeout=3")) as servers,
    ):
        with pytest.raises(Unavailable, match=r"room for 4 of the 11 .* add connection_limit=4"):
            await servers.start()

        board = await Board.new(await servers.start(database_url=f"{url}?connection_limit=4"))
        await board.steps("Todo")
        task = await board.create()
        assert await asyncio.gather(*(board.tasks() for _ in range(30))) == [[task]] * 30


async def test_only_the_boards_statements_have_their_plans_forced(postgres):
    def scans_tables(connection):
        return connection.exec_driver_sql("SHOW enable_seqscan").scalar()

    database = database_at(postgres.url())

    assert await database.read(scans_tables) == "off"
    assert await in_a_snapshot(postgres.url(), scans_tables) == "on"
    await database.close()
