"""Polls each watch when it is due, or when someone asks."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial

import structlog

from wipline.domain.commands.intake import Intake, TakeItems, require_unpaused
from wipline.domain.commands.polls import BeginPoll, EndPoll, FindWatch, Poll, RenewPoll
from wipline.domain.core.actors import WATCHER, Actor
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage.database import Database
from wipline.domain.model.watches import Watch
from wipline.domain.queries.due import due_polls
from wipline.domain.writer import Writer
from wipline.plugins.registry import Plugins
from wipline.runtime.loops import Loop, retry_forever, seconds_until, stop
from wipline.runtime.threads import PluginThreads
from wipline.runtime.timing import Timing
from wipline.runtime.watches.polling import Polling
from wipline.runtime.watches.reports import Batch

log = structlog.get_logger()


class Scheduler:
    def __init__(self, database: Database, writer: Writer, plugins: Plugins, timing: Timing) -> None:
        self._database = database
        self._writer = writer
        self._plugins = plugins
        self._timing = timing
        self._lease = int(timing.lease * SECOND)
        self._polls: dict[str, asyncio.Task[bool]] = {}
        self._threads = PluginThreads()
        self.loop = Loop(self._poll_due)

    def on_notice(self, notice: Notice) -> None:
        if Topic.WATCHES in notice.topics:
            self.loop.wake()

    async def poll_now(self, actor: Actor, watch_id: str) -> Watch:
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
        due, later = await self._database.read(due_polls, now)
        for watch_id in due:
            if watch_id not in self._polls:
                self._start(watch_id, only_if_due=True)
        return seconds_until(later)

    def _start(self, watch_id: str, *, only_if_due: bool) -> asyncio.Task[bool]:
        self._polls[watch_id] = asyncio.create_task(self._poll(BeginPoll(watch_id, only_if_due, self._lease)))
        return self._polls[watch_id]

    async def _poll(self, begin: BeginPoll) -> bool:
        """Answers False if the watch turned out not to be due."""
        try:
            with suppress(Refusal):
                poll = await retry_forever(partial(self._writer.run, WATCHER, begin))
                if poll is None:
                    return False
                renewing = asyncio.create_task(self._keep_renewing(poll.watch))
                try:
                    end = await self._read_source(poll)
                finally:
                    await stop(renewing)
                await retry_forever(partial(self._writer.run, WATCHER, end))
            return True
        finally:
            del self._polls[begin.id]
            self.loop.wake()

    async def _keep_renewing(self, watch: Watch) -> None:
        renewal = RenewPoll(watch.id, watch.poll_number, self._lease)
        while True:
            await asyncio.sleep(self._timing.lease / 3)
            await retry_forever(partial(self._writer.run, WATCHER, renewal))

    async def _read_source(self, poll: Poll) -> EndPoll:
        watch = poll.watch

        def take(batch: Batch) -> Awaitable[Intake]:
            command = TakeItems(watch.id, watch.poll_number, batch.items, batch.checkpoint_json, batch.news)
            return self._writer.run(WATCHER, command)

        end = await Polling(poll, take, self._plugins, self._timing).run(self._threads)
        if end.error and end.error != watch.last_error:
            log.warning("A poll failed", watch=watch.id, kind=watch.kind, reason=end.error)
        return end
