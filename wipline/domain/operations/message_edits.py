"""Keeps a message from running while it is edited, and lets it go if its editor falls silent."""

from wipline.domain.core.ids import SECOND, Micros, wall_clock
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
    """Ends the edits whose time had run out by `due_at`."""
    queue = message_queues.of(tx, session_id)
    entries = tuple(
        replace(each, editing_until=None) if each.editing_until and each.editing_until <= due_at else each
        for each in queue.entries
    )
    _save(tx, replace(queue, entries=entries))


def _save(tx: Transaction, queue: Queue) -> None:
    message_queues.save(tx, queue)
    if times := [each.editing_until for each in queue.entries if each.editing_until]:
        # The timer is the task's, since its messages can pass to another session meanwhile.
        jobs.expire_edits(tx, tx.get(Session, queue.id).task_id, min(times))
