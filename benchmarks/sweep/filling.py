"""Fills a database with awkward shapes. Real commands write all but the bulk of the log and a transcript."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec
import sqlalchemy as sa

from benchmarks.board import index
from wipline.domain.commands.moves import MoveTasks
from wipline.domain.commands.task_trees import ArchiveTask
from wipline.domain.commands.tasks import CreateTask, CreateTasks, UpdateTask
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core import texts
from wipline.domain.core.actors import OWNER
from wipline.domain.core.command import Command
from wipline.domain.core.events import events, heads
from wipline.domain.core.ids import DAY, wall_clock
from wipline.domain.core.limits import LIST
from wipline.domain.core.rows import fetch_where, replace
from wipline.domain.core.storage.database import Database
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.sessions import Session, SessionState, Turn, TurnState, Usage
from wipline.domain.model.step_settings import StepPlan
from wipline.domain.model.tasks import Task
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry, entry_id, transcript
from wipline.domain.model.workflows import Step
from wipline.domain.operations import cards
from wipline.domain.operations.history import record_usage
from wipline.domain.queries.log import last_events
from wipline.domain.writer import Writer
from wipline.plugins.registry import Plugins
from wipline.runtime.catalog import PluginCatalog

DAYS_OF_HISTORY = 100
STEPS_IN_THE_PIPELINE = 50
TASKS_AT_ONCE = 1_000


@dataclass(frozen=True)
class Size:
    tasks: int
    events: int
    chunks: int
    workspaces: int

    def share(self, percent: float) -> int:
        return round(self.tasks * percent / 100)


SIZES = {"small": Size(1_000, 10_000, 1_000, 1), "large": Size(100_000, 1_000_000, 100_000, 1_000)}


class Landmarks(msgspec.Struct):
    """The ids of what the scenarios work on."""

    workspace: str = ""
    reviews: str = ""
    """Backlog feeds Review, which has a limit of 2. Done has the history."""
    pipeline: str = ""
    """Each step pulls from the one before."""
    projects: str = ""
    """Has the trees and the chain of dependencies."""
    steps: dict[str, str] = {}
    finished: str = ""
    long_session: str = ""
    """The session of `finished`."""
    mid_transcript: str = ""
    blocker: str = ""
    mid_queue: str = ""
    wide_root: str = ""
    deep_root: str = ""
    chain_start: str = ""
    chain_end: str = ""
    most_dependent: str = ""


class NoteWork(Command[Task], frozen=True):
    """Leaves what an agent's turn leaves, since starting so many agents would take an hour."""

    about = Task
    id: str

    def run(self, tx: Transaction) -> Task:
        task, now, usage = tx.get(Task, self.id), tx.now(), Usage(90_000, 4_000, 0.4, "USD")
        owners: dict[str, Any] = {"workspace_id": tx.workspace_id, "task_id": task.id}
        session = Session(id=tx.new_id(), state=SessionState.IDLE, created_at=now, **owners)
        result_id = texts.store(tx, task.id, "The change is sound, and its tests pass.")
        turn = Turn(
            id=tx.new_id(),
            session_id=tx.put(session).id,
            state=TurnState.DONE,
            stay=now,
            priority_rank=0,
            messages=(),
            started_at=now,
            ended_at=now,
            usage=usage,
            **owners,
        )
        tx.put(turn)
        record_usage(tx, task, usage)
        return cards.save(
            tx,
            replace(
                tx.get(Task, task.id),
                session_id=session.id,
                started=True,
                result_id=result_id,
                result_unread=True,
                diff_id=texts.store(
                    tx, task.id, "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"
                ),
            ),
        )


class Filling:
    def __init__(self, database: Database, size: Size) -> None:
        self._database, self._size, self._ids = database, size, Landmarks()
        self._days_ago = DAYS_OF_HISTORY + 1
        self._writer = Writer(
            database, PluginCatalog(Plugins(())), lambda _: None, lambda: wall_clock() - self._days_ago * DAY
        )
        self._numbers = count(1)

    async def fill(self, while_small: Callable[[], Awaitable[None]]) -> Landmarks:
        await self._workflows()
        await self._history(while_small)
        await self._feeder()
        await self._projects()
        await self._create("Stage 1", "Pipeline", self._size.share(10))
        await index(self._writer, self._ids.workspace)
        await self._neighbours()
        await self._database.write(self._lengthen_log)
        self._ids.mid_transcript = await self._database.write(
            write_transcript, self._database, self._ids.long_session, self._size.chunks, wall_clock
        )
        return self._ids

    async def _run(self, commands: Iterable[Command[Any]]) -> list[Any]:
        return await asyncio.gather(*(self._writer.run(OWNER, command) for command in commands))

    async def _workflows(self) -> None:
        (workspace,) = await self._run([CreateWorkspace.named("Main")])
        stages = [StepPlan("Stage 1")] + [
            StepPlan(f"Stage {n}", wip_limit=2, pull_from=f"Stage {n - 1}")
            for n in range(2, STEPS_IN_THE_PIPELINE)
        ]
        review = StepPlan("Review", wip_limit=2, pull_from="Backlog", is_start=True)
        plans = {
            "Reviews": [StepPlan("Backlog"), review, StepPlan("Done", completes_task=True)],
            "Pipeline": [*stages, StepPlan("Shipped", completes_task=True)],
            "Projects": [
                StepPlan("Ideas"),
                StepPlan("Doing", wip_limit=self._size.tasks),
                StepPlan("Closed", completes_task=True),
            ],
        }
        made = await self._run(CreateWorkflow(workspace.id, *each) for each in plans.items())
        ids = self._ids
        ids.workspace, ids.reviews, ids.pipeline, ids.projects = (each.id for each in (workspace, *made))
        steps = await self._database.read(fetch_where, Step, "workflow_id", [each.id for each in made])
        self._steps = {step.name: step for step in steps}
        ids.steps = {step.name: step.id for step in steps}

    async def _create(self, step_name: str, title: str, how_many: int = 1, **fields: Any) -> list[str]:
        step, made = self._steps[step_name], []
        for done in range(0, how_many, TASKS_AT_ONCE):
            numbers = [next(self._numbers) for _ in range(min(TASKS_AT_ONCE, how_many - done))]
            creates = [
                CreateTask(
                    step.workflow_id,
                    f"{title} {n}",
                    step.id,
                    "Check that the importer retries a failed upload. " * (2 if n % 10 else 20),
                    external_id=f"item:{n}",
                    **fields,
                )
                for n in numbers
            ]
            made += [task.id for task in await self._writer.run(OWNER, CreateTasks(creates))]
        return made

    async def _history(self, while_small: Callable[[], Awaitable[None]]) -> None:
        """Finished tasks with sessions. The older half is archived."""
        for self._days_ago in range(DAYS_OF_HISTORY, 0, -1):
            made = await self._create("Review", "Finished", self._size.share(40) // DAYS_OF_HISTORY)
            await self._run(MoveTasks(self._steps["Done"].id, [each]) for each in made)
            *_, last = await self._run(map(NoteWork, made))
            if self._days_ago > DAYS_OF_HISTORY // 2:
                await self._run(map(ArchiveTask, made))
            if self._days_ago == DAYS_OF_HISTORY:
                await while_small()
        self._days_ago = 0
        self._ids.finished, self._ids.long_session = last.id, last.session_id

    async def _feeder(self) -> None:
        """Those that can be pulled stand behind all that cannot."""
        share = self._size.share
        (self._ids.blocker,) = await self._create("Ideas", "Blocker")
        await self._create("Review", "Admitted", 2)
        held = await self._create("Backlog", "Held", share(10))
        await self._run(UpdateTask(each, held=True) for each in held)
        await self._create("Backlog", "Blocked", share(10), blocked_by=[self._ids.blocker])
        await self._create("Backlog", "Untrusted", share(1), needs_approval=True)
        parked = await self._create("Review", "Parked", share(15))
        self._ids.mid_queue = parked[len(parked) // 2]

    async def _projects(self) -> None:
        ids, share = self._ids, self._size.share
        begun = await self._create("Doing", "Begun", share(5))
        (ids.wide_root,) = await self._create("Ideas", "Wide")
        await self._create("Ideas", "Child", share(5), parent_id=ids.wide_root)
        deep, chain = await self._create("Ideas", "Deep"), await self._create("Ideas", "Link")
        for _ in range(share(2) - 1):
            child, link = await asyncio.gather(
                self._create("Ideas", "Deep", parent_id=deep[-1]),
                self._create("Ideas", "Link", blocked_by=chain[-1:]),
            )
            deep, chain = deep + child, chain + link
        ids.deep_root, ids.chain_start, ids.chain_end = deep[0], chain[0], chain[-1]
        *_, ids.most_dependent = await self._create("Ideas", "Dependent", share(0.1), blocked_by=begun[:LIST])

    async def _neighbours(self) -> None:
        plans = [
            StepPlan("To do"),
            StepPlan("Work", wip_limit=2, pull_from="To do"),
            StepPlan("Done", completes_task=True),
        ]
        for number in range(1, self._size.workspaces):
            (workspace,) = await self._run([CreateWorkspace.named(f"Team {number}")])
            (workflow,) = await self._run([CreateWorkflow(workspace.id, "Chores", plans)])
            await self._run([CreateTasks([CreateTask(workflow.id, "Chore")] * 3)])

    def _lengthen_log(self, connection: sa.Connection) -> None:
        """Repeats the events that there are."""
        workspace_id = self._ids.workspace
        last = last_events(connection, workspace_id)[workspace_id]
        while (missing := min(last, self._size.events - last)) > 0:
            again = sa.select(
                events.c.workspace_id,
                events.c.number + last,
                sa.literal(wall_clock()),
                events.c.change,
                events.c.task_id,
            ).where(events.c.workspace_id == workspace_id, events.c.number <= missing)
            connection.execute(events.insert().from_select(list(events.c), again))
            last += missing
        connection.execute(heads.update().where(heads.c.id == workspace_id).values(last_event=last))


def write_transcript(
    connection: sa.Connection, database: Database, session_id: str, chunks: int, clock: Callable[[], int]
) -> str:
    """Gives a session's one turn a transcript, and returns the id of its middle entry."""
    (turn,) = fetch_where(connection, Turn, "session_id", [session_id])
    entries = [_chunk(turn, number, clock()) for number in range(chunks)]
    database.upsert(connection, transcript, entries)
    return entries[chunks // 2].id


def _chunk(turn: Turn, number: int, now: int) -> TranscriptEntry:
    call = {"toolCallId": str(number), "title": "Run the tests", "status": "completed", "rawOutput": "ok"}
    is_a_call = number % 25 == 0
    return TranscriptEntry(
        id=entry_id((turn.session_id, 0), number),
        workspace_id=turn.workspace_id,
        session_id=turn.session_id,
        turn_id=turn.id,
        kind=EntryKind.TOOL_CALL if is_a_call else EntryKind.MESSAGE,
        text="Run the tests" if is_a_call else "A few **more** words of the answer. ",
        update_json=json.dumps(call) if is_a_call else None,
        occurred_at=now,
    )
