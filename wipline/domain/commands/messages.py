"""Adds messages to a queue, and changes the ones that wait in it."""

from collections.abc import Sequence

from wipline.domain.core import limits, texts
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command, T
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.core.workspaces import Workspace
from wipline.domain.engine.settling import settle
from wipline.domain.engine.transitions import resume_after_failure
from wipline.domain.model.messages import Message, Origin, Queue, QueueState, Upload
from wipline.domain.model.sessions import Session, SessionState
from wipline.domain.operations import attachments, idempotency, message_edits, message_queues, steering


class SessionCommand(Command[T], frozen=True):
    """The base class of the commands that a member runs on a session."""

    about = Session
    needs = Role.MEMBER
    session_id: str

    def open_session(self, tx: Transaction) -> Session:
        session = tx.get(Session, self.session_id)
        if session.state is SessionState.ENDED:
            message = "The session has ended. Use the task's latest session, or start the task."
            raise Refusal(Code.SESSION_NOT_PROMPTABLE, message, "session_id")
        return session

    def entry(self, queue: Queue, entry_id: str) -> Message:
        for message in queue.entries:
            if message.id == entry_id:
                return message
        raise Refusal(Code.ENTRY_NOT_FOUND, "That message has been sent or removed. Look again.", "entry_id")

    def queue_now(self, tx: Transaction) -> QueueState:
        settle(tx)
        return message_queues.state_of(tx, self.session_id)


class EnqueueMessage(SessionCommand[QueueState], frozen=True):
    text: str
    idempotency_key: str | None = None
    attachments: tuple[Upload, ...] = ()

    def run(self, tx: Transaction) -> QueueState:
        if idempotency.task_id_of_repeat(tx, self.session_id, self.idempotency_key):
            return self.queue_now(tx)
        session = self.open_session(tx)
        _check_text(self.text, bool(self.attachments))
        attachments.check(self.attachments)
        require_room(tx, session.id)
        idempotency.record(tx, session.id, self.idempotency_key, session.task_id)
        steering.record(tx, session.task_id)
        origin = Origin.USER if tx.actor.is_a_person else Origin.AGENT
        message_queues.add(
            tx, session.id, self.text, origin, attachments.store(tx, session.task_id, self.attachments)
        )
        resume_after_failure(tx, session.task_id)
        return self.queue_now(tx)


class EditMessage(SessionCommand[QueueState], frozen=True):
    """Changes a message's text, and ends the edit that kept it from running."""

    entry_id: str
    text: str

    def run(self, tx: Transaction) -> QueueState:
        queue = message_queues.of(tx, self.session_id)
        message = _own(tx, self.entry(queue, self.entry_id))
        edited = replace(_with_text(tx, self.session_id, message, self.text), editing_until=None)
        message_queues.save(tx, message_queues.with_changed(queue, edited))
        return self.queue_now(tx)


class BeginEdit(SessionCommand[QueueState], frozen=True):
    """Keeps a message, and those behind it, from running for a time. Sent again, it sets the time anew."""

    entry_id: str
    seconds: int

    def run(self, tx: Transaction) -> QueueState:
        queue = message_queues.of(tx, self.session_id)
        message = _own(tx, self.entry(queue, self.entry_id))
        seconds = limits.check_range(self.seconds, 1, limits.EDIT_SECONDS, "seconds")
        message_edits.begin(tx, queue, message, seconds)
        return self.queue_now(tx)


class CancelEdit(SessionCommand[QueueState], frozen=True):
    """Lets a message that was being edited run as it is."""

    entry_id: str

    def run(self, tx: Transaction) -> QueueState:
        queue = message_queues.of(tx, self.session_id)
        message = _own(tx, self.entry(queue, self.entry_id))
        message_queues.save(tx, message_queues.with_changed(queue, replace(message, editing_until=None)))
        return self.queue_now(tx)


class MergeMessage(SessionCommand[QueueState], frozen=True):
    """Joins a message to the one before it."""

    entry_id: str

    def run(self, tx: Transaction) -> QueueState:
        queue = message_queues.of(tx, self.session_id)
        second = _own(tx, self.entry(queue, self.entry_id))
        index = queue.entries.index(second)
        if index == 0:
            raise invalid("The first message has none before it to join.", "entry_id")
        first = _own(tx, queue.entries[index - 1])
        if first.editing_until or second.editing_until:
            # Saving the edit would undo the merge, and lose the other message's text.
            raise invalid("One of the two messages is being edited. Finish that first.", "entry_id")
        merged = replace(first, attachments=first.attachments + second.attachments)
        limits.check_count(merged.attachments, limits.ATTACHMENTS, "entry_id")
        merged = _with_text(
            tx,
            self.session_id,
            merged,
            f"{message_queues.text_of(tx, first)}\n\n{message_queues.text_of(tx, second)}",
        )
        message_queues.save(
            tx, replace(queue, entries=(*queue.entries[: index - 1], merged, *queue.entries[index + 1 :]))
        )
        return self.queue_now(tx)


class RemoveMessage(SessionCommand[QueueState], frozen=True):
    entry_id: str

    def run(self, tx: Transaction) -> QueueState:
        queue = message_queues.of(tx, self.session_id)
        message = self.entry(queue, self.entry_id)
        message_queues.save(
            tx, replace(queue, entries=tuple(each for each in queue.entries if each is not message))
        )
        return self.queue_now(tx)


class ReorderQueue(SessionCommand[QueueState], frozen=True):
    entry_ids: Sequence[str]

    def run(self, tx: Transaction) -> QueueState:
        queue = message_queues.of(tx, self.session_id)
        by_id = {message.id: message for message in queue.entries}
        if sorted(self.entry_ids) != sorted(by_id):
            raise Refusal(
                Code.QUEUE_CHANGED,
                "The queue has changed. Look again, and order the messages that it has now.",
                "entry_ids",
            )
        places = zip(self.entry_ids, queue.entries, strict=True)
        message_queues.save(
            tx, replace(queue, entries=tuple(replace(by_id[each], rank=was.rank) for each, was in places))
        )
        return self.queue_now(tx)


class ClearQueue(SessionCommand[QueueState], frozen=True):
    def run(self, tx: Transaction) -> QueueState:
        message_queues.save(tx, replace(message_queues.of(tx, self.session_id), entries=()))
        return self.queue_now(tx)


def require_room(tx: Transaction, session_id: str) -> None:
    limit = tx.get(Workspace, tx.workspace_id).message_queue_limit
    if len(message_queues.of(tx, session_id).entries) >= limit:
        raise Refusal(Code.QUEUE_FULL, f"The queue has its {limit} messages. Remove some, or let them run.")


def _own(tx: Transaction, message: Message) -> Message:
    if message.origin is not Origin.USER or message.sender_id != tx.actor.token_id:
        raise Refusal(Code.FORBIDDEN, "Only the person who sent a message can change it.", "entry_id")
    return message


def _check_text(text: str, has_attachments: bool) -> None:
    limits.check_text(text, limits.LONG_TEXT, "text")
    if not (text.strip() or has_attachments):
        raise invalid("The message is blank. Give it some text.", "text")


def _with_text(tx: Transaction, session_id: str, message: Message, text: str) -> Message:
    _check_text(text, bool(message.attachments))
    short_text, long_text_id = texts.split(tx, tx.get(Session, session_id).task_id, text)
    return replace(message, short_text=short_text, long_text_id=long_text_id)
