"""Slow and fleeting subscribers leave nothing behind in the server."""

import asyncio
import gc
import json
import sys
from functools import partial

import psutil
import pytest
import uvicorn

from support.client import PATIENCE_SECONDS, Subscription
from support.streams import assert_unbroken, events_document, over_sse, receive, send_subscribe
from wipline.domain.core.limits import TITLE
from wipline.domain.core.storage.postgres import CONNECTIONS

pytestmark = pytest.mark.one_database


def live_allocations():
    gc.collect()
    return sys.getallocatedblocks()


@pytest.fixture
def no_keepalive(monkeypatch):
    """Turns WebSocket pings off, since a slow machine could take long enough for one to time out."""
    monkeypatch.setattr(uvicorn, "Config", partial(uvicorn.Config, ws_ping_interval=None))


async def test_a_subscriber_that_stops_reading_holds_no_memory_stops_no_one_and_catches_up(
    no_keepalive, board
):
    steps = await board.steps("Left", "Right")
    tasks = await board.bulk_create([board.task_input(title="x" * TITLE) for _ in range(1_000)], "id")
    # Large enough that the first 5,000 fill the operating system's buffers.
    document = events_document("cursor ... on TaskEvent { task { title a: title b: title c: title } }")
    variables = {"id": board.id, "after": await board.cursor()}

    async with (
        board.client.socket(ping_interval=None) as stalled_socket,
        over_sse(board.client, document, **variables) as stalled_stream,
        board.client.subscribe(document, **variables) as reader,
    ):
        await send_subscribe(stalled_socket, "1", document, **variables)

        async def move_all_and_read(rounds):
            for _ in range(rounds):
                steps.reverse()
                cursor = await board.cursor()
                await board.bulk_move(tasks, to=steps[0], selection="id")
                assert_unbroken(await reader.take(len(tasks)), cursor)

        await move_all_and_read(5)
        before = live_allocations()
        await move_all_and_read(15)

        assert live_allocations() - before < 5_000
        for stalled in (Subscription(stalled_socket), stalled_stream):
            assert_unbroken(await stalled.take(20_000), variables["after"])


@pytest.mark.slow
async def test_ten_thousand_subscribers_come_and_go_and_leave_no_task_memory_or_connection(board):
    await board.steps("Todo")
    viewer = await board.as_a("VIEWER")
    document, variables = events_document(), {"id": board.id, "after": await board.cursor()}
    await board.create()

    async def complete_on_one_socket(batches):
        async with viewer.client.socket() as socket:
            for batch in range(batches):
                for number in range(40):
                    await send_subscribe(socket, f"{batch}.{number}", document, **variables)
                for _ in range(40):
                    message = await receive(socket)
                    assert message["type"] == "next"
                    await socket.send(json.dumps({"id": message["id"], "type": "complete"}))

    async def disconnect(waits_for_an_event):
        async with (
            viewer.client.subscribe(document, **variables) as subscription,
            over_sse(viewer.client, document, **variables) as stream,
        ):
            if waits_for_an_event:
                assert await subscription.next() == await stream.next()
            subscription.socket.transport.abort()

    async def come_and_go(hundreds):
        idle = asyncio.all_tasks()
        for _ in range(hundreds // 10):
            await asyncio.gather(complete_on_one_socket(24), *(disconnect(n % 2) for n in range(20)))
        async with asyncio.timeout(PATIENCE_SECONDS):
            while unfinished := asyncio.all_tasks() - idle:
                await asyncio.wait(unfinished)
        return live_allocations(), psutil.Process().num_fds()

    # At its first stream, sse-starlette starts one task for the event loop, which stays.
    await disconnect(True)
    memory_before, descriptors_before = await come_and_go(10)
    memory, descriptors = await come_and_go(100)

    assert memory - memory_before < 5_000
    # The pool may have filled up in the meantime.
    assert descriptors - descriptors_before < CONNECTIONS
