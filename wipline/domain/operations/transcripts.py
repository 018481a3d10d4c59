"""Appends to transcripts under a session's lease, without the workspace's lock."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.core.ids import Micros
from wipline.domain.core.storage.database import Database
from wipline.domain.model.leases import LeaseKey
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry, transcript
from wipline.domain.operations.leases import renew


def append(
    connection: sa.Connection,
    database: Database,
    entries: Sequence[tuple[LeaseKey, TranscriptEntry]],
    lease_length: Micros,
) -> None:
    """Stores the entries whose lease has not ended. Renewing it first locks it until they are in."""
    with database.transaction(connection):
        good = renew(connection, database, {lease for lease, _ in entries}, lease_length)
        if rows := [entry for lease, entry in entries if lease in good]:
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
