"""A month's flow figures, with an older year behind it and without."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial
from random import Random

from benchmarks.board import BoardIds, lay_out, opened
from benchmarks.measuring import Trial, expect, milliseconds, take_turns
from benchmarks.results import Figures
from benchmarks.targets import smaller
from benchmarks.templates import copy_of
from wipline.domain.commands.moves import MoveTask
from wipline.domain.commands.tasks import CreateTask, CreateTasks
from wipline.domain.core.actors import OWNER
from wipline.domain.core.ids import DAY, wall_clock
from wipline.domain.core.storage.database import Database
from wipline.domain.writer import Writer
from wipline.plugins.registry import Plugins
from wipline.runtime.catalog import PluginCatalog
from wipline.schema.context import Loaders

TASKS_A_DAY = 100
MONTH = 30
YEAR = 365
SAMPLES = 20


async def figures_for_a_month(trial: Trial) -> Figures:
    async def read(database: Database, board_ids: BoardIds) -> None:
        expect(
            "Completions",
            (await Loaders(database).flow(board_ids.workflow_id)).completed,
            MONTH * TASKS_A_DAY,
        )

    async with AsyncExitStack() as stack:
        reads = []
        for days in (MONTH + trial.size(YEAR), MONTH):
            copy, board_ids = await copy_of(trial, _history, days)
            reads.append(partial(read, (await stack.enter_async_context(opened(copy))).database, board_ids))
        long, short = await take_turns(
            trial.size(SAMPLES), lambda: milliseconds(reads[0]()), lambda: milliseconds(reads[1]())
        )
    return {"figures": long, smaller("figures"): short}


async def with_history(database: Database, days: int) -> BoardIds:
    """A board that has completed tasks every day, written by the real commands."""
    dice, today = Random(0), wall_clock()
    now = today - days * DAY - DAY // 2
    writer = Writer(database, PluginCatalog(Plugins(())), lambda _: None, lambda: now)
    board_ids = await lay_out(writer, database)
    for day in range(days, 0, -1):
        now = today - day * DAY + DAY // 2
        made = await writer.run(OWNER, CreateTasks([CreateTask(board_ids.workflow_id, "Task")] * TASKS_A_DAY))
        now += int(dice.expovariate(1 / 1e9))
        await asyncio.gather(*(writer.run(OWNER, MoveTask(task.id, board_ids.done_id)) for task in made))
    return board_ids


async def _history(trial: Trial, days: int) -> BoardIds:
    async with opened(trial) as installation:
        return await with_history(installation.database, days)
