"""Leases run by the database's clock, so a server whose own is ahead takes over nothing that is running."""

import asyncio
import threading
import time

import pytest
from httpx2 import Response

from support.actions import Notes, note
from support.board import Board, step
from support.watches import Latch, Plugin, Source, create_watch
from support.webhooks import SECRET
from wipline.domain.commands.deliveries import BeginDelivery
from wipline.domain.commands.jobs import ClaimJob
from wipline.domain.commands.polls import BeginPoll
from wipline.domain.core.actors import SERVER
from wipline.domain.core.ids import DAY, SECOND, wall_clock
from wipline.domain.operations import leases
from wipline.domain.queries.due import due_jobs, due_polls, listener_statuses
from wipline.plugins.testing import local_service


@pytest.fixture
def jump_ahead(monkeypatch):
    """Sets this process's clock a day ahead. Neither database reads the time through Python."""
    time_ns = time.time_ns
    return lambda: monkeypatch.setattr(time, "time_ns", lambda: time_ns() + DAY * 1000)


async def answer_to(board, command):
    installation = board.client.installation
    assert await installation.database.read(leases.expired, installation.database) == []
    return await installation.writer.run(SERVER, command)


async def test_a_running_action_is_not_claimed_again(servers, jump_ahead):
    board = await Board.new(await servers.start(notes := Notes()))
    await board.steps(step("Work", on_enter=[note("slow")]))
    with notes.holding("slow"):
        await board.create()
        await notes.up_to("slow")
        jump_ahead()

        due, _ = await board.client.installation.database.read(due_jobs, "host", wall_clock(), 10)
        claim = await answer_to(board, ClaimJob(notes.contexts[0].run_id, wall_clock(), SECOND))

    assert (due, claim) == ([], None)


async def test_a_running_poll_is_not_begun_again(servers, jump_ahead):
    with Latch() as latch:
        board = await Board.new(await servers.start(Plugin(source := Source(latch))))
        await board.steps("Work")
        watch = await create_watch(board)
        await source.polls_begun()
        jump_ahead()

        due, _ = await board.client.installation.database.read(due_polls, wall_clock())
        poll = await answer_to(board, BeginPoll(str(watch), True, SECOND))

    assert (due, poll) == ([], None)


async def test_a_running_delivery_is_not_begun_again(board, jump_ahead, monkeypatch):
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    has_begun, may_end = threading.Event(), threading.Event()

    def receive(_request):
        has_begun.set()
        may_end.wait()
        return Response(204)

    with local_service(receive) as url:
        try:
            input = {"workspaceId": board.id, "settings": {"url": url}, "secretVariable": "HOOK_SECRET"}
            created = await board.client.mutate("listenerCreate", "listener { id }", input=input)
            await board.steps("Work")
            assert await asyncio.to_thread(has_begun.wait, 30)
            jump_ahead()

            free = await board.client.installation.database.read(listener_statuses)
            begun = await answer_to(board, BeginDelivery(created["listener"]["id"], SECOND))
        finally:
            may_end.set()

    assert (free, begun) == ([], None)
