"""Appends to transcripts under a session's lease, without the workspace's lock."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.core.ids import Micros
from wipline.domain.core.storage.database import Database
from wipline.domain.model.leases import Hold
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry, transcript
from wipline.domain.operations.leases import renew


def append(
    connection: sa.Connection,
    database: Database,
    entries: Sequence[tuple[Hold, TranscriptEntry]],
    lease: Micros,
) -> None:
    """Stores the entries whose hold is good. Renewing it first locks the lease until they are in."""
    with database.transaction(connection):
        good = renew(connection, database, {hold for hold, _ in entries}, lease)
        if rows := [entry for hold, entry in entries if hold in good]:
            database.upsert(connection, transcript, rows)
            database.notify_of_transcripts(connection, {entry.session_id for entry in rows})


def shows_receipt(connection: sa.Connection, session_id: str, turn_id: str) -> bool:
    """Whether the agent did anything that shows that it got the turn's prompt."""
    signs = sa.exists().where(
        transcript.c.session_id == session_id,
        transcript.c.turn_id == turn_id,
        transcript.c.kind.not_in([EntryKind.PROMPT, EntryKind.OTHER]),
    )
    return bool(connection.scalar(sa.select(signs)))
