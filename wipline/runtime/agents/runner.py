"""Takes the sessions that have a turn due, and gives each a driver."""

import asyncio
from contextlib import suppress
from functools import partial

from wipline.domain.commands.turn_ends import ReleaseSession
from wipline.domain.commands.turn_starts import TakeSession
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.ids import wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.sessions import Session
from wipline.domain.queries.due import due_turns
from wipline.runtime.agents.driver import SessionDriver
from wipline.runtime.agents.orphans import end_orphans
from wipline.runtime.agents.transcripts import Transcripts
from wipline.runtime.context import RunnerContext
from wipline.runtime.loops import (
    LONGEST_WAIT_SECONDS,
    BackgroundTasks,
    Loop,
    cancel_once,
    retry_forever,
    seconds_until,
)

STARTING_AT_ONCE = 8
"""How many agents start at once. Starting is the costly part, and hundreds can be due together."""

WITH_SLOW_WORKPLACES = 64
"""The same, counting those in a long clone or set-up script, which let the next one start."""


class AgentRunner:
    def __init__(self, context: RunnerContext, transcripts: Transcripts) -> None:
        self._context = context
        self._transcripts = transcripts
        self._held: dict[LeaseKey, tuple[SessionDriver, asyncio.Task[None]]] = {}
        self._starting: set[LeaseKey] = set()
        self._tasks = BackgroundTasks()
        self._is_draining = False
        self._claiming = Loop(self._take_due)
        self._rereading = Loop(self._reread_sessions)
        self._sweeping = Loop(self._sweep)
        self.loops = (self._claiming, self._rereading, self._sweeping, transcripts.loop)
        context.leases.on_expiry = self._sweeping.wake

    def on_notice(self, notice: Notice) -> None:
        if Topic.TURNS in notice.topics:
            self._claiming.wake()
        if Topic.SESSIONS in notice.topics:
            self._rereading.wake()

    @property
    def sessions_held(self) -> int:
        return len(self._held)

    @property
    def turns_running(self) -> int:
        return sum(driver.is_in_turn for driver, _ in self._held.values())

    def begin_draining(self) -> None:
        """Sends no more prompts, and releases each session as soon as it has no turn running."""
        self._is_draining = True
        for driver, work in self._held.values():
            driver.take_no_more_turns() if driver.is_in_turn else cancel_once(work)

    async def drained(self) -> None:
        await self._tasks.finished()

    async def close(self) -> None:
        """Releases the sessions whose turns still run. The loops must outlast it, to keep the leases."""
        if works := [work for _, work in self._held.values()]:
            for work in works:
                cancel_once(work)
            await asyncio.wait(works)
        await self._tasks.close()

    async def _take_due(self) -> float | None:
        context, now = self._context, wall_clock()
        slow = sum(self._held[lease][0].has_a_slow_workplace for lease in self._starting)
        room = max(0, min(STARTING_AT_ONCE + slow, WITH_SLOW_WORKPLACES) - len(self._starting))
        due, later = await context.database.read(due_turns, context.host_id, now, room)
        if self._is_draining:
            return None
        takes = (self._take(TakeSession(turn_id, now, context.leases.length)) for turn_id in due)
        await asyncio.gather(*map(self._tasks.start, takes))
        if due:
            return 0
        return seconds_until(later) if room else min(seconds_until(later), context.timing.slow_workplace)

    async def _take(self, command: TakeSession) -> None:
        with suppress(Refusal):
            if taken := await self._context.writer.run(SERVER, command):
                session, token = taken
                lease = (session.id, session.fence)
                if self._is_draining:
                    await self._release(lease)
                    return
                driver = SessionDriver(
                    self._context, self._transcripts, session, token, partial(self._on_started, lease)
                )
                work = self._tasks.start(self._drive(lease, driver))
                work.add_done_callback(lambda _: self._on_done(lease))
                self._held[lease] = (driver, work)
                self._starting.add(lease)

    async def _drive(self, lease: LeaseKey, driver: SessionDriver) -> None:
        with self._context.leases.keep(lease):
            await driver.run()

    def _on_done(self, lease: LeaseKey) -> None:
        _, work = self._held.pop(lease)
        self._on_started(lease)
        if self._is_draining and work.cancelled():
            self._tasks.start(self._release(lease))

    async def _release(self, lease: LeaseKey) -> None:
        await retry_forever(self._transcripts.flush)
        with suppress(Refusal):
            await self._context.report(ReleaseSession(*lease))

    def _on_started(self, lease: LeaseKey) -> None:
        if lease in self._starting:
            self._starting.remove(lease)
            self._claiming.wake()

    async def _reread_sessions(self) -> None:
        if held := dict(self._held):
            rows = await self._context.database.read(fetch_where, Session, "id", [lease[0] for lease in held])
            still_ours = {(session.id, session.fence): session for session in rows if session.token_id}
            for lease, (driver, work) in held.items():
                driver.on_session_change(still_ours[lease]) if lease in still_ours else cancel_once(work)

    async def _sweep(self) -> float:
        await end_orphans(self._context)
        return LONGEST_WAIT_SECONDS
