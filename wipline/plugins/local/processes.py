"""Runs child processes that cannot prompt, and that end with the work that started them."""

import asyncio
import os
import signal
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from wipline.plugins import Failed, Sandbox

TIME_LIMIT_SECONDS = 3600
GRACE_SECONDS = 2


@asynccontextmanager
async def running(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    sandbox: Sandbox,
    *,
    reading: Sequence[Path] = (),
    stdin: IO[bytes],
    output: IO[bytes] | int = PIPE,
    seconds: float | None = TIME_LIMIT_SECONDS,
) -> AsyncIterator[Process]:
    """Starts a command, and ends its process group if the block fails, is cancelled or takes too long."""
    async with AsyncExitStack() as stack:
        try:
            process = await stack.enter_async_context(
                sandbox.start(command, folder, environment, reading=reading, stdin=stdin, output=output)
            )
        except OSError as error:
            raise Failed(
                f"{command[0]} could not start in {folder}: {error.strerror}. "
                "Check that the folder exists, and that the program is installed and on PATH."
            ) from error
        try:
            async with asyncio.timeout(seconds):
                yield process
        except BaseException as error:
            await _end(process)
            if seconds and isinstance(error, TimeoutError):
                raise Failed(
                    f"{command[0]} was stopped after {seconds // 60:g} minutes in {folder}. "
                    "Check what it was waiting for, and try again."
                ) from None
            raise


async def _end(process: Process) -> None:
    try:
        # Git removes its lock files on SIGTERM.
        _signal(process, signal.SIGTERM)
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)
    finally:
        _signal(process, signal.SIGKILL)


def _signal(process: Process, number: signal.Signals) -> None:
    # macOS answers PermissionError for a group in which only zombies are left.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
