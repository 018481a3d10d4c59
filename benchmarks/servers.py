"""Starts a server in a process of its own, and checks afterwards what it stored."""

import asyncio
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass

import psutil

from benchmarks.board import BoardIds, expect_stored, new_board
from benchmarks.measuring import LIMIT, Trial, expect, expect_rows
from benchmarks.peers.strawberry import STEP_ID
from tests.support.postgres import free_port
from wipline.domain.core.actors import Role, new_secret

HOST = "127.0.0.1"

# They could lead to somebody's own server or database, or have every start compile its source again.
_NOT_INHERITED = ("WIPLINE_", "PREFECT_", "PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX")


@dataclass
class Server:
    process: psutil.Process
    port: int
    secret: str = "unchecked"
    workspace_id: str = "workspace"
    workflow_id: str = "workflow"
    step_id: str = STEP_ID
    viewer_secret: str | None = None
    owner_secret: str = ""
    created: int = 0
    """How many creates it has said yes to."""

    def cpu_seconds(self) -> float:
        times = self.process.cpu_times()
        return times.user + times.system

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6


@asynccontextmanager
async def wipline(trial: Trial) -> AsyncIterator[Server]:
    async with new_board(trial) as board:
        board_ids = board.ids
    async with wipline_on(trial, board_ids) as server:
        yield server
    await expect_stored(trial, created=server.created)


@asynccontextmanager
async def wipline_on(trial: Trial, board_ids: BoardIds, role: Role = Role.MEMBER) -> AsyncIterator[Server]:
    """On a database that already has the board."""
    port, owner_secret = free_port(), new_secret()
    options = [f"--data-dir={trial.folder / 'data'}", f"--database-url={trial.database_url}"]
    command = ["wipline", "serve", f"--host={HOST}", f"--port={port}", "--rate-limit=0", *options]
    async with running(port, *command, WIPLINE_TOKEN=owner_secret) as process:
        ids = board_ids.workspace_id, board_ids.workflow_id, board_ids.step_id
        yield Server(
            process, port, board_ids.secrets[role], *ids, board_ids.secrets[Role.VIEWER], owner_secret
        )


@asynccontextmanager
async def strawberry_storing(trial: Trial) -> AsyncIterator[Server]:
    async with _strawberry(trial.database_url) as server:
        yield server
    await expect_rows(trial, "tasks", server.created)
    await expect_rows(trial, "tasks WHERE wip_admitted", LIMIT)
    await expect_rows(trial, "events", server.created)


@asynccontextmanager
async def strawberry_broadcasting(_trial: Trial) -> AsyncIterator[Server]:
    async with _strawberry() as server:
        yield server


@asynccontextmanager
async def _strawberry(*arguments: str) -> AsyncIterator[Server]:
    port = free_port()
    async with running(port, "benchmarks.peers.strawberry", str(port), *arguments) as process:
        yield Server(process, port)


def variables_with(**variables: str) -> dict[str, str]:
    return {
        name: text for name, text in os.environ.items() if not name.startswith(_NOT_INHERITED)
    } | variables


def running(
    port: int, module: str, *arguments: str, **variables: str
) -> AbstractAsyncContextManager[psutil.Process]:
    return running_program(port, [sys.executable, "-m", module, *arguments], **variables)


@asynccontextmanager
async def running_program(port: int, command: list[str], **variables: str) -> AsyncIterator[psutil.Process]:
    env = variables_with(**variables)
    with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as child:
        try:
            process = psutil.Process(child.pid)
            while not _listens(process, port):
                expect(f"The exit status of {command}", child.poll(), None)
                await asyncio.sleep(0.05)
            yield process
        finally:
            # With no chance to tidy up, what is counted afterwards was committed before it was answered.
            child.kill()


def _listens(process: psutil.Process, port: int) -> bool:
    return any(
        each.status == psutil.CONN_LISTEN and each.laddr.port == port
        for each in process.net_connections("tcp")
    )
