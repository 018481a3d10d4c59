"""Opens a task's folder. Every use of one begins here, so each finds it in today's form."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wipline.plugins import Sandbox, Workplace
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.old_worktrees import convert_worktree
from wipline.plugins.local.records import Record
from wipline.plugins.local.repositories import TaskRepository


@asynccontextmanager
async def open_folder(folder: TaskFolder, sandbox: Sandbox) -> AsyncIterator[Record]:
    """Locks a folder, and yields its record."""
    async with folder.lock() as record:
        if record.worktree:
            await convert_worktree(folder, record, sandbox)
        yield record


@asynccontextmanager
async def open_repository(place: Workplace) -> AsyncIterator[tuple[Record, TaskRepository | None]]:
    """Locks a workplace, and yields its record and its repository. The record is saved however it ends."""
    folder = TaskFolder(place.folder)
    async with open_folder(folder, place.sandbox) as record:
        try:
            own = record.repository
            yield record, TaskRepository(folder, own, place.sandbox) if own else None
        finally:
            if record.repository:
                folder.write(record)
