"""Stores what all of this server's agents say, in batches."""

import asyncio
from collections.abc import Callable
from itertools import count

from wipline.domain.core import limits
from wipline.domain.core.events import Notice
from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.storage.database import Database
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.sessions import Session
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry, entry_id
from wipline.domain.operations import transcripts
from wipline.runtime.loops import Loop

ENTRIES_PER_STATEMENT = 1_000
REST_SECONDS = 0.05

Note = Callable[[str, EntryKind, str, str | None], None]
"""Adds an entry: its turn's id, its kind, its text, and the protocol's own message as JSON."""


class Transcripts:
    def __init__(self, database: Database, lease_length: Micros, announce: Callable[[Notice], None]) -> None:
        self._announce = announce
        self._database = database
        self._lease_length = lease_length
        self._unstored: list[tuple[LeaseKey, TranscriptEntry]] = []
        self._storing = asyncio.Lock()
        self.loop = Loop(self._flush_and_rest)

    def of(self, session: Session) -> Note:
        """Returns the function that adds an entry to this session's transcript, under its present lease."""
        lease, numbers = (session.id, session.fence), count()

        def note(turn_id: str, kind: EntryKind, text: str, update_json: str | None) -> None:
            entry = TranscriptEntry(
                id=entry_id(lease, next(numbers)),
                workspace_id=session.workspace_id,
                session_id=session.id,
                turn_id=turn_id,
                kind=kind,
                text=limits.cut(text, len(text)),
                update_json=update_json and limits.cut(update_json, len(update_json)),
                occurred_at=wall_clock(),
            )
            self._unstored.append((lease, entry))
            self.loop.wake()

        return note

    async def _flush_and_rest(self) -> None:
        await self.flush()
        # Otherwise many streams keep a core busy with commits of a few words each.
        await asyncio.sleep(REST_SECONDS)

    async def flush(self) -> None:
        """Stores all that was noted before the call."""
        async with self._storing:
            left = len(self._unstored)
            while batch := self._unstored[: min(left, ENTRIES_PER_STATEMENT)]:
                await self._database.write(transcripts.append, self._database, batch, self._lease_length)
                del self._unstored[: len(batch)]
                left -= len(batch)
                for workspace_id, session_id in {
                    (entry.workspace_id, entry.session_id) for _, entry in batch
                }:
                    self._announce(Notice(workspace_id, frozenset(), transcript_of=session_id))
