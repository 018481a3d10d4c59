"""Places that are slow to make, and what is left in the work folder afterwards."""

import asyncio
import base64
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest

from support.board import Board
from support.servers import QUICK
from support.turns import WORK, idle_session
from support.workplaces import cleaned_up, executor_profile
from wipline.plugins import hookimpl
from wipline.plugins.local.executor import LocalExecutor
from wipline.runtime.agents.runner import STARTING_AT_ONCE

pytestmark = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)


class NeverReady(LocalExecutor):
    kind = "never-ready"

    @hookimpl
    def wipline_executors(self):
        return [self]

    async def prepare(self, settings, request):
        await asyncio.Future()


async def test_slow_places_do_not_hold_up_other_starts(scripted, servers):
    board = await Board.new(await servers.start(NeverReady(), timing=replace(QUICK, slow_workplace=0.05)))
    await board.profile(scripted.command)
    await board.steps(WORK)
    slow = await executor_profile(board, NeverReady.kind)
    await board.create(2 * STARTING_AT_ONCE, launch={"executorProfileId": slow})

    await board.create(title="Quick")

    assert (await scripted.next_turn()).prompt == "Quick"


async def test_the_copies_of_attachments_go_with_their_tasks_place(agents, board):
    archive = {"name": "core.bin", "mimeType": "application/zip", "base64": base64.b64encode(b"\0").decode()}
    session = await idle_session(agents, board, launch={"attachments": [archive]})
    copy = Path(unquote(agents.turns[0].blocks[0]["uri"].removeprefix("file://")))
    assert copy.read_bytes() == b"\0"

    await board.archive(session.task)

    assert await cleaned_up(board, session.task) is None
    assert not copy.parents[1].exists()
