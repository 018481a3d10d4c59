"""Follows each workspace's log once, for all of this server's subscribers to it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Sequence
from functools import partial

from wipline.domain.core.events import Event, EventKind, Notice
from wipline.domain.core.ids import NO_WORKSPACE
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.storage.database import Database
from wipline.domain.model.erasure import erased
from wipline.domain.queries.log import events_after, page_of_events
from wipline.runtime.loops import Loop, retry_forever

PAGE = 256
RECENT = 2_048
FOLLOWERS_PER_MILLISECOND = 40
"""About how many followers can be written to in a millisecond."""


class Feeds:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._feeds: dict[str, _Feed] = {}
        self.erasures = 0
        """Goes up whenever a task has been deleted, or may have been with no feed to see it."""

    def on_notice(self, notice: Notice) -> None:
        if notice.transcript_of:
            return
        # The follower that has signed out can be in any workspace.
        if notice.workspace_id is None or notice.workspace_id == NO_WORKSPACE:
            for feed in self._feeds.values():
                feed.on_notice(())
        elif notice.workspace_id in self._feeds:
            self._feeds[notice.workspace_id].on_notice(notice.events)

    async def follow(
        self, workspace_id: str, after: int, last_event: int
    ) -> AsyncGenerator[Sequence[Event], None]:
        """Yields every event after a number, in pages. An empty page says that something else has changed.

        Nothing is pushed: a follower that stops reading holds only its cursor and one page.
        """
        if workspace_id not in self._feeds:
            self._feeds[workspace_id] = _Feed(self._database, workspace_id, last_event, self._count_erasure)
            self._count_erasure()
        feed = self._feeds[workspace_id]
        feed.followers += 1
        try:
            while True:
                changed = feed.changed
                page = await feed.page_after(after)
                after += len(page)
                is_behind = after < feed.last
                yield page
                if is_behind:
                    # A long replay from memory would otherwise keep the event loop to itself.
                    await asyncio.sleep(0)
                else:
                    await changed.wait()
        finally:
            feed.followers -= 1
            if not feed.followers:
                feed.close()
                del self._feeds[workspace_id]

    def _count_erasure(self) -> None:
        self.erasures += 1


class _Feed:
    def __init__(
        self, database: Database, workspace_id: str, last_event: int, on_erasure: Callable[[], None]
    ) -> None:
        self.followers = 0
        self.changed = asyncio.Event()
        self._database = database
        self._workspace_id = workspace_id
        self._on_erasure = on_erasure
        self.last = last_event
        self._recent: list[Event] = []
        self._last_woken_for = last_event
        self._rest: asyncio.Task[None] | None = None
        self._owes_a_wake_up = False
        self._catching_up = Loop(self._catch_up)
        self._reader = asyncio.create_task(self._catching_up.run())

    def close(self) -> None:
        for task in filter(None, (self._reader, self._rest)):
            task.cancel()

    def on_notice(self, events: Sequence[Event]) -> None:
        # A large commit is read in pages, so that followers keep pace and none falls out of what is recent.
        if 0 < len(events) <= RECENT // 2 and events[0].number == self.last + 1:
            self._extend(events)
        else:
            self._catching_up.wake()
            self._wake_followers()

    async def page_after(self, number: int) -> Sequence[Event]:
        start = len(self._recent) - (self.last - number)
        if start >= 0:
            return self._recent[start : start + PAGE]
        page = await retry_forever(
            partial(self._database.read, page_of_events, self._workspace_id, number, PAGE)
        )
        if not page or page[-1].number != number + len(page):
            message = "The log no longer goes back to that cursor. Query again, and use Workspace.cursor."
            raise Refusal(Code.CURSOR_EXPIRED, message, "after")
        return page

    async def _catch_up(self) -> None:
        page = await self._database.read(events_after, self._workspace_id, self.last, PAGE)
        if unseen := [event for event in page if event.number > self.last]:
            self._extend(unseen)
        if len(page) == PAGE:
            self._catching_up.wake()

    def _extend(self, events: Sequence[Event]) -> None:
        if events[0].number != self.last + 1:
            self._recent.clear()
            self._on_erasure()
        self._recent += events
        del self._recent[:-RECENT]
        if deleted := {event.task_id for event in events if event.change.kind is EventKind.TASK_DELETED}:
            self._recent = [erased(event) if event.task_id in deleted else event for event in self._recent]
            self._on_erasure()
        self.last = events[-1].number
        self._wake_followers()

    def _wake_followers(self) -> None:
        """Wakes the followers. Many are then left until a page has gathered, or commits have had time."""
        self._owes_a_wake_up = self._rest is not None and self.last - self._last_woken_for < PAGE
        if self._owes_a_wake_up:
            return
        self._last_woken_for = self.last
        self.changed.set()
        self.changed = asyncio.Event()
        if self._rest is None and (milliseconds := self.followers // FOLLOWERS_PER_MILLISECOND):
            self._rest = asyncio.create_task(self._rest_for(milliseconds / 1000))

    async def _rest_for(self, seconds: float) -> None:
        # The followers run first, and the loop reads its clock anew, or their writes would use the rest up.
        await asyncio.sleep(0)
        await asyncio.sleep(seconds)
        self._rest = None
        if self._owes_a_wake_up:
            self._wake_followers()
