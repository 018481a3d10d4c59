"""Keeps a message from running while it is edited, and lets it go if its editor falls silent."""

from wipline.domain.core import limits
from wipline.domain.core.ids import CLOCK_TOLERANCE, SECOND, Micros, wall_clock
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Message, Queue
from wipline.domain.model.sessions import Session
from wipline.domain.operations import jobs, message_queues


def begin(tx: Transaction, queue: Queue, message: Message, seconds: int) -> None:
    """Marks a message of the queue as being edited for that long from now."""
    marked = replace(message, editing_until=wall_clock() + seconds * SECOND)
    _save(tx, message_queues.with_changed(queue, marked))


def expire(tx: Transaction, session_id: str, due_at: Micros) -> None:
    """Ends the edits whose time had run out by `due_at`, and those that a fast clock has made too long."""
    queue = message_queues.of(tx, session_id)
    latest = wall_clock() + limits.EDIT_SECONDS * SECOND + CLOCK_TOLERANCE
    entries = tuple(
        each if due_at < (each.editing_until or 0) <= latest else replace(each, editing_until=None)
        for each in queue.entries
    )
    _save(tx, replace(queue, entries=entries))


def _save(tx: Transaction, queue: Queue) -> None:
    message_queues.save(tx, queue)
    if times := [each.editing_until for each in queue.entries if each.editing_until]:
        # The timer is the task's, since its messages can pass to another session meanwhile.
        jobs.expire_edits(tx, tx.get(Session, queue.id).task_id, min(times))
