"""Counts the writer's commands, commits and events for Prometheus."""

from collections.abc import Callable
from functools import cache, partial
from time import perf_counter
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics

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

# Otherwise each series would have a second beside it, with the time at which it was created.
disable_created_metrics()  # type: ignore[no-untyped-call]


class MeteredWriter(Writer):
    """A writer that counts its work in a registry of its own, since one process can run several servers."""

    def __init__(self, database: Database, catalog: Catalog, announce: Callable[[Notice], None]) -> None:
        super().__init__(database, catalog, partial(self._count_commit, announce))
        self.registry = CollectorRegistry()
        counter = partial(Counter, namespace="wipline", registry=self.registry)
        self._commands = cache(counter("commands", "Commands answered.", ["command", "outcome"]).labels)
        self._seconds = Histogram(
            "wipline_command_seconds",
            "From a command's arrival at the writer to its answer, after the commit.",
            buckets=BOUNDS_IN_SECONDS,
            registry=self.registry,
        )
        self._commits = counter("commits", "Batches that changed something.")
        self._events = counter("events", "Events that this process added to logs.")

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
            outcome = "DRY_RUN" if isinstance(error, DryRunResult) else "FAILED"
            raise
        finally:
            self._commands(type(command.unwrapped()).__name__, outcome).inc()
            self._seconds.observe(perf_counter() - began)

    def _count_commit(self, announce: Callable[[Notice], None], notice: Notice) -> None:
        if notice.workspace_id:
            self._commits.inc()
            self._events.inc(len(notice.events))
        announce(notice)
