"""Adds new tasks to the text index in the background, and purges it of deleted ones."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from time import monotonic

from wipline.domain.commands.indexing import IndexTasks
from wipline.domain.core.actors import SERVER
from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.refusals import Refusal
from wipline.domain.core.storage import text_index
from wipline.domain.queries.text_search import workspaces_to_index
from wipline.runtime.context import RunnerContext
from wipline.runtime.loops import Loop, best_effort

SHARE_WHILE_BUSY = 0.03
"""The share of the time that it takes while others are changing the board. Otherwise it takes half."""

_Part = Callable[[], Awaitable[bool]]
"""Does a part of some work, and tells whether there may be more."""


class Indexer:
    """Keeps searches quick. Their answers never depend on how far it has got."""

    def __init__(self, context: RunnerContext) -> None:
        self._context = context
        self._changed_ids: set[str | None] = {None}
        """The workspaces that may have new tasks. None stands for all."""
        # The last server may have been killed in the middle of a purge.
        self._purges_asked, self._purges_done = 1, 0
        self._commits = 0
        self.loop = Loop(self._catch_up)

    def on_notice(self, notice: Notice) -> None:
        if notice.transcript_of is None:
            self._commits += 1
            self._purges_asked += Topic.PURGES in notice.topics
            self._changed_ids.add(notice.workspace_id)
            self.loop.wake()

    async def close(self) -> None:
        """Makes a purge that is due, so that a stopped server's file has no deleted text."""
        await best_effort(self._purge(lambda part: part()))

    async def _catch_up(self) -> None:
        await asyncio.sleep(self._context.timing.index_delay)
        await self._purge(self._paced)
        changed, self._changed_ids = self._changed_ids, set()
        try:
            named = None if None in changed else list(filter(None, changed))
            for workspace_id in await self._context.database.read(workspaces_to_index, named):
                await self._index(workspace_id)
        except Exception:
            self._changed_ids |= changed
            raise

    async def _index(self, workspace_id: str) -> None:
        # It is refused if the workspace has been deleted.
        with suppress(Refusal):
            while await self._paced(partial(self._context.writer.run, SERVER, IndexTasks(workspace_id))):
                # Filling a new index can take minutes.
                await self._purge(self._paced)

    async def _purge(self, run: Callable[[_Part], Awaitable[bool]]) -> None:
        asked, is_first = self._purges_asked, True
        if asked > self._purges_done:
            while await run(partial(self._context.database.write, text_index.purge, is_first=is_first)):
                is_first = False
            self._purges_done = asked

    async def _paced(self, part: _Part) -> bool:
        """Runs a part, and then rests."""
        began, commits = monotonic(), self._commits
        has_more = await part()
        await asyncio.sleep(took := monotonic() - began)
        # One of the commits may be its own.
        if self._commits > commits + 1:
            await asyncio.sleep(took / SHARE_WHILE_BUSY)
        return has_more
