"""The board that Wipline is measured on: Review, with a limit, and Done."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from benchmarks import timing_agent
from benchmarks.measuring import LIMIT, Trial, WorkNotDone, expect
from wipline.domain.commands.indexing import IndexTasks
from wipline.domain.commands.profiles import CreateProfile
from wipline.domain.commands.tokens import CreateToken
from wipline.domain.commands.workflows import CreateWorkflow
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core.actors import OWNER, Actor, Role, new_secret
from wipline.domain.core.command import Command
from wipline.domain.core.events import EventKind, events
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.core.storage.urls import database_at
from wipline.domain.model.sessions import launches, sessions
from wipline.domain.model.step_settings import ActionPlan, StepPlan
from wipline.domain.model.tasks import tasks
from wipline.domain.model.workflows import ActionKind, Step
from wipline.domain.writer import Writer
from wipline.plugins.registry import Plugins
from wipline.runtime.installation import Installation, open_installation
from wipline.runtime.timing import Timing

AGENT = (sys.executable, "-IS", timing_agent.__file__)


@dataclass(frozen=True)
class BoardIds:
    """Where the board is, and who may use it. Work is timed as a member: the owner is spared some checks."""

    workspace_id: str
    workflow_id: str
    step_id: str
    done_id: str
    member: Actor
    viewer: Actor
    secrets: dict[Role, str]


@dataclass(frozen=True)
class Board:
    installation: Installation
    ids: BoardIds


@asynccontextmanager
async def opened(trial: Trial, *plugins: object) -> AsyncIterator[Installation]:
    async with open_installation(
        trial.database_url, new_secret(), trial.folder / "work", Plugins(plugins), Timing()
    ) as installation:
        yield installation


@asynccontextmanager
async def new_board(trial: Trial, *plugins: object, launching: bool = False) -> AsyncIterator[Board]:
    async with opened(trial, *plugins) as installation:
        if not launching:
            installation.start_work(url="")
        yield Board(
            installation, await lay_out(installation.writer, installation.database, launching=launching)
        )


async def lay_out(writer: Writer, database: Database, *, launching: bool = False) -> BoardIds:
    workspace = await writer.run(OWNER, CreateWorkspace.named("Benchmark"))
    review = StepPlan("Review", wip_limit=LIMIT)
    if launching:
        profile = await writer.run(OWNER, CreateProfile(workspace.id, "Timing", command=AGENT))
        start = ActionPlan(ActionKind.AUTO_START_AGENT)
        review = StepPlan("Review", wip_limit=LIMIT, agent_profile_id=profile.id, on_enter=(start,))
    plans = [review, StepPlan("Done", completes_task=True)]
    workflow = await writer.run(OWNER, CreateWorkflow(workspace.id, "Reviews", plans))
    steps = {
        step.name: step.id for step in await database.read(fetch_where, Step, "workflow_id", [workflow.id])
    }
    actors, secrets = {}, {}
    for role in Role:
        token, secrets[role] = await writer.run(OWNER, CreateToken(workspace.id, role, role))
        actors[role] = token.actor
    return BoardIds(
        workspace.id,
        workflow.id,
        steps["Review"],
        steps["Done"],
        actors[Role.MEMBER],
        actors[Role.VIEWER],
        secrets,
    )


async def index(writer: Writer, workspace_id: str) -> None:
    """Brings the text index up to date, which a server would otherwise do while the clock runs."""
    while await writer.run(OWNER, IndexTasks(workspace_id)):
        pass


async def expect_rights_checked(board: Board, command: Command[Any]) -> None:
    try:
        await board.installation.writer.run(board.ids.viewer, command)
    except Refusal as refusal:
        expect("A viewer's refusal", refusal.code, Code.FORBIDDEN)
    else:
        raise WorkNotDone(f"A viewer was allowed {type(command).__name__}.")


async def expect_stored(trial: Trial, *, created: int, completed: int = 0, launched: int = 0) -> None:
    in_review = sa.and_(tasks.c.wip_admitted, tasks.c.completed_at.is_(None))
    await expect_counts(
        trial,
        ("Tasks", tasks, sa.true(), created),
        ("Completed tasks", tasks, tasks.c.completed_at.is_not(None), completed),
        ("Tasks admitted to Review", tasks, in_review, min(LIMIT, created - completed)),
        ("Events of creation", events, is_of(EventKind.TASK_CREATED), created),
        (
            "Events of moves",
            events,
            is_of(EventKind.TASK_MOVED) & events.c.change.contains('"USER"'),
            completed,
        ),
        ("Launches", launches, sa.true(), launched),
        ("Sessions", sessions, sa.true(), launched),
    )


def is_of(kind: EventKind) -> sa.ColumnElement[bool]:
    return events.c.change.contains(kind.value)


async def expect_counts(trial: Trial, *checks: tuple[str, sa.Table, sa.ColumnElement[bool], int]) -> None:
    """Call it once the installation has closed, so that nothing can be answered from its memory."""
    database = database_at(trial.database_url)
    try:
        for what, table, condition, wanted in checks:
            count = sa.select(sa.func.count()).select_from(table).where(condition)
            expect(what, await database.read(sa.Connection.scalar, count), wanted)
    finally:
        await database.close()
