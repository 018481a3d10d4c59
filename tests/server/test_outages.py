"""Streams go on with no gap after a lost connection, a database's restart or a server's."""

import asyncio
import socket
from contextlib import aclosing

import asyncpg
import pytest
from structlog.testing import capture_logs
from websockets.exceptions import ConnectionClosed

from support.board import Board
from support.postgres import Cluster, find_binaries, name_in
from support.servers import Servers
from support.streams import assert_unbroken
from wipline.domain.core.storage import postgres as postgres_storage
from wipline.domain.core.storage.urls import database_at
from wipline.runtime.loops import stop
from wipline.server import renderings

on_postgres = pytest.mark.parametrize("cluster", ["postgres"], indirect=True)


async def cut_listeners(database_url):
    """Ends the servers' listening connections, waits until they are gone, and returns their number."""
    connection = await asyncpg.connect(database_url)
    ended = await connection.fetch(
        "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND (query LIKE 'LISTEN%' OR query = $1)",
        postgres_storage._TERMINATE_FROZEN,
    )
    await connection.close()
    return len(ended)


@pytest.fixture
def may_listen(monkeypatch):
    """Gives an event that a test clears to keep servers from listening again."""
    allowed, listen = asyncio.Event(), postgres_storage.Postgres._listen_until_disconnected

    async def when_allowed(database, deliver):
        await allowed.wait()
        await listen(database, deliver)

    allowed.set()
    monkeypatch.setattr(postgres_storage.Postgres, "_listen_until_disconnected", when_allowed)
    return allowed


@on_postgres
async def test_what_was_missed_while_the_listen_connection_was_cut_still_arrives(may_listen, servers, board):
    await board.steps("Todo")
    elsewhere, cursor = board.through(await servers.start()), await board.cursor()

    async with elsewhere.events(cursor) as subscription:
        tasks, received = [], []
        for _ in range(2):
            tasks.append(await board.create())
            received.append(await subscription.next())
        may_listen.clear()
        assert await cut_listeners(servers.settings.database_url) == 2
        tasks += await board.create(3)
        may_listen.set()
        received += await subscription.take(3)
        tasks.append(await board.create())
        received.append(await subscription.next())

    assert [event["task"]["id"] for event in received] == tasks


@on_postgres
async def test_a_token_revoked_while_the_listen_connection_was_cut_still_stops_working(
    may_listen, servers, board
):
    await board.steps("Todo")
    viewer, elsewhere = await board.as_a("VIEWER"), board.through(await servers.start())
    with_the_token = elsewhere.client.with_token(viewer.client.token)

    async with elsewhere.events(await board.cursor()) as subscription:
        for _ in range(2):
            await board.create()
            await subscription.next()
        assert (await with_the_token.post("{ workspaces { id } }")).status_code == 200
        may_listen.clear()
        assert await cut_listeners(servers.settings.database_url) == 2
        await board.client.mutate("tokenRevoke", id=viewer.token_id)
        await board.create()
        may_listen.set()
        await subscription.next()

    assert (await with_the_token.post("{ workspaces { id } }")).status_code == 401


@pytest.mark.usefixtures("postgres")
async def test_streams_stay_open_through_a_restart_of_the_database_and_miss_nothing(tmp_path):
    with Cluster(find_binaries()) as cluster:
        async with aclosing(Servers(tmp_path, await cluster.new_database())) as servers:
            board = await Board.new(await servers.start())
            await board.steps("Todo")
            viewer, elsewhere = await board.as_a("VIEWER"), await servers.start()
            viewer, cursor = board.through(elsewhere.with_token(viewer.client.token)), await board.cursor()

            async with board.events(cursor) as here, viewer.events(cursor) as there:
                tasks = [await board.create()]
                received = [await here.next()]
                assert received == [await there.next()]

                await asyncio.to_thread(cluster.stop)
                meanwhile = await board.client.post("{ workspaces { cursor } }")
                await asyncio.to_thread(cluster.start)
                tasks += await board.create(3)

                received += await here.take(3)
                assert received[1:] == await there.take(3)

    assert meanwhile.json()["errors"][0]["extensions"] == {"code": "INTERNAL"}
    assert [event["task"]["id"] for event in received] == tasks


async def test_an_event_whose_fields_could_not_be_read_is_sent_whole_once_they_can(board, monkeypatch):
    await board.steps("Todo")
    database, execute = board.client.installation.database, renderings.execute_subscription_event
    cursor, description = await board.cursor(), "Too long to be kept in its event. " * 1_000
    await board.create(description=description)
    outages = []

    async def fail_to_read(*_):
        monkeypatch.undo()
        outages.append(ConnectionRefusedError())
        raise outages[-1]

    def lose_the_database_and_execute(executor):
        monkeypatch.setattr(database, "read", fail_to_read)
        return execute(executor)

    monkeypatch.setattr(renderings, "execute_subscription_event", lose_the_database_and_execute)
    async with board.events(cursor, "... on TaskEvent { task { description } }") as subscription:
        assert await subscription.next() == {"task": {"description": description}}
    assert outages


async def test_a_subscriber_resumes_from_its_cursor_after_the_server_restarts(servers, board):
    await board.steps("Todo")
    start = await board.cursor()
    async with board.events(start) as subscription:
        tasks = await board.create(2)
        received = await subscription.take(2)
        await board.client.stop()
        with pytest.raises(ConnectionClosed) as closed:
            await subscription.next()

    board = board.through(await servers.start())
    tasks += await board.create(2)
    async with board.events(received[-1]["cursor"]) as subscription:
        tasks.append(await board.create())
        received += await subscription.take(3)

    assert closed.value.rcvd.code == 1012
    assert [event["task"]["id"] for event in received] == tasks
    assert_unbroken(received, start)


@on_postgres
async def test_the_kernel_is_asked_to_notice_a_database_that_has_vanished(client):
    def keeps_alive(connection):
        link = connection.connection.driver_connection._transport.get_extra_info("socket")
        return link.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)

    assert await client.installation.database.read(keeps_alive)


async def test_a_user_that_may_not_end_sessions_is_told_once_and_goes_on_listening(postgres, monkeypatch):
    monkeypatch.setattr(postgres_storage, "PING_SECONDS", 1)
    url, notices = await postgres.new_database(), []
    owner, user = await asyncpg.connect(url), f"user_of_{name_in(url)}"
    await owner.execute(f"CREATE ROLE {user} LOGIN")
    await owner.execute("REVOKE EXECUTE ON FUNCTION pg_terminate_backend FROM PUBLIC")
    plain_pings = "SELECT 1 FROM pg_stat_activity WHERE usename = $1 AND query = 'SELECT'"

    with capture_logs() as logs:
        listening = asyncio.create_task(database_at(f"{url}?user={user}").listen(notices.append))
        async with asyncio.timeout(60):
            while not await owner.fetch(plain_pings, user):
                await asyncio.sleep(0.05)
        await stop(listening)

    assert len(notices) == 1
    assert sum("pg_terminate_backend" in each.get("reason", "") for each in logs) == 1
    await owner.close()
