"""Reads and writes a session's message queue and its Auto-run. No other module writes them."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from wipline.domain.core import texts
from wipline.domain.core.events import EventKind
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Attachment, AutoRun, Message, Origin, Queue, QueueChange, QueueState
from wipline.domain.model.sessions import Session
from wipline.domain.model.tasks import Backlog, Task
from wipline.domain.operations import cards


def of(tx: Transaction, session_id: str) -> Queue:
    """Returns the session's queue, which is empty if it has no row yet."""
    empty = Queue(id=session_id, workspace_id=tx.workspace_id, revision=0, entries=(), claimed=())
    return tx.find(Queue, session_id) or empty


def auto_run(tx: Transaction, session_id: str) -> bool:
    row = tx.find(AutoRun, session_id)
    return row is None or row.auto_run


def state_of(tx: Transaction, session_id: str) -> QueueState:
    queue = of(tx, session_id)
    return QueueState(session_id, queue.revision, auto_run(tx, session_id), queue.entries)


def save(tx: Transaction, queue: Queue, *, run: bool | None = None) -> None:
    """Writes a changed queue and its event, and updates the task's backlog. `run` also sets Auto-run."""
    before = state_of(tx, queue.id)
    switches = run is not None and run != before.auto_run
    if not switches and queue == of(tx, queue.id):
        return
    if switches:
        tx.put(AutoRun(id=queue.id, workspace_id=tx.workspace_id, auto_run=bool(run)))
    _publish(tx, queue, before)


def add(
    tx: Transaction,
    session_id: str,
    text: str,
    origin: Origin,
    attachments: tuple[Attachment, ...] = (),
    *,
    at_head: bool = False,
) -> None:
    """Adds a message at the end of the session's queue, or at its head."""
    task_id = tx.get(Session, session_id).task_id
    insert(tx, session_id, [new_message(tx, task_id, text, origin, attachments, at_head=at_head)])


def new_message(
    tx: Transaction,
    task_id: str,
    text: str,
    origin: Origin,
    attachments: tuple[Attachment, ...] = (),
    *,
    at_head: bool,
) -> Message:
    """Returns a message that is ranked for the end of a queue, or for its head."""
    stamp = tx.stamp()
    short_text, long_text_id = texts.split(tx, task_id, text)
    return Message(
        id=tx.new_id(),
        rank=-stamp if at_head else stamp,
        origin=origin,
        created_at=tx.now(),
        sender_id=tx.actor.token_id if origin in (Origin.USER, Origin.AGENT) else None,
        short_text=short_text,
        long_text_id=long_text_id,
        attachments=attachments,
    )


def insert(tx: Transaction, session_id: str, messages: Iterable[Message]) -> None:
    """Puts messages in the session's queue, each where its rank says."""
    save(tx, with_restored(of(tx, session_id), messages))


def with_restored(queue: Queue, messages: Iterable[Message]) -> Queue:
    return replace(queue, entries=tuple(sorted((*queue.entries, *messages), key=attrgetter("rank"))))


def with_changed(queue: Queue, message: Message) -> Queue:
    """Returns the queue with this message in place of the entry that has its id."""
    return replace(queue, entries=tuple(message if each.id == message.id else each for each in queue.entries))


def with_claimed(queue: Queue, messages: Sequence[Message]) -> Queue:
    """Returns the queue with these messages out of its entries, to run next whatever Auto-run says."""
    rest = tuple(each for each in queue.entries if each not in messages)
    claimed = tuple(replace(each, editing_until=None) for each in messages)
    return replace(queue, entries=rest, claimed=claimed)


def unclaimed(queue: Queue) -> Queue:
    """Returns the queue with the messages that Send Now had claimed back in their places."""
    return replace(with_restored(queue, queue.claimed), claimed=())


def return_claimed(tx: Transaction, session_id: str) -> None:
    """Puts the messages that Send Now has claimed back in the queue."""
    save(tx, unclaimed(of(tx, session_id)))


def transfer(tx: Transaction, source_id: str, destination_id: str) -> None:
    """Moves messages and Auto-run to a new session. Off wins, so that a transfer alone starts nothing."""
    source, destination = of(tx, source_id), of(tx, destination_id)
    run = auto_run(tx, source_id) and auto_run(tx, destination_id)
    save(tx, replace(with_restored(destination, source.entries), claimed=source.claimed), run=run)
    if source.entries or source.claimed or tx.find(AutoRun, source_id):
        before = state_of(tx, source_id)
        tx.delete_by_id(AutoRun, source_id)
        _publish(tx, replace(source, entries=(), claimed=()), before)


def text_of(tx: Transaction, message: Message) -> str:
    return texts.read(tx, message.short_text, message.long_text_id)


def _publish(tx: Transaction, queue: Queue, before: QueueState) -> None:
    tx.put(replace(queue, revision=queue.revision + 1))
    task = tx.get(Task, tx.get(Session, queue.id).task_id)
    state = state_of(tx, queue.id)
    # No client sees what Send Now has claimed, so a change to that alone is no event.
    if (state.entries, state.auto_run) != (before.entries, before.auto_run):
        kind = EventKind.MESSAGE_QUEUE_CHANGED
        tx.record(QueueChange(kind=kind, message_queue=state, workflow_id=task.workflow_id), task.id)
    if task.session_id == queue.id:
        cards.save(tx, replace(task, backlog=_backlog_of(queue, state.auto_run)))
        cards.mark_for_advance(tx, task.id)


def _backlog_of(queue: Queue, runs: bool) -> Backlog | None:
    if queue.claimed:
        return Backlog.FLOWING
    if not queue.entries:
        return None
    if not runs:
        return Backlog.PAUSED
    return Backlog.EDITING if queue.entries[0].editing_until else Backlog.FLOWING
