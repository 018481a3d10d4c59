"""Counts what the writer does. Plain numbers, since a metrics library takes a lock for each."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any, TypeVar

from wipline.domain.core.actors import Actor
from wipline.domain.core.catalog import Catalog
from wipline.domain.core.command import Command
from wipline.domain.core.dry_runs import DryRunResult
from wipline.domain.core.events import Notice
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.database import Database
from wipline.domain.writer import Writer

T = TypeVar("T")

BOUNDS_IN_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)


class WriterMetrics:
    def __init__(self) -> None:
        self.commands: defaultdict[tuple[type[Command[Any]], str], int] = defaultdict(int)
        self.durations = [0] * (len(BOUNDS_IN_SECONDS) + 1)
        self.seconds = 0.0
        self.commits = 0
        self.events = 0


class MeteredWriter(Writer):
    def __init__(self, database: Database, catalog: Catalog, announce: Callable[[Notice], None]) -> None:
        super().__init__(database, catalog, partial(self._count_commit, announce))
        self.metrics = WriterMetrics()

    async def run(self, actor: Actor, command: Command[T]) -> T:
        began, outcome = perf_counter(), "CANCELLED"
        try:
            answer = await super().run(actor, command)
            outcome = "OK"
            return answer
        except Refusal as refusal:
            outcome = refusal.code
            raise
        except Exception as error:
            outcome = "OK" if isinstance(error, DryRunResult) else "FAILED"
            raise
        finally:
            seconds, metrics = perf_counter() - began, self.metrics
            metrics.commands[type(command), outcome] += 1
            metrics.durations[bisect_left(BOUNDS_IN_SECONDS, seconds)] += 1
            metrics.seconds += seconds

    def _count_commit(self, announce: Callable[[Notice], None], notice: Notice) -> None:
        if notice.workspace_id:
            self.metrics.commits += 1
            self.metrics.events += len(notice.events)
        announce(notice)
