"""Follows transcripts as they grow."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial
from weakref import WeakValueDictionary

from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.storage.database import Database
from wipline.domain.model.transcripts import TranscriptEntry
from wipline.domain.queries.transcripts import TranscriptPage, page_of_entries
from wipline.runtime.loops import retry_forever

PAGE = 500
SMALLEST_PAGE = 16


class TranscriptFeeds:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._grown: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def on_notice(self, notice: Notice) -> None:
        # A follower whose token was revoked has to find that out too.
        for session_id in (
            list(self._grown) if Topic.TOKENS in notice.topics else [notice.transcript_of or ""]
        ):
            if grown := self._grown.pop(session_id, None):
                grown.set()

    async def follow(self, session_id: str, after_id: str) -> AsyncGenerator[list[TranscriptEntry], None]:
        limit = SMALLEST_PAGE
        while True:
            grown = self._grown.setdefault(session_id, asyncio.Event())
            wanted = TranscriptPage(session_id, after_id, limit)
            page, has_more = await retry_forever(partial(self._database.read, page_of_entries, wanted))
            after_id = page[-1].id if page else after_id
            # Large entries are read a few at a time, since those that do not fit are read again.
            limit = min(max(2 * len(page), SMALLEST_PAGE), PAGE)
            yield page
            if not has_more:
                await grown.wait()
