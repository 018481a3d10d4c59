"""Opens a task's folder. Every use of one begins here, so each finds it in today's form."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from wipline.plugins import Sandbox, Workplace
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.old_worktrees import convert_worktree
from wipline.plugins.local.records import Record
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.scripts import end_script


@asynccontextmanager
async def open_folder(
    folder: TaskFolder, sandbox: Sandbox, *, taking_over: bool = False
) -> AsyncIterator[Record]:
    """Locks a folder, and yields its record, which is saved however the block ends.

    To take over is to end the set-up of an earlier launch, whose server was killed or is frozen.
    """
    async with folder.lock() as record:
        if record.worktree:
            await convert_worktree(folder, record, sandbox)
        if taking_over and record.launch and record.launch.is_setting_up:
            await abandon_launch(folder, record)
        try:
            yield record
        finally:
            if record != Record():
                folder.write(record)


@asynccontextmanager
async def open_repository(place: Workplace) -> AsyncIterator[TaskRepository | None]:
    """Locks a workplace, and yields its repository."""
    folder = TaskFolder(place.folder)
    async with open_folder(folder, place.sandbox) as record:
        yield TaskRepository.of(folder, record, place.sandbox)


async def abandon_launch(folder: TaskFolder, record: Record) -> None:
    """Undoes the latest launch, which started no agent. A folder that it made holds no work."""
    launch, record.launch = record.launch, None
    assert launch
    await asyncio.to_thread(end_script, launch.id)
    if launch.made_the_folder:
        await folder.discard(record)
        if not launch.had_a_repository:
            await folder.forget(record)
