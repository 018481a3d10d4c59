"""Deletes old events and transcripts, a batch at a time and outside every workspace's lock.

The writer caches neither, and only ever adds to their ends. Rows that another transaction holds are
skipped, so several servers can do this at once, and none can deadlock with a command.
"""

import sqlalchemy as sa

from wipline.domain.core.events import events, heads
from wipline.domain.core.ids import Micros
from wipline.domain.core.storage.database import Database
from wipline.domain.model.listeners import listeners
from wipline.domain.model.sessions import SessionState, sessions
from wipline.domain.model.tasks import tasks
from wipline.domain.model.transcripts import EntryKind, transcript

ROWS_PER_BATCH = 500

EXPIRED = "The transcript up to here has expired, and was deleted."


def workspaces_with_old_events(connection: sa.Connection, before: Micros) -> list[str]:
    its_events = sa.select(events.c.occurred_at).where(events.c.workspace_id == heads.c.id)
    oldest = its_events.where(events.c.number < heads.c.last_event).order_by(events.c.number).limit(1)
    return list(connection.scalars(sa.select(heads.c.id).where(oldest.scalar_subquery() < before)))


def delete_old_events(connection: sa.Connection, workspace_id: str, before: Micros) -> int:
    """Deletes a batch from the beginning of the log, and answers how many events went."""
    log = events.c.workspace_id == workspace_id
    # The last event stays, so that a follower that missed a notice finds a gap and not an empty log.
    ends = sa.union_all(
        sa.select(heads.c.last_event - 1).where(heads.c.id == workspace_id),
        sa.select(listeners.c.delivered_up_to).where(listeners.c.workspace_id == workspace_id),
    )
    first = connection.scalar(sa.select(sa.func.min(events.c.number)).where(log)) or 0
    last = min(first + ROWS_PER_BATCH - 1, *connection.scalars(ends))
    old = sa.select(events.c.number).where(
        log, events.c.number.between(first, last), events.c.occurred_at < before
    )
    free = old.with_for_update(skip_locked=True).correlate(None)
    batch = events.delete().where(log, events.c.number.between(first, last), events.c.number.in_(free))
    return connection.execute(batch).rowcount


def sessions_with_old_transcripts(
    connection: sa.Connection, after_id: str, before: Micros
) -> tuple[list[str], str | None]:
    """Returns those of the next page of sessions whose transcripts have expired, and the page's last id."""
    ids = sa.select(sessions.c.id).where(sessions.c.id > after_id).order_by(sessions.c.id)
    page = connection.scalars(ids.limit(ROWS_PER_BATCH)).all()
    if not page:
        return [], None
    return list(connection.scalars(_expired(before).where(sessions.c.id.in_(page)))), page[-1]


def delete_old_entries(connection: sa.Connection, database: Database, session_id: str, before: Micros) -> int:
    """Deletes a batch of a transcript, and answers how many entries went.

    The last of them becomes a note, so that no reader meets a silent gap.
    """
    if not connection.scalar(_expired(before).where(sessions.c.id == session_id)):
        return 0
    old = sa.select(transcript.c.id).where(
        transcript.c.session_id == session_id, transcript.c.occurred_at < before
    )
    batch = old.order_by(transcript.c.id).limit(ROWS_PER_BATCH).with_for_update(skip_locked=True)
    with database.transaction(connection):
        ids = connection.scalars(batch).all()
        if ids:
            note = {"kind": EntryKind.OTHER, "text": EXPIRED, "turn_id": None, "update_json": None}
            connection.execute(transcript.delete().where(transcript.c.id.in_(ids[:-1])))
            connection.execute(transcript.update().where(transcript.c.id == ids[-1]).values(note))
    return len(ids)


def _expired(before: Micros) -> sa.Select[str]:
    """Selects the ended sessions whose last entry is old.

    An archive can be a slip, and undoing it reopens the session. So its time must be old as well.
    """
    its_entries = transcript.c.session_id == sessions.c.id
    latest = sa.select(transcript.c.occurred_at).where(its_entries).order_by(transcript.c.id.desc()).limit(1)
    archived_at = sa.select(tasks.c.archived_at).where(tasks.c.id == sessions.c.task_id)
    # Of all entries, only that note belongs to no turn.
    has_more_than_the_note = sa.exists().where(its_entries, transcript.c.turn_id.is_not(None))
    return sa.select(sessions.c.id).where(
        sessions.c.state == SessionState.ENDED,
        sa.func.coalesce(archived_at.scalar_subquery(), 0) < before,
        latest.scalar_subquery() < before,
        has_more_than_the_note,
    )
