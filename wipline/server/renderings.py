"""Executes each event once for all the subscribers that ask for the same fields with the same rights."""

import asyncio
from bisect import bisect
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from inspect import isawaitable
from itertools import accumulate, takewhile
from typing import Protocol, cast
from weakref import WeakSet, WeakValueDictionary

import sqlalchemy as sa
from graphql import ExecutionResult, execute_subscription_event

from wipline.domain.core.storage.database import Database
from wipline.internals.graphql_core import MeteredExecutor
from wipline.runtime.loops import retry_forever
from wipline.server.answers import Meter
from wipline.server.results import encoded, is_unexpected

CHARACTERS_CACHED = 2_000_000
CHARACTERS_CACHED_IN_ALL = 16_000_000
CHARACTERS_IN_A_WRITE = 100_000
"""The most that is sent to a subscriber at once. One that has stopped reading holds a copy of that much."""

NewExecutor = Callable[[], MeteredExecutor[Meter]]


class Root(Protocol):
    """What a subscription yields: an event, a state of a queue, or an entry of a transcript."""

    @property
    def identity(self) -> Hashable: ...


class Renderings:
    """One server's renderings. It bounds what they take together, since each subscriber can have its own."""

    def __init__(self, database: Database, erasures: Callable[[], int]) -> None:
        self._database = database
        self._erasures = erasures
        self._by_key: WeakValueDictionary[object, Rendering] = WeakValueDictionary()
        self._with_payloads: WeakSet[Rendering] = WeakSet()
        self._characters = 0
        self._one_large_at_a_time = asyncio.Lock()

    def shared(self, key: object, new_executor: NewExecutor, is_large: bool) -> "Rendering":
        lock = self._one_large_at_a_time if is_large else None
        return self._by_key.setdefault(
            key, Rendering(new_executor, self._database, lock, self._count, self._erasures)
        )

    def _count(self, latest: "Rendering", added: int) -> None:
        self._with_payloads.add(latest)
        # An upper bound, since renderings also drop payloads by themselves.
        self._characters += added
        if self._characters > CHARACTERS_CACHED_IN_ALL:
            for other in set(self._with_payloads) - {latest}:
                other.forget()
            self._with_payloads, self._characters = WeakSet([latest]), added


class Rendering:
    """Turns events into JSON payloads for one selection of fields, and caches the latest.

    The cache lasts until `erasures` goes up, since any payload can quote a task that is then deleted.
    """

    def __init__(
        self,
        new_executor: NewExecutor,
        database: Database,
        lock: asyncio.Lock | None = None,
        on_cached: Callable[["Rendering", int], None] = lambda *_: None,
        erasures: Callable[[], int] = lambda: 0,
    ) -> None:
        self._new_executor = new_executor
        self._database = database
        self._payloads: dict[Hashable, str] = {}
        self._characters = 0
        self._rendering = lock or asyncio.Lock()
        self._on_cached = on_cached
        self._erasures = erasures
        self._erasures_seen = erasures()

    def forget(self) -> None:
        self._payloads.clear()
        self._characters = 0

    async def of(self, events: Sequence[Root]) -> list[str]:
        """Returns the payloads of the first events: at least one, and as many as make one write."""
        payloads = await self._of(events)
        if sum(map(len, payloads)) <= CHARACTERS_IN_A_WRITE:
            return payloads
        return payloads[: bisect(list(accumulate(map(len, payloads))), CHARACTERS_IN_A_WRITE) or 1]

    async def _of(self, events: Sequence[Root]) -> list[str]:
        payloads = self._payloads
        if self._erasures_seen == self._erasures():
            try:
                return [payloads[event.identity] for event in events]
            except KeyError:
                pass
        async with self._rendering:
            # Under the lock, so that what was being rendered during a delete goes too.
            if self._erasures_seen != self._erasures():
                self._erasures_seen = self._erasures()
                self.forget()
            return self._ready(events) or await self._render(
                [event for event in events if event.identity not in payloads], events
            )

    def _ready(self, events: Sequence[Root]) -> list[str]:
        identities = takewhile(self._payloads.__contains__, (event.identity for event in events))
        return [self._payloads[identity] for identity in identities]

    async def _render(self, missing: Sequence[Root], wanted: Sequence[Root]) -> list[str]:
        results = await self._execute(missing)
        if any(is_unexpected(error) for result in results for error in result.errors or ()):
            # If the database was away, sending these would leave a gap. Any other failure will repeat.
            await retry_forever(partial(self._database.read, _ping))
            results = await self._execute(missing)
        before = self._characters
        for event, result in zip(missing, results, strict=False):
            self._payloads[event.identity] = payload = encoded(result).decode()
            self._characters += len(payload)
        self._on_cached(self, self._characters - before)
        answer = self._ready(wanted)
        if self._characters > CHARACTERS_CACHED:
            self._evict(len(results))
        return answer

    async def _execute(self, events: Sequence[Root]) -> list[ExecutionResult]:
        """Executes as many of the first events as one answer may hold."""
        # A new one for each page, because an executor keeps the fields of every event it has executed.
        executor = self._new_executor()
        results = [execute_subscription_event(executor.build_per_event_executor(event)) for event in events]
        # Together, so that the loaders see the whole page at once.
        awaited = iter(await asyncio.gather(*filter(isawaitable, results)))
        if refusal := executor.meter.refusal:
            if len(events) == 1:
                raise refusal
            return await self._execute(events[: len(events) // 2])
        return [cast(ExecutionResult, next(awaited) if isawaitable(result) else result) for result in results]

    def _evict(self, at_least: int) -> None:
        """Drops the oldest payloads, but not the page that the other subscribers are about to ask for."""
        for key in list(self._payloads)[:-at_least]:
            self._characters -= len(self._payloads.pop(key))
            if self._characters <= CHARACTERS_CACHED // 2:
                return


def _ping(connection: sa.Connection) -> None:
    connection.exec_driver_sql("SELECT 1")
