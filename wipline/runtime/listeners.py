"""Delivers to each listener the events that it has not had, in order, on one server at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from wipline import plugins
from wipline.domain.commands.deliveries import BeginDelivery, EndDelivery, SaveCursor
from wipline.domain.core.events import Event, Notice, Topic
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.listeners import Listener
from wipline.domain.queries.due import listener_statuses
from wipline.domain.queries.log import events_after
from wipline.plugins.http import Client
from wipline.runtime.context import RunnerContext
from wipline.runtime.loops import Loop, retry_forever, seconds_until, stop
from wipline.runtime.secrets import masked, secret_in
from wipline.runtime.threads import PluginThreads, message_for, retry_after

log = structlog.get_logger()

PAGE = 200
REST_SECONDS = 0.05
LONGEST_BACK_OFF = 60 * 60

Describe = Callable[[Sequence[Event]], Awaitable[list[dict[str, Any]]]]
"""A function that renders events as the API shows them."""


class ListenerRunner:
    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._threads = PluginThreads()
        self._deliveries: dict[str, asyncio.Task[None]] = {}
        self._awaited: set[str] | None = None
        """The workspaces whose next event someone waits for. None while that is being read."""
        self.describe: Describe
        self.loop = Loop(self._begin_due)

    def on_notice(self, notice: Notice) -> None:
        is_awaited = self._awaited is None or notice.workspace_id in self._awaited
        if Topic.LISTENERS in notice.topics or (is_awaited and not notice.transcript_of):
            self.loop.wake()

    async def close(self) -> None:
        await stop(*self._deliveries.values())

    async def _begin_due(self) -> float:
        self._awaited = None
        free = await self._context.database.read(listener_statuses)
        idle = [each for each in free if each.id not in self._deliveries]
        self._awaited, now = {each.workspace_id for each in idle if not each.is_behind}, wall_clock()
        for each in idle:
            if each.is_behind and each.due_at <= now:
                self._deliveries[each.id] = asyncio.create_task(self._deliver(each.id))
        # Events that come close together are then given in one delivery.
        await asyncio.sleep(REST_SECONDS)
        return seconds_until(
            min((each.due_at for each in idle if each.is_behind and each.due_at > now), default=None)
        )

    async def _deliver(self, listener_id: str) -> None:
        context = self._context
        try:
            with suppress(Refusal):
                if begun := await context.report(BeginDelivery(listener_id, context.leases.length)):
                    await _Delivery(context, *begun).run(self._threads, self.describe)
        finally:
            del self._deliveries[listener_id]
            self.loop.wake()


class _Delivery:
    """Gives one page of events to one listener."""

    def __init__(self, context: RunnerContext, listener: Listener, lease: LeaseKey) -> None:
        self._context = context
        self._listener = listener
        self._lease = lease
        self._delivered_up_to = listener.delivered_up_to
        self._is_over = False

    async def run(self, threads: PluginThreads, describe: Describe) -> None:
        # A listener that is changed, paused or deleted loses its lease, so the rest of the page stays here.
        context, work = self._context, asyncio.create_task(self._deliver_page(threads, describe))
        with context.leases.keep(self._lease):
            try:
                while not (await asyncio.wait([work], timeout=context.timing.lease / 3))[0]:
                    await context.report(SaveCursor(*self._lease, self._delivered_up_to))
            finally:
                self._is_over = True
                await stop(work)
            await context.report(self._ended_by(work.result()))

    async def _deliver_page(self, threads: PluginThreads, describe: Describe) -> BaseException | None:
        context, listener = self._context, self._listener
        page = await context.read(events_after, listener.workspace_id, listener.delivered_up_to, PAGE)
        if not page or page[-1].number != listener.delivered_up_to + len(page):
            return plugins.Failed("The log no longer goes back to this listener's cursor. Give it another.")
        wanted = [event for event in page if listener.wants(event.change.kind)]
        if (kind := context.plugins.listeners.get(listener.kind)) and kind.plugin.alerts_only:
            # The page ends at the first, so that a restart does not repeat what a person has been told.
            wanted = [event for event in wanted if event.change.alert][:1]
            page = wanted or page
        if wanted:
            give = partial(self._give, wanted, await retry_forever(partial(describe, wanted)))
            if error := await threads.run(listener.id, "delivery", context.timing.poll, give):
                return error
            if self._delivered_up_to < wanted[-1].number:
                return None
        self._delivered_up_to = page[-1].number
        return None

    async def _give(self, events: Sequence[Event], described: Sequence[dict[str, Any]]) -> None:
        listener = self._listener
        kind = self._context.plugins.listeners.get(listener.kind)
        if kind is None:
            raise plugins.Failed(
                f"No plugin on this server provides {listener.kind}. Install it and restart."
            )
        settings = kind.parse_settings(listener.settings)
        # The rest is left to the next delivery, so that a slow receiver is not cut off in an answer.
        last_start = time.monotonic() + self._context.timing.poll / 2
        async with Client(None, None) as http:
            plugin_context = plugins.ListenerContext(
                http=http, secret=secret_in(listener.secret_variable), board_url=self._context.url
            )
            for event, data in zip(events, described, strict=True):
                if self._is_over or time.monotonic() > last_start:
                    return
                event_id = f"evt_{event.workspace_id}_{event.number}"
                given = plugins.Event(id=event_id, workspace_id=event.workspace_id, data=data)
                await kind.plugin.hear(settings, given, plugin_context)
                self._delivered_up_to = event.number

    def _ended_by(self, error: BaseException | None) -> EndDelivery:
        listener = self._listener
        if error is None:
            return EndDelivery(*self._lease, self._delivered_up_to)
        failures = 1 + (listener.failures if self._delivered_up_to == listener.delivered_up_to else 0)
        back_off = self._context.timing.listener_back_off * 2 ** min(failures - 1, 30)
        wait = min(max(back_off, retry_after(error)), LONGEST_BACK_OFF)
        reason = masked(message_for(error), listener.secret_variable)
        if reason != listener.last_error:
            log.warning("A listener failed", listener=listener.id, kind=listener.kind, reason=reason)
        return EndDelivery(*self._lease, self._delivered_up_to, reason, failures, int(wait * SECOND))
