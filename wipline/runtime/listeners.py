"""Gives each listener the events that it has not heard, in order, on one server at a time."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from wipline import plugins
from wipline.domain.commands.deliveries import BeginDelivery, EndDelivery, KeepDelivery
from wipline.domain.core.events import Event, Notice, Topic
from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.refusals import Refusal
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
"""Says how the API shows events."""


class ListenerRunner:
    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._threads = PluginThreads()
        self._deliveries: dict[str, asyncio.Task[None]] = {}
        self._fences: dict[str, int] = {}
        """Of the hearings that have claimed their listener."""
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
        # Taken first, so that a claim made during the read does not look overtaken.
        self._awaited, claims = None, set(self._fences.items())
        unpaused = await self._context.database.read(listener_statuses)
        for listener_id, _ in claims - {(each.id, each.fence) for each in unpaused}:
            # It was changed, paused or deleted, so the rest of its page must not go out.
            if self._fences.pop(listener_id, None) is not None:
                self._deliveries[listener_id].cancel()
        idle = [each for each in unpaused if each.id not in self._deliveries]
        self._awaited, now = {each.workspace_id for each in idle if not each.is_behind}, wall_clock()
        for each in idle:
            if each.is_behind and each.due_at <= now:
                self._deliveries[each.id] = asyncio.create_task(self._run_to_end(each.id))
        # Events that come close together are then given in one hearing.
        await asyncio.sleep(REST_SECONDS)
        return seconds_until(
            min((each.due_at for each in idle if each.is_behind and each.due_at > now), default=None)
        )

    async def _run_to_end(self, listener_id: str) -> None:
        try:
            with suppress(Refusal):
                if listener := await self._context.report(BeginDelivery(listener_id, self._context.lease)):
                    self._fences[listener_id] = listener.fence
                    await _Delivery(self._context, listener).run(self._threads, self.describe)
        finally:
            del self._deliveries[listener_id]
            self._fences.pop(listener_id, None)
            self.loop.wake()


class _Delivery:
    """One page of events, for one listener."""

    def __init__(self, context: RunnerContext, listener: Listener) -> None:
        self._context = context
        self._listener = listener
        self._delivered_up_to = listener.delivered_up_to
        self._is_over = False

    async def run(self, threads: PluginThreads, describe: Describe) -> None:
        context, listener = self._context, self._listener
        work = asyncio.create_task(self._deliver_page(threads, describe))
        try:
            while not (await asyncio.wait([work], timeout=context.timing.lease / 3))[0]:
                if not await context.report(
                    KeepDelivery(listener.id, listener.fence, self._delivered_up_to, context.lease)
                ):
                    return
        finally:
            self._is_over = True
            await stop(work)
        await context.report(self._ended_by(work.result()))

    async def _deliver_page(self, threads: PluginThreads, describe: Describe) -> BaseException | None:
        context, listener = self._context, self._listener
        page = await retry_forever(
            partial(
                context.database.read, events_after, listener.workspace_id, listener.delivered_up_to, PAGE
            )
        )
        if not page or page[-1].number != listener.delivered_up_to + len(page):
            return plugins.Failed("The log no longer goes back to this listener's cursor. Give it another.")
        if wanted := [event for event in page if listener.wants(event.change.kind)]:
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
        # The rest is left to the next hearing, so that a slow receiver is not cut off in an answer.
        last_start = time.monotonic() + self._context.timing.poll / 2
        async with Client(None, None) as http:
            plugin_context = plugins.ListenerContext(http=http, secret=secret_in(listener.secret_variable))
            for event, data in zip(events, described, strict=True):
                if self._is_over or time.monotonic() > last_start:
                    return
                event_id = f"evt_{event.workspace_id}_{event.number}"
                heard = plugins.Event(id=event_id, workspace_id=event.workspace_id, data=data)
                await kind.plugin.hear(settings, heard, plugin_context)
                self._delivered_up_to = event.number

    def _ended_by(self, error: BaseException | None) -> EndDelivery:
        listener = self._listener
        if error is None:
            return EndDelivery(listener.id, listener.fence, self._delivered_up_to, None, 0, 0)
        failures = 1 + (listener.failures if self._delivered_up_to == listener.delivered_up_to else 0)
        back_off = self._context.timing.listener_back_off * 2 ** min(failures - 1, 30)
        wait = min(max(back_off, retry_after(error)), LONGEST_BACK_OFF)
        reason = masked(message_for(error), listener.secret_variable)
        if reason != listener.last_error:
            log.warning("A listener failed", listener=listener.id, kind=listener.kind, reason=reason)
        return EndDelivery(
            listener.id, listener.fence, self._delivered_up_to, reason, failures, int(wait * SECOND)
        )
