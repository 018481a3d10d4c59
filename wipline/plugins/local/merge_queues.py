"""Tells a task that is merging which commit to build on: the candidate of the task ahead of it.

The server says which tasks are ahead. Each of those says in a file of its own what may be built on it. This
only saves time: a base moves by compare-and-swap, so a wrong guess here costs a check and nothing else.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from wipline.plugins import Runner
from wipline.plugins.local.files import write_atomically
from wipline.plugins.local.folders import TaskFolder

POLL_SECONDS = 0.05


class _Entry(BaseModel):
    base: str | None
    """The ref that the task merges into, or None once it has stepped aside."""
    head: str | None = None


@dataclass(frozen=True)
class Ahead:
    folder: TaskFolder
    head: str
    """Its candidate, or if that has failed the commit that it was built on."""


class MergeQueue:
    """One task's place in the queue for a base."""

    def __init__(self, runner: Runner, folder: TaskFolder, base: str) -> None:
        self._runner = runner
        self._folder = folder
        self._base: str | None = base

    def offer(self, head: str | None) -> None:
        """Says which commit in the task's mirror those behind it should build on."""
        write_atomically(_file_of(self._folder), _Entry(base=self._base, head=head).model_dump_json())

    def step_aside(self) -> None:
        """Lets the others go on without this task, which from now on builds on the base alone."""
        self._base = None
        self.offer(None)

    def leave(self) -> None:
        _file_of(self._folder).unlink(missing_ok=True)

    async def ahead(self) -> Ahead | None:
        """Returns the nearest task ahead, once that has offered a commit, or None at the front."""
        while self._base:
            for task_id in reversed(await self._runner.tasks_ahead()):
                folder = TaskFolder.of_task(self._folder.path.parent, task_id)
                entry = _Entry(base=self._base)
                with suppress(FileNotFoundError, ValueError):
                    entry = _Entry.model_validate_json(_file_of(folder).read_bytes())
                if entry.base == self._base:
                    break
            else:
                return None
            if entry.head:
                return Ahead(folder, entry.head)
            await asyncio.sleep(POLL_SECONDS)
        return None


def _file_of(folder: TaskFolder) -> Path:
    return folder.own_files / "candidate.json"
