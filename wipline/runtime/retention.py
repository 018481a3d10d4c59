"""Deletes what has been kept for as long as the owner asked."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic

import structlog

from wipline.domain.core.ids import DAY, Micros, wall_clock
from wipline.domain.core.storage.database import Database
from wipline.domain.operations import retention

log = structlog.get_logger()

SECONDS_BETWEEN_PASSES = 60 * 60


@dataclass(frozen=True, kw_only=True)
class Retention:
    """For how many days events and transcripts are kept. None keeps them for good."""

    event_days: int | None = None
    transcript_days: int | None = None

    async def apply(self, database: Database) -> float:
        """Deletes what has expired, and answers with the seconds until it should run again."""
        now, events, entries = wall_clock(), 0, 0
        if self.event_days:
            events = await _expire_events(database, now - self.event_days * DAY)
        if self.transcript_days:
            entries = await _expire_transcripts(database, now - self.transcript_days * DAY)
        if events or entries:
            log.info("Deleted what had expired", events=events, transcript_entries=entries)
        return SECONDS_BETWEEN_PASSES


async def _expire_events(database: Database, before: Micros) -> int:
    deleted = 0
    for workspace_id in await database.read(retention.workspaces_with_old_events, before):
        deleted += await _in_batches(
            partial(database.write, retention.delete_old_events, workspace_id, before)
        )
    return deleted


async def _expire_transcripts(database: Database, before: Micros) -> int:
    deleted = 0
    after_id: str | None = ""
    while after_id is not None:
        session_ids, after_id = await database.read(retention.sessions_with_old_transcripts, after_id, before)
        for each in session_ids:
            deleted += await _in_batches(
                partial(database.write, retention.delete_old_entries, database, each, before)
            )
    return deleted


async def _in_batches(delete: Callable[[], Awaitable[int]]) -> int:
    deleted = 0
    while True:
        began = monotonic()
        deleted += (count := await delete())
        # On SQLite, commands wait for the same connection. They get at least half of its time.
        await asyncio.sleep(monotonic() - began)
        if count < retention.ROWS_PER_BATCH:
            return deleted
