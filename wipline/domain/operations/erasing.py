"""Removes all that deleted tasks have left behind."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.core.events import events
from wipline.domain.core.storage.lookups import among
from wipline.domain.core.texts import long_texts
from wipline.domain.core.transaction import Transaction
from wipline.domain.model import stored_events
from wipline.domain.model.acts import acts
from wipline.domain.model.checks import check_outputs
from wipline.domain.model.erasure import erased
from wipline.domain.model.messages import AutoRun, Queue, attachments, used_keys
from wipline.domain.model.sessions import Launch, Session, Turn
from wipline.domain.model.transcripts import transcript
from wipline.domain.operations import diffs, indexing, reviews

TASKS_AT_A_TIME = 200


def erase(tx: Transaction, task_ids: Sequence[str]) -> None:
    """Deletes these tasks' sessions, messages, transcripts, diffs, reviews, acts, texts and terms."""
    rows = [
        row for row_type in (Launch, Session, Turn) for row in tx.select_by(row_type, "task_id", *task_ids)
    ]
    session_ids = [row.id for row in rows if isinstance(row, Session)]
    if session_ids:
        tx.execute(transcript.delete().where(among(transcript.c.session_id, session_ids)))
        tx.execute(check_outputs.delete().where(among(check_outputs.c.id, task_ids)))
    tx.execute(used_keys.delete().where(among(used_keys.c.task_id, task_ids)))
    tx.execute(attachments.delete().where(among(attachments.c.task_id, task_ids)))
    tx.execute(acts.delete().where(among(acts.c.task_id, task_ids)))
    diffs.erase(tx, task_ids)
    reviews.erase(tx, task_ids)
    indexing.erase(tx, task_ids)
    for row in rows:
        tx.delete(row)
    for session_id in session_ids:
        tx.delete_by_id(Queue, session_id)
        tx.delete_by_id(AutoRun, session_id)
    tx.execute(long_texts.delete().where(among(long_texts.c.task_id, task_ids)))
    for start in range(0, len(task_ids), TASKS_AT_A_TIME):
        _erase_events(tx, task_ids[start : start + TASKS_AT_A_TIME])


def _erase_events(tx: Transaction, task_ids: Sequence[str]) -> None:
    """Writes their events again under the same numbers, so that the log keeps no text and has no gap."""
    are_theirs = among(events.c.task_id, task_ids)
    # Locked, so that one which retention is deleting cannot be put back.
    locked = sa.select(*stored_events.COLUMNS).where(are_theirs).with_for_update()
    theirs = stored_events.events_in(tx.workspace_id, tx.execute(locked))
    tx.execute(events.delete().where(are_theirs))
    tx.database.upsert(tx.flush(), events, [erased(event) for event in theirs])
