"""Runs each workspace's commands one after another, and commits all that are waiting together."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa

from wipline.domain.commands.agent_calls import run_for_agent
from wipline.domain.core.actors import Actor
from wipline.domain.core.catalog import Catalog
from wipline.domain.core.command import Command
from wipline.domain.core.dry_runs import DryRun, DryRunResult
from wipline.domain.core.events import EVERYTHING, Notice
from wipline.domain.core.ids import Micros, wall_clock, workspace_of
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.database import Database
from wipline.domain.core.transaction import OutcomeUnknown, Outdated, Transaction, WorkspaceCache
from wipline.domain.engine.settling import settle

T = TypeVar("T")

COMMANDS_PER_BATCH = 500
WORKSPACES_CACHED = 32


class _Request(NamedTuple):
    actor: Actor
    command: Command[Any]
    answer: asyncio.Future[Any]


class Writer:
    """The only way to change a workspace. Each server has one, for all workspaces."""

    def __init__(
        self,
        database: Database,
        catalog: Catalog,
        announce: Callable[[Notice], None],
        clock: Callable[[], Micros] = wall_clock,
    ) -> None:
        self._database = database
        self._catalog = catalog
        self._announce = announce
        self._clock = clock
        self._waiting: dict[str, list[_Request]] = {}
        self._caches: dict[str, WorkspaceCache] = {}
        self._draining: set[asyncio.Task[None]] = set()

    async def run(self, actor: Actor, command: Command[T]) -> T:
        """Runs a command, and answers after its commit.

        It runs to its end even if the caller is cancelled.
        """
        subject_id = command.subject()[0]
        workspace_id = workspace_of(subject_id)
        if workspace_id is None or not actor.sees(subject_id):
            raise command.not_found_refusal()
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if workspace_id not in self._waiting:
            self._waiting[workspace_id] = []
            task = asyncio.create_task(self._drain(workspace_id))
            self._draining.add(task)
            task.add_done_callback(self._draining.discard)
        self._waiting[workspace_id].append(_Request(actor, command, answer))
        return await answer

    async def dry_run(self, actor: Actor, command: Command[T]) -> T:
        """Answers as `run` would, and changes nothing."""
        try:
            await self.run(actor, DryRun(command))
        except DryRunResult as result:
            return cast(T, result.answer)

    async def finish(self) -> None:
        """Waits for the commands that have been accepted."""
        await asyncio.gather(*self._draining)

    async def _drain(self, workspace_id: str) -> None:
        waiting = self._waiting[workspace_id]
        try:
            while waiting:
                batch = waiting[:COMMANDS_PER_BATCH]
                del waiting[:COMMANDS_PER_BATCH]
                await self._commit(workspace_id, batch)
        finally:
            del self._waiting[workspace_id]

    async def _commit(self, workspace_id: str, batch: Sequence[_Request]) -> None:
        # Taken out, and put back only after a commit: what a failed batch did to it is never seen.
        cache = self._caches.pop(workspace_id, None)
        try:
            outcomes, notice, new_cache = await self._database.write(
                self._attempt, workspace_id, batch, cache
            )
        except OutcomeUnknown as error:
            _answer(batch, [error] * len(batch))
            self._announce(EVERYTHING)
        except Exception as error:
            if cache is not None and (isinstance(error, Outdated) or len(batch) == 1):
                await self._commit(workspace_id, batch)
            elif len(batch) > 1:
                for request in batch:
                    await self._commit(workspace_id, [request])
            else:
                _answer(batch, [error])
        else:
            self._caches[workspace_id] = new_cache
            for oldest in list(islice(self._caches, max(0, len(self._caches) - WORKSPACES_CACHED))):
                del self._caches[oldest]
            _answer(batch, outcomes)
            if notice:
                self._announce(notice)

    def _attempt(
        self,
        connection: sa.Connection,
        workspace_id: str,
        batch: Sequence[_Request],
        cache: WorkspaceCache | None,
    ) -> tuple[list[object], Notice | None, WorkspaceCache]:
        tx = Transaction(connection, self._database, workspace_id, self._catalog, self._clock)
        try:
            tx.start(cache)
            outcomes = [_run(tx, request) for request in batch]
            return outcomes, tx.commit(), tx.cache
        finally:
            tx.roll_back()


def _run(tx: Transaction, request: _Request) -> object:
    tx.actor = request.actor
    changes_before = tx.changes
    try:
        request.command.authorize(tx)
        task_id = tx.actor.task_id
        outcome = run_for_agent(tx, task_id, request.command) if task_id else request.command.run(tx)
        # Here and not in each command, so that none can free a slot and forget to fill it.
        settle(tx)
    except Refusal as refusal:
        if tx.changes != changes_before:
            raise
        return refusal
    return outcome


def _answer(batch: Sequence[_Request], outcomes: Sequence[object]) -> None:
    for request, outcome in zip(batch, outcomes, strict=True):
        if request.answer.cancelled():
            continue
        if isinstance(outcome, Exception):
            request.answer.set_exception(outcome)
        else:
            request.answer.set_result(outcome)
