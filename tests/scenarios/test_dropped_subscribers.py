"""Clients that vanish without ending their subscriptions."""

import asyncio
import gc
import sys

import psutil
import pytest

from support.client import PATIENCE_SECONDS
from support.streams import events_document, receive, send_subscribe
from wipline.domain.core.storage.postgres import CONNECTIONS

pytestmark = pytest.mark.one_database

ON_EACH_SOCKET = 40


async def test_ten_thousand_subscriptions_whose_sockets_are_cut_leave_nothing_behind(board):
    await board.steps("Todo")
    variables = {"id": board.id, "after": await board.cursor()}
    await board.create()

    async def held_after_cutting(subscriptions):
        idle = asyncio.all_tasks()
        for _ in range(subscriptions // ON_EACH_SOCKET):
            async with board.client.socket() as socket:
                for number in range(ON_EACH_SOCKET):
                    await send_subscribe(socket, str(number), events_document(), **variables)
                for _ in range(ON_EACH_SOCKET):
                    assert (await receive(socket))["type"] == "next"
                socket.transport.abort()
        async with asyncio.timeout(PATIENCE_SECONDS):
            while unfinished := asyncio.all_tasks() - idle:
                await asyncio.wait(unfinished)
        gc.collect()
        return sys.getallocatedblocks(), psutil.Process().num_fds()

    blocks_before, descriptors_before = await held_after_cutting(1_000)
    blocks, descriptors = await held_after_cutting(10_000)

    assert blocks - blocks_before < 5_000
    assert descriptors - descriptors_before < CONNECTIONS
