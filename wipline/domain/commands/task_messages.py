"""Sends words to a task's agent, whether or not it has a session yet."""

from wipline.domain.commands.messages import EnqueueMessage
from wipline.domain.commands.task_controls import StartTask
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.engine.situations import situation_of
from wipline.domain.model.messages import Upload
from wipline.domain.model.sessions import LaunchRequest, Session, SessionState
from wipline.domain.model.tasks import LaunchState, Task
from wipline.domain.operations import idempotency, sessions


class MessageTask(Command[Task], frozen=True):
    """Queues a message for the task's present session, or starts its agent with it.

    The caller need not know which, since that can change while the message is on its way.
    """

    about = Task
    needs = Role.MEMBER
    id: str
    text: str
    attachments: tuple[Upload, ...] = ()
    idempotency_key: str | None = None

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.id)
        if idempotency.task_id_of_repeat(tx, task.id, self.idempotency_key):
            return task
        if session := sessions.live_session(tx, task) or _open_behind_a_launch(tx, task):
            EnqueueMessage(session.id, self.text, attachments=self.attachments).run(tx)
        else:
            words = self.text if self.text.strip() else None
            StartTask(task.id, LaunchRequest(instructions=words, attachments=self.attachments)).run(tx)
        idempotency.record(tx, task.id, self.idempotency_key, task.id)
        return settle_and_get(tx, [task.id])[0]


def _open_behind_a_launch(tx: Transaction, task: Task) -> Session | None:
    """Opens a session for a task whose launch waits, such as for its profile, so that messages can follow."""
    if task.launch_state is not LaunchState.READY or task.archived_at:
        return None
    return sessions.open_new(tx, task.id, situation_of(tx, task).next_turn.profile_id, SessionState.IDLE)
