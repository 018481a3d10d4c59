"""Makes the sandbox for a task, from its profile and from what this host can do."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path

from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.workplaces import Confinement
from wipline.plugins import Failed, Sandbox
from wipline.runtime.presets.base import Preset
from wipline.runtime.sandbox.addresses import Address
from wipline.runtime.sandbox.bubblewrap import Bubblewrap, why_none_starts
from wipline.runtime.sandbox.homes import PrivateHome
from wipline.runtime.sandbox.network import Network
from wipline.runtime.sandbox.tasks import AgentSandbox, FolderSandbox


async def _ignore(_: Address) -> None:
    return


class Sandboxes:
    """Makes this host's sandboxes. None of them can see what is `hidden`, but for its own folders there."""

    def __init__(self, hidden: Sequence[Path]) -> None:
        self._hidden = hidden
        self._has_started = False

    async def problem(self) -> str | None:
        """Returns why no sandbox can start here, with the remedy. It asks again until one has started."""
        problem = None if self._has_started else await asyncio.to_thread(why_none_starts)
        self._has_started = problem is None
        return problem

    async def for_folder(self, confinement: Confinement | None) -> Sandbox:
        """Returns the sandbox for the server's commands in the folder of an agent that was confined so."""
        if confinement is Confinement.OFF or (
            confinement is not Confinement.SANDBOX and await self.problem()
        ):
            return Sandbox()
        return FolderSandbox(await self._bubblewrap())

    async def for_agent(
        self,
        profile: AgentProfile,
        preset: Preset,
        home: PrivateHome,
        board_url: str = "",
        on_refusal: Callable[[Address], Awaitable[None]] = _ignore,
    ) -> AgentSandbox:
        """Returns the sandbox for a profile's agent and its scripts. It raises `Failed` if none can start."""
        bubblewrap = await self._bubblewrap()
        urls = (*preset.model_urls(), *(f"//{host}" for host in profile.sandbox_hosts))
        network = Network(
            board_url=board_url,
            named=set(filter(None, map(Address.of_url, urls))),
            has_internet=profile.sandbox_internet,
            on_refusal=on_refusal,
        )
        writing = _existing(profile.sandbox_write_paths, "paths to write")
        for path in writing:
            # An agent could move the folders between, and find what was hidden under another name.
            if any(hidden.resolve().is_relative_to(path.resolve()) for hidden in self._hidden):
                raise Failed(f"{path} holds the server's own files. Take it out of the paths to write.")
        reading = _existing(profile.sandbox_read_paths, "paths to read")
        sandbox = AgentSandbox(bubblewrap, home, network, reading, writing)
        return replace(sandbox, left_out=(*sandbox.left_out, *preset.folder_variables()))

    async def _bubblewrap(self) -> Bubblewrap:
        if problem := await self.problem():
            raise Failed(problem)
        return await asyncio.to_thread(Bubblewrap.on_this_host, self._hidden)


def _existing(named: Sequence[str], setting: str) -> list[Path]:
    paths = [Path(os.path.normpath(os.path.expanduser(each))) for each in named]
    for path in paths:
        if not os.path.exists(path):
            raise Failed(
                f"There is no {path} on this host. Make it, or take it out of the profile's {setting}."
            )
    return paths
