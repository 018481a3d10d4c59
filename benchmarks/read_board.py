"""Fills the workspace that reads are measured on: a long queue, twenty boards, and a long transcript."""

import asyncio
from dataclasses import dataclass
from random import Random

from benchmarks.board import BoardIds, index, lay_out, opened
from benchmarks.measuring import Trial
from benchmarks.sweep.filling import NoteWork, write_transcript
from wipline.domain.commands.tasks import CreateTask, CreateTasks
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.core.actors import OWNER
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.rows import fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.model.step_settings import StepPlan
from wipline.domain.model.workflows import Step
from wipline.domain.writer import Writer
from wipline.plugins.registry import Plugins
from wipline.runtime.catalog import PluginCatalog

BOARDS = 20
COLUMNS = {"To do": (0, 15), "Implement": (4, 40), "Review": (2, 15), "Done": (0, 20)}
"""Each step's limit, and the cards that it is given."""
BLOCKED = 10
CARDS_ON_A_BOARD = sum(cards for _, cards in COLUMNS.values()) + BLOCKED

_WORDS = ["retry", "the", "upload", "after", "a", "timeout", "importer", "flaky", "test", "in", "settings"]
_DESCRIPTION = "Check that the importer retries a failed upload, and says why if it gives up. "


@dataclass(frozen=True)
class Filled:
    ids: BoardIds
    task_ids: list[str]
    """The cards of the long queue."""
    workflow_ids: list[str]
    card_ids: list[str]
    """The cards of those workflows."""
    session_id: str


async def fill(trial: Trial, size: int) -> Filled:
    """Gives the queue and the transcript `size` entries each."""
    async with opened(trial) as installation:
        return await _fill(installation.database, size)


async def _fill(database: Database, size: int) -> Filled:
    dice, now = Random(0), wall_clock() - 1_000_000 * SECOND

    def clock() -> int:
        """Moves on at each reading, so that cards do not share their times as those of one import would."""
        nonlocal now
        now += dice.randrange(SECOND * 2)
        return now

    writer = Writer(database, PluginCatalog(Plugins(())), lambda _: None, clock)

    async def create(workflow_id: str, step_id: str, count: int, *blocked_by: str) -> list[str]:
        titles = (" ".join(dice.choices(_WORDS, k=6)).capitalize() for _ in range(count))
        creates = [
            CreateTask(workflow_id, title, step_id, _DESCRIPTION * 2, blocked_by=blocked_by)
            for title in titles
        ]
        return [task.id for task in await writer.run(OWNER, CreateTasks(creates))]

    ids = await lay_out(writer, database)
    task_ids = await create(ids.workflow_id, ids.step_id, size)
    plans = [
        StepPlan(name, wip_limit=limit, completes_task=name == "Done") for name, (limit, _) in COLUMNS.items()
    ]
    workflows = await asyncio.gather(
        *(writer.run(OWNER, CreateWorkflow(ids.workspace_id, f"Board {n}", plans)) for n in range(BOARDS))
    )
    card_ids = []
    for step in await database.read(fetch_where, Step, "workflow_id", [each.id for each in workflows]):
        card_ids += await create(step.workflow_id, step.id, COLUMNS[step.name][1])
        if step.name == "Implement":
            card_ids += await create(step.workflow_id, step.id, BLOCKED, task_ids[0])
    session_id = str((await writer.run(OWNER, NoteWork(task_ids[0]))).session_id)
    await database.write(write_transcript, database, session_id, size, clock)
    await index(writer, ids.workspace_id)
    return Filled(ids, task_ids, [each.id for each in workflows], card_ids, session_id)
