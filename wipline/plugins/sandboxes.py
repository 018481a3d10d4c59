"""The plugin API for running commands in a task's folder, where anything may be an agent's doing."""

import asyncio
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO


class Sandbox:
    """Confines the commands that run in a task's folder.

    The server gives a plugin the sandbox that suits the task. This base class confines nothing.
    """

    def wrap(
        self,
        command: Sequence[str],
        folder: Path,
        *,
        reading: Sequence[Path] = (),
        writing: Sequence[Path] = (),
    ) -> list[str]:
        """Returns a command that runs this one in `folder`, with no network and an empty home folder.

        It can write `folder` and `writing`, and read `reading`, the system and the tools on PATH. It keeps
        the environment and the streams that it is started with. Use it for git, which runs the programs that
        a folder names. Start it in `folder`, with no variable such as `LD_LIBRARY_PATH`, by which the
        sandbox's own program would load what is there.
        """
        return list(command)

    @asynccontextmanager
    async def start(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        reading: Sequence[Path] = (),
        stdin: IO[bytes] | int = PIPE,
        output: IO[bytes] | int = PIPE,
        cwd: Path | None = None,
    ) -> AsyncIterator[Process]:
        """Starts a command as the task's agent is started, with the agent's home folder and network.

        It begins in `cwd`, if that names a folder inside `folder`. The process leads a group of its own.
        End that before the block ends.
        """
        yield await spawn(command, cwd or folder, environment, stdin, output)


async def spawn(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    stdin: IO[bytes] | int,
    output: IO[bytes] | int,
    pass_fds: Sequence[int] = (),
) -> Process:
    # A session of its own has no terminal to prompt on or type into, and can be signalled as a whole.
    return await asyncio.create_subprocess_exec(
        *command,
        cwd=folder,
        env=dict(environment),
        stdin=stdin,
        stdout=output,
        stderr=output,
        pass_fds=pass_fds,
        start_new_session=True,
    )
