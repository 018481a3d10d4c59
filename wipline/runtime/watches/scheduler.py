"""Polls each watch when it is due, or when someone asks."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress

import structlog

from wipline.domain.commands.intake import Intake, TakeItems, require_unpaused
from wipline.domain.commands.polls import BeginPoll, EndPoll, FindWatch, Poll
from wipline.domain.core.actors import WATCHER, Actor
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.rows import fetch_by_id
from wipline.domain.model.watches import Connection, Watch
from wipline.domain.queries.due import due_polls
from wipline.runtime.context import RunnerContext
from wipline.runtime.loops import Loop, seconds_until, stop
from wipline.runtime.threads import PluginThreads
from wipline.runtime.watches.polling import Polling
from wipline.runtime.watches.reports import Batch

log = structlog.get_logger()


class Scheduler:
    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._writer = context.writer
        self._polls: dict[str, asyncio.Task[bool]] = {}
        self._reading: dict[str, Polling] = {}
        self._threads = PluginThreads()
        self.loop = Loop(self._poll_due)

    def on_notice(self, notice: Notice) -> None:
        if Topic.WATCHES in notice.topics:
            self.loop.wake()

    async def poll_now(self, actor: Actor, watch_id: str) -> Watch:
        """Polls the watch whether or not it is due, and answers with it afterwards."""
        require_unpaused(await self._writer.run(actor, FindWatch(watch_id)))
        # A poll that is under way may have read the source before the caller's change to it.
        if watch_id in self._polls:
            await asyncio.wait([self._polls[watch_id]])
        while not await asyncio.shield(self._polls.get(watch_id) or self._start(watch_id, only_if_due=False)):
            pass
        return await self._writer.run(actor, FindWatch(watch_id))

    async def close(self) -> None:
        await stop(*self._polls.values())

    async def _poll_due(self) -> float:
        now = wall_clock()
        due, later = await self._context.database.read(due_polls, now)
        for watch_id in due:
            if watch_id not in self._polls:
                self._start(watch_id, only_if_due=True)
        await self._abandon_unwanted()
        return seconds_until(later)

    async def _abandon_unwanted(self) -> None:
        """Stops each poll whose watch has another source now, so that the next need not wait for it."""
        if reading := dict(self._reading):
            read = self._context.database.read
            watches = await read(fetch_by_id, Watch, list(reading))
            connections = await read(
                fetch_by_id, Connection, [(w and w.connection_id) or "" for w in watches]
            )
            for polling, watch, connection in zip(reading.values(), watches, connections, strict=True):
                polling.abandon_unless_it_reads(watch, connection)

    def _start(self, watch_id: str, *, only_if_due: bool) -> asyncio.Task[bool]:
        begin = BeginPoll(watch_id, only_if_due, self._context.leases.length)
        self._polls[watch_id] = asyncio.create_task(self._poll(begin))
        return self._polls[watch_id]

    async def _poll(self, begin: BeginPoll) -> bool:
        """Runs one poll. Answers False if the watch turned out not to be due, or has changed."""
        try:
            with suppress(Refusal):
                poll = await self._context.report(begin, WATCHER)
                if poll is None:
                    return False
                # A poll that is overtaken goes on, since the new items that it finds still count.
                with self._context.leases.keep((begin.id, poll.fence), cancel_on_loss=False):
                    if (end := await self._read_source(poll)) is None:
                        return False
                    await self._context.report(end, WATCHER)
            return True
        finally:
            del self._polls[begin.id]
            self.loop.wake()

    async def _read_source(self, poll: Poll) -> EndPoll | None:
        watch = poll.watch

        def take(batch: Batch) -> Awaitable[Intake]:
            command = TakeItems(watch.id, poll.fence, batch.items, batch.checkpoint_json, batch.news)
            # Our own outage is no failure of the source, and must not put the next poll off.
            return self._context.report(command, WATCHER)

        polling = self._reading[watch.id] = Polling(poll, take, self._context)
        try:
            end = await polling.run(self._threads)
        finally:
            del self._reading[watch.id]
        if polling.is_abandoned:
            return None
        if end.error and end.error != watch.last_error:
            log.warning("A poll failed", watch=watch.id, kind=watch.kind, reason=end.error)
        return end
