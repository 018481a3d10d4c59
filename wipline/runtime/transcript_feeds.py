"""Follows transcripts as they grow."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial
from weakref import WeakValueDictionary

from wipline.domain.core.events import Notice, Topic
from wipline.domain.core.storage.database import Database
from wipline.domain.model.transcripts import TranscriptEntry
from wipline.domain.queries.transcripts import TranscriptPage, transcript_pages
from wipline.runtime.loops import retry_forever

PAGE = 500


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
        while True:
            grown = self._grown.setdefault(session_id, asyncio.Event())
            pages = [TranscriptPage(session_id, after_id, PAGE)]
            (page,) = await retry_forever(partial(self._database.read, transcript_pages, pages))
            after_id = page[-1].id if page else after_id
            yield page
            if len(page) < PAGE:
                await grown.wait()
