"""Defines what a resolver is given: who is asking, and batched ways to read."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, TypeVar, get_args

import sqlalchemy as sa
import strawberry
from strawberry.dataloader import DataLoader

from wipline.domain.core.actors import SERVER, Actor, Role
from wipline.domain.core.command import Command
from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.refusals import not_found
from wipline.domain.core.rows import SHAPES_CACHED, R, Row, fetch_by_id, fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.core.texts import LongText
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.budgets import SharedBudget, Tally
from wipline.domain.model.dependents import Dependents
from wipline.domain.model.reviews import Comment, LastReview, own_in_order, reviewer_key
from wipline.domain.model.tasks import Task
from wipline.domain.model.transcripts import TranscriptEntry
from wipline.domain.model.workflows import Step, Workflow
from wipline.domain.operations.dependents import Deletable, dependents_of
from wipline.domain.queries.acts import history_pages
from wipline.domain.queries.areas import AreaPage, area_pages
from wipline.domain.queries.estimates import estimates_of
from wipline.domain.queries.flow import Flow, flow_of
from wipline.domain.queries.flow_records import period_of, records_of
from wipline.domain.queries.folders import KeptFolder, kept_folders
from wipline.domain.queries.messages import stored_states
from wipline.domain.queries.queue_places import queue_places
from wipline.domain.queries.tasks import SearchPage, search_counts, search_pages
from wipline.domain.queries.transcripts import TranscriptPage, transcript_pages
from wipline.domain.queries.waits import waits_of
from wipline.domain.queries.workspaces import all_workspaces
from wipline.runtime.answers import run_once_allowed
from wipline.runtime.changes import Changes, read_changes, read_text
from wipline.runtime.installation import Installation

K = TypeVar("K")
T = TypeVar("T")

IDS_PER_STATEMENT = 5_000
PAGES_PER_STATEMENT = 100

_cached = lru_cache(maxsize=SHAPES_CACHED)


class Loaders:
    """Batches the reads of all of a server's requests. It caches nothing and checks no rights."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loader_of_rows = _cached(lambda read, *which: self._loader(partial(read, *which)))
        self._loader_of_pages = _cached(
            lambda read, names: self._loader(partial(read, names=names), PAGES_PER_STATEMENT)
        )
        self.area_page = self.area_page_with(None)
        self.search_page = self.search_page_with(None)
        self.search_count = self._loader(search_counts, PAGES_PER_STATEMENT)
        self.history_page = self._loader(history_pages, PAGES_PER_STATEMENT)
        self.queue = self._loader(stored_states)
        self.queue_place = self._loader(queue_places)
        self.wait = self._loader(partial(waits_of, database))
        self.part_of_wait = self._loader(partial(_parts_of_waits, database))
        """Takes a task and `reason` or `message`. It spares each card a coroutine to pick that out."""
        self.estimate = self._loader(estimates_of)
        self._changes = _once_each(lambda ids: read_changes(database, *ids))
        self.diff_text = _once_each(partial(read_text, database))

    def row(self, row_type: type[R], row_id: str) -> Awaitable[R | None]:
        return self._loader_of_rows(_by_id, row_type).load(row_id)

    def rows(self, row_type: type[R], column: str, value: str) -> Awaitable[list[R]]:
        return self._loader_of_rows(_grouped, row_type, column).load(value)

    def area_page_with(self, names: frozenset[str] | None) -> DataLoader[AreaPage, list[Task]]:
        """Returns a loader of pages whose cards need have only these fields."""
        return self._loader_of_pages(area_pages, names)

    def search_page_with(self, names: frozenset[str] | None) -> DataLoader[SearchPage, list[Task]]:
        return self._loader_of_pages(search_pages, names)

    def transcript_page_with(
        self, names: frozenset[str] | None
    ) -> DataLoader[TranscriptPage, list[TranscriptEntry]]:
        return self._loader_of_pages(transcript_pages, names)

    async def steps(self, workflow_id: str) -> list[Step]:
        """Loads a workflow's steps, in board order."""
        return sorted(await self.rows(Step, "workflow_id", workflow_id), key=attrgetter("position"))

    async def waiter_count(self, step: Step) -> int:
        """Loads how many tasks are in line for a step's slots."""
        feeder = await self.row(Step, step.pull_from_step_id) if step.pull_from_step_id else None
        return step.waiter_count(feeder)

    def text(self, long_id: str | None, short: str | None = None) -> str | Awaitable[str] | None:
        """Returns a text that is stored apart under `long_id` if it is long, and otherwise is `short`."""
        return self.long_text(long_id) if long_id else short

    async def long_text(self, long_id: str) -> str:
        stored = await self.row(LongText, long_id)
        return stored.text if stored else ""

    def changes(self, diff_id: str, reviewed_id: str | None = None) -> Awaitable[Changes]:
        """Loads a diff, or what its task changed between a reviewed diff and that one."""
        return self._changes.load((diff_id, reviewed_id))

    async def tally(self, task: Task) -> Tally:
        """Loads what is used of a task's budget."""
        shared = await self.row(SharedBudget, task.shared_budget_id) if task.shared_budget_id else None
        return shared.tally if shared else task.tally or Tally()

    async def flow(self, workflow_id: str, since: Micros | None = None, until: Micros | None = None) -> Flow:
        workflow, now = await self.row(Workflow, workflow_id), wall_clock()
        period = period_of(workflow.created_at if workflow else now, since, until, now)
        return await asyncio.to_thread(
            flow_of, await self._database.read(records_of, workflow_id, period, now)
        )

    def _loader(
        self, read: Callable[[sa.Connection, Sequence[K]], Sequence[T]], most: int = IDS_PER_STATEMENT
    ) -> DataLoader[K, T]:
        async def load(keys: list[K]) -> Sequence[T]:
            return await self._database.read(read, keys)

        return DataLoader(load, max_batch_size=most, cache=False)


def _once_each(read: Callable[[Any], Awaitable[T]]) -> DataLoader[Any, T]:
    """Returns a loader for what is too large to read in one statement, or twice for one answer."""

    async def load(keys: list[Any]) -> list[T]:
        found = {key: await read(key) for key in dict.fromkeys(keys)}
        return [found[key] for key in keys]

    return DataLoader(load, cache=False)


def _parts_of_waits(
    database: Database, connection: sa.Connection, asked: Sequence[tuple[Task, str]]
) -> list[object]:
    waits = waits_of(database, connection, [task for task, _ in asked])
    return [wait and getattr(wait, part) for wait, (_, part) in zip(waits, asked, strict=True)]


def _by_id(row_type: type[R], connection: sa.Connection, ids: Sequence[str]) -> Sequence[R | None]:
    return fetch_by_id(connection, row_type, ids)


def _grouped(
    row_type: type[Row], column: str, connection: sa.Connection, values: Sequence[str]
) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in fetch_where(connection, row_type, column, set(values)):
        groups[getattr(row, column)].append(row)
    return [groups[value] for value in values]


@dataclass(slots=True)
class Context:
    """One caller's way to run commands and to read what it may see."""

    installation: Installation
    load: Loaders
    actor: Actor
    secret_hash: str
    last_events: Mapping[str, int] = field(default_factory=dict)
    """The number of each workspace's last event, read before anything else was for this request."""
    sign_in_id: str | None = None
    """The browser's sign-in, if the caller came with the board's cookie."""

    def run(self, command: Command[T]) -> Awaitable[T]:
        if self.actor.task_id:
            return run_once_allowed(self.installation, self.actor, self.secret_hash, command)
        return self.installation.writer.run(self.actor, command)

    async def find(self, row_type: type[R], row_id: str) -> R | None:
        """Loads a row, or returns None if there is none or the caller may not see it."""
        return await self.load.row(row_type, row_id) if self.actor.sees(row_id) else None

    async def get(self, row_type: type[R], row_id: str, field: str) -> R:
        """Finds a row that the caller sees, or refuses the argument `field` with NOT_FOUND."""
        if row := await self.find(row_type, row_id):
            return row
        raise not_found(row_type.noun, field)

    async def drafts(self, task: Task) -> list[Comment]:
        """Loads the caller's draft comments on a task."""
        return own_in_order(await self.load.rows(Comment, "task_id", task.id), self.actor)

    async def reviewed_diff_id(self, task: Task) -> str | None:
        """Finds the diff of a task that the caller last reviewed."""
        reviews = await self.load.rows(LastReview, "task_id", task.id)
        return next((each.diff_id for each in reviews if each.reviewer_key == reviewer_key(self.actor)), None)

    async def dependents(self, row_id: str) -> list[Dependents]:
        """Finds what depends on a row of any kind that has dependents. Only an admin may ask."""
        found = await asyncio.gather(*(self.find(row_type, row_id) for row_type in get_args(Deletable)))
        if (row := next(filter(None, found), None)) is None:
            raise not_found("thing to delete", "id")
        self.actor.require(Role.ADMIN)
        return await self.installation.database.read(dependents_of, row)

    async def kept_folders(self, workspace_id: str | None) -> list[KeptFolder]:
        """Lists the folders of deleted tasks for an admin: in one workspace, or in all that they see."""
        if workspace_id is not None and not self.actor.sees(workspace_id):
            raise not_found(Workspace.noun, "workspace_id")
        self.actor.require(Role.ADMIN)
        database = self.installation.database
        return await database.read(kept_folders, database, workspace_id or self.actor.workspace_id)

    async def workspaces(self) -> list[Workspace]:
        if self.actor.workspace_id:
            return await self.load.rows(Workspace, "id", self.actor.workspace_id)
        return await self.installation.database.read(all_workspaces)


class Contexts:
    """Makes a Context for each of a server's callers."""

    def __init__(self, installation: Installation) -> None:
        self.installation = installation
        self._loaders = Loaders(installation.database)

    def of_the_server(self) -> Context:
        return Context(self.installation, self._loaders, SERVER, "")

    async def of(self, secret_hash: str | None, sign_in_id: str | None = None) -> Context | None:
        """Returns the context of the token with this hash. None if there is none, or the sign-in is over."""
        if secret_hash and (actor := await self.installation.credentials.actor_with(secret_hash, sign_in_id)):
            return Context(self.installation, self._loaders, actor, secret_hash, sign_in_id=sign_in_id)
        return None


Info = strawberry.Info[Context, None]
