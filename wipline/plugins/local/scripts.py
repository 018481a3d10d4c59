"""Runs the owner's scripts in a folder as its agent would be run, and ends all that they leave."""

import asyncio
import os
import shlex
import signal
import tempfile
import time
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import IO

import psutil

from wipline.plugins import Failed, Sandbox, Workplace
from wipline.plugins.local.processes import GRACE_SECONDS, TIME_LIMIT_SECONDS, running
from wipline.plugins.local.wrappers import wrap

SHOWN_BYTES = 2000
MARK_VARIABLE = "WIPLINE_SET_UP"
"""The variable that marks every process of one run of a script, even one that has left its group."""


@dataclass(frozen=True)
class Shell:
    """The way in which a task's scripts are started."""

    wrapper: Sequence[str]
    sandbox: Sandbox
    environment: Mapping[str, str]

    @asynccontextmanager
    async def start(
        self,
        script: str,
        place: Workplace,
        mark: str,
        output: IO[bytes] | int,
        seconds: float | None = TIME_LIMIT_SECONDS,
    ) -> AsyncIterator[Process]:
        with tempfile.TemporaryFile() as given:
            # Standard input passes through any wrapper unchanged.
            enter = f"cd {shlex.quote(f'./{place.subfolder}')}"
            run = f'exec "$(command -v bash || echo sh)" -ec {shlex.quote(script)} </dev/null'
            given.write(f"{enter}\n{run}\n".encode())
            given.seek(0)
            started = running(
                wrap(self.wrapper, ["sh", "-e"], place.folder),
                place.folder,
                {**self.environment, MARK_VARIABLE: mark},
                self.sandbox,
                reading=place.read_paths,
                stdin=given,
                output=output,
                seconds=seconds,
            )
            async with started as process, _killed_with_the_server(process.pid):
                yield process


async def run_setup_script(script: str, shell: Shell, place: Workplace, mark: str) -> None:
    # Output goes to a file, because a daemon that the script starts would hold a pipe open.
    with tempfile.TemporaryFile() as output:
        async with shell.start(script, place, mark, output) as process:
            status = await process.wait()
        if status == 0:
            return
        output.seek(max(output.seek(0, os.SEEK_END) - SHOWN_BYTES, 0))
        ending = output.read(SHOWN_BYTES).replace(b"\0", b"").decode(errors="replace").strip()
    raise Failed(
        f"The set-up script failed with status {status}. Correct it, and try again. "
        + (f"Its output ended:\n{ending}" if ending else "It printed nothing.")
    )


def end_script(mark: str) -> None:
    """Kills what is left of one run of a script, and waits until it is gone."""
    marked = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(MARK_VARIABLE) == mark:
                marked.append(process)
                os.killpg(os.getpgid(process.pid), signal.SIGKILL)
    for process in marked:
        with suppress(psutil.Error):
            # A frozen server cannot collect its child, which then stays as a zombie.
            for _ in range(GRACE_SECONDS * 100):
                if process.status() == psutil.STATUS_ZOMBIE:
                    break
                time.sleep(0.01)


@asynccontextmanager
async def _killed_with_the_server(group: int) -> AsyncIterator[None]:
    """Keeps a process that kills a group once its input ends, which happens if the server is killed."""
    guard = await asyncio.create_subprocess_exec(
        *("sh", "-c", 'read _ || kill -KILL "-$0"', str(group)),
        stdin=PIPE,
        stderr=DEVNULL,
        env={"PATH": os.defpath},
        start_new_session=True,
    )
    try:
        yield
    finally:
        await guard.communicate(b"\n")
