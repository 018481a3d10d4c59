"""Runs one poll: reads the source on a thread of its own, and hands what it finds over in batches."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future

from wipline.domain.commands.intake import Intake
from wipline.domain.commands.polls import EndPoll, Poll
from wipline.domain.model.watches import Connection, PollCounts, Watch
from wipline.plugins import Failed, PollAgain, PollContext
from wipline.plugins.http import Client
from wipline.plugins.registry import implements
from wipline.runtime.context import RunnerContext
from wipline.runtime.secrets import check_webhook_secret, masked, secret_in, service_of
from wipline.runtime.threads import PluginThreads, message_for, retry_after
from wipline.runtime.watches.notes import Notes
from wipline.runtime.watches.reports import Batch

PROBLEMS_SHOWN = 3

Take = Callable[[Batch], Awaitable[Intake]]


class Polling:
    def __init__(self, poll: Poll, take: Take, context: RunnerContext) -> None:
        self._poll = poll
        self._take = take
        self._plugins = context.plugins
        self._timing = context.timing
        self._server_loop = asyncio.get_running_loop()
        self._problems: list[str] = []
        self._seen = self._created = self._held_back = 0
        self._again_in: float | None = None
        self._notes = Notes(poll.watch, poll.connection)
        self._is_over = False
        self._abandoned: Future[None] = Future()

    @property
    def is_abandoned(self) -> bool:
        return self._abandoned.done()

    def abandon_unless_it_reads(self, watch: Watch | None, connection: Connection | None) -> None:
        """Stops the poll if the watch, as it now is, no longer wants what the poll reads."""
        was = _source_of(self._poll.watch, self._poll.connection)
        if not self.is_abandoned and (watch is None or watch.paused or _source_of(watch, connection) != was):
            self._is_over = True
            self._abandoned.set_result(None)

    async def run(self, threads: PluginThreads) -> EndPoll:
        watch = self._poll.watch
        try:
            error = await threads.run(watch.id, "poll", self._timing.poll, self._read_source, self._abandoned)
        finally:
            self._is_over = True
        sentences = [message_for(error)] if error else []
        message = " ".join(sentences + summed_up(self._problems))
        counts = PollCounts(self._seen, self._created, self._held_back, len(self._problems))
        kind = self._plugins.watchers.get(watch.kind)
        return EndPoll(
            watch.id,
            self._poll.fence,
            error=masked(message, self._poll.connection) or None,
            source_failed=error is not None,
            retry_after=retry_after(error),
            counts=None if kind and not implements(kind.plugin, "poll") else counts,
            again_in=self._again_in,
            notes=self._notes.all(),
        )

    async def _read_source(self) -> None:
        watch, connection = self._poll.watch, self._poll.connection
        if watch.kind not in self._plugins.watchers:
            raise Failed(f"No plugin on this server provides {watch.kind}. Install it and restart.")
        kind, batch = self._plugins.watchers[watch.kind], Batch()
        service = service_of(connection) if connection else None
        client = Client(
            service, secret_in(service.secret_variable) if service else None, self._timing.http_waits
        )
        try:
            async with client as http:
                context = PollContext(
                    http=http,
                    watch_id=watch.id,
                    place=json.loads(watch.checkpoint_json or "null"),
                    unfinished=self._poll.unfinished,
                    pull_requests=self._poll.pull_requests,
                    note=self._notes.add,
                )
                async for report in kind.plugin.poll(kind.parse_settings(watch.settings), context):
                    self._notes.look_at(report)
                    if isinstance(report, PollAgain):
                        self._again_in = float(report.seconds)
                    else:
                        batch.add(report)
                    if batch.is_ready:
                        ready, batch = batch, Batch()
                        await self._deliver(ready)
        finally:
            # What the source did say still holds when it fails further on.
            if batch != Batch() and not self._is_over:
                await self._deliver(batch)
        # Here it shows on the watch, where a sender that is refused would not.
        check_webhook_secret(kind.plugin, watch.webhook_secret_variable)

    async def _deliver(self, batch: Batch) -> None:
        await asyncio.wrap_future(
            asyncio.run_coroutine_threadsafe(self._on_the_server(batch), self._server_loop)
        )

    async def _on_the_server(self, batch: Batch) -> None:
        if self._is_over:
            raise Failed("The poll is over.")
        if self._held_back:
            batch.checkpoint_json = None
        intake = await self._take(batch)
        self._problems += batch.problems + intake.problems
        self._seen += intake.seen + len(batch.problems)
        self._created += len(intake.task_ids)
        self._held_back += intake.held_back


def _source_of(watch: Watch, connection: Connection | None) -> object:
    return watch.settings, connection and service_of(connection)


def summed_up(problems: Sequence[str]) -> list[str]:
    more = len(problems) - PROBLEMS_SHOWN
    return [*problems[:PROBLEMS_SHOWN], *([f"{more:,} more items were invalid."] if more > 0 else [])]
