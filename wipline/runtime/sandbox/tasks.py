"""The sandboxes that a task's agent, and plugins that work in its folder, are given."""

import asyncio
import os
import socket
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from wipline.plugins import Failed, Sandbox
from wipline.plugins.sandboxes import spawn
from wipline.runtime.sandbox import agent_files, launcher, programs
from wipline.runtime.sandbox.agent_files import AgentFile
from wipline.runtime.sandbox.bubblewrap import Bubblewrap
from wipline.runtime.sandbox.homes import PrivateHome
from wipline.runtime.sandbox.network import VARIABLES, Network

HOME_VARIABLES = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")

_FOLDER_VARIABLES = ("SSL_CERT_DIR", "OPENCODE_CONFIG_DIR", "CLOUDSDK_CONFIG")
"""The variables whose folders a sandbox reads. It reads the file that any variable names."""
# Otherwise SIGTERM to the group would end bubblewrap, and so kill the command before it could tidy up.
_IGNORING_SIGTERM = ("/bin/sh", "-c", 'trap "" TERM; exec "$@"', "sh")


@dataclass(frozen=True)
class FolderSandbox(Sandbox):
    """Confines the server's own commands in a task's folder, but not the task's agent."""

    bubblewrap: Bubblewrap

    def wrap(
        self,
        command: Sequence[str],
        folder: Path,
        *,
        reading: Sequence[Path] = (),
        writing: Sequence[Path] = (),
    ) -> list[str]:
        variables = {"HOME": "/tmp", "XDG_CONFIG_HOME": "/tmp/.config"}
        return self.bubblewrap.command(command, folder, variables, reading, writing, ["--new-session"])


@dataclass(frozen=True)
class AgentSandbox(FolderSandbox):
    """Also confines the task's agent and its scripts, which have a home folder and a network."""

    home: PrivateHome
    network: Network
    reading: Sequence[Path] = ()
    writing: Sequence[Path] = ()
    files: Sequence[AgentFile] = ()
    left_out: Collection[str] = HOME_VARIABLES
    """The variables that would lead a program away from the private home."""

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
        environment = {name: value for name, value in environment.items() if name not in self.left_out}
        files = [
            file for file in self.files if self._links().keys().isdisjoint((file.name, *file.name.parents))
        ]
        async with AsyncExitStack() as stack:
            ours, theirs = map(stack.enter_context, socket.socketpair())
            try:
                confined = await asyncio.to_thread(
                    self._prepare, command, folder, environment, reading, theirs.fileno(), cwd
                )
                await stack.enter_async_context(agent_files.given_to(self.home, files))
            except OSError as error:
                raise Failed(
                    f"Cannot fill {self.home.path}: {error}. Put that right, and try again."
                ) from error
            # Bubblewrap itself must load no library of the agent's, and its environment can be read inside.
            outer = {name: value for name, value in environment.items() if not name.startswith("LD_")}
            process = await spawn(confined, Path("/"), outer | VARIABLES, stdin, output, [theirs.fileno()])
            stack.callback(_kill, process)
            theirs.close()
            await stack.enter_async_context(self.network.serving(ours))
            yield process

    def _prepare(
        self,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        reading: Sequence[Path],
        channel: int,
        cwd: Path | None,
    ) -> list[str]:
        """Makes the private home, and returns the command that starts this one in the sandbox."""
        self.home.make()
        for name, target in self._links().items():
            self.home.put(name, target)
        writing = (self.home.path, *self.writing)
        readable = (
            *(*reading, *self.reading, *agent_files.folders_among(self.files)),
            *programs.named_by([*command, *environment.values()], untrusted=(folder, *writing)),
            *(
                Path(environment[name])
                for name in _FOLDER_VARIABLES
                if os.path.isabs(environment.get(name, ""))
            ),
        )
        ports = ",".join(f"{ip} {port}" for ip, port in self.network.ports)
        launch = (sys.executable, "-IS", launcher.__file__, str(channel), ports, *command)
        variables = {name: value for name, value in environment.items() if name.startswith("LD_")}
        variables["HOME"] = str(self.home.path)
        return [
            *_IGNORING_SIGTERM,
            *self.bubblewrap.command(launch, folder, variables, readable, writing, cwd=cwd),
        ]

    def _links(self) -> dict[Path, Path]:
        """Returns the links in the private home to those of the profile's paths, such as ~/.npmrc."""
        home = Path.home()
        below = [path for path in (*self.reading, *self.writing) if home in path.parents]
        return {path.relative_to(home): path for path in below if {*path.parents}.isdisjoint(below)}


def _kill(process: Process) -> None:
    """Kills bubblewrap, and with it every process in its sandbox."""
    with suppress(ProcessLookupError):
        process.kill()
