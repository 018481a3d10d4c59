"""Stops that are out of the ordinary: a terminal that closes, and a database that has gone silent."""

import asyncio
import signal
import sys
from functools import partial

import pytest
from faults.links import Link

from support.board import Board
from support.client import OWNER_TOKEN
from support.programs import client_of, started

pytestmark = pytest.mark.slow


def serve_after(preparation, folder, **variables):
    program = f"import signal; from wipline.cli import main, serving; {preparation}; main()"
    options = ("--port", 0, "--data-dir", folder / "data", "--drain-seconds", 0)
    return started(sys.executable, "-c", program, "serve", *options, WIPLINE_TOKEN=OWNER_TOKEN, **variables)


async def test_a_hang_up_stops_a_server(tmp_path):
    async with serve_after("signal.signal(signal.SIGHUP, signal.SIG_DFL)", tmp_path) as server:
        await server.line()

        ended = await server.end(signal.SIGHUP)

    assert (ended.status, ended.errors) == (0, "")


async def test_a_server_under_nohup_outlives_its_terminal(tmp_path):
    async with (
        serve_after("signal.signal(signal.SIGHUP, signal.SIG_IGN)", tmp_path) as server,
        client_of(server) as client,
    ):
        server.process.send_signal(signal.SIGHUP)

        await Board.new(client)
        assert (await client.http.get(f"{client.url}/ready")).json() == {"status": "ok"}


async def test_a_database_that_has_gone_silent_cannot_keep_a_server_from_stopping(postgres, tmp_path):
    async with Link(partial(asyncio.open_unix_connection, postgres.socket_path)) as link:
        url = (await postgres.new_database()).replace(f":{postgres.port}/", f":{link.port}/")
        async with serve_after(
            "serving.LONGEST_STOP_SECONDS = 1", tmp_path, WIPLINE_DATABASE_URL=url
        ) as server:
            await server.line()
            link.flowing.clear()

            ended = await server.end(signal.SIGTERM)

    assert ended.status == 1 and "Gave up stopping" in ended.errors
