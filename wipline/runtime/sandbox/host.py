"""Chooses the sandbox for a task, from what this host can do."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from wipline.domain.model.workplaces import Confinement
from wipline.plugins import Failed, Sandbox
from wipline.runtime.sandbox.bubblewrap import Bubblewrap, why_none_starts
from wipline.runtime.sandbox.tasks import FolderSandbox


class Sandboxes:
    """Makes this host's sandboxes. None of them can see `hidden`, or the work folder but for its own part."""

    def __init__(self, work_dir: Path, hidden: Sequence[Path]) -> None:
        self._work_dir = work_dir
        self._hidden = (work_dir, *hidden)
        self._has_started = False

    async def problem(self) -> str | None:
        """Returns why no sandbox can start here, with the remedy. It asks again until one has started."""
        problem = None if self._has_started else await asyncio.to_thread(why_none_starts)
        self._has_started = problem is None
        return problem

    async def for_folder(self, confinement: Confinement | None) -> Sandbox:
        """Returns the sandbox for the server's commands in the folder of an agent that was confined so."""
        if confinement is Confinement.OFF:
            return Sandbox()
        if problem := await self.problem():
            if confinement is Confinement.SANDBOX:
                raise Failed(problem)
            return Sandbox()
        return FolderSandbox(await asyncio.to_thread(Bubblewrap.on_this_host, self._hidden))
