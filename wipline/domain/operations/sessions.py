"""Opens, saves, releases and ends sessions."""

from collections.abc import Sequence

from wipline.domain.core.actors import Token
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import AutoRun, Queue
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Session, SessionChange, SessionState, Turn
from wipline.domain.model.tasks import Task
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import cards, leases, message_queues


def live_session(tx: Transaction, task: Task) -> Session | None:
    """Returns the task's session, unless it has none or that has ended."""
    session = tx.get(Session, task.session_id) if task.session_id else None
    return session if session and session.state is not SessionState.ENDED else None


def profile_and_executor_id(tx: Transaction, session: Session) -> tuple[AgentProfile | None, str | None]:
    """Returns a session's agent profile, and its own executor profile's id or else that profile's."""
    profile = tx.find(AgentProfile, session.agent_profile_id or "")
    return profile, session.executor_profile_id or (profile.executor_profile_id if profile else None)


def save(tx: Transaction, session: Session) -> Session:
    """Writes the session and its event, unless nothing has changed."""
    if session != tx.find(Session, session.id):
        workflow_id = tx.get(Task, session.task_id).workflow_id
        tx.put(session)
        change = SessionChange(kind=EventKind.SESSION_CHANGED, session=session, workflow_id=workflow_id)
        tx.record(change, session.task_id)
    return session


def new_session(tx: Transaction, task: Task, profile_id: str | None, state: SessionState) -> Session:
    """Returns a session for the task's present stay, for the caller to save."""
    return Session(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        task_id=task.id,
        state=state,
        created_at=tx.now(),
        agent_profile_id=profile_id,
        stay=task.admitted_at,
    )


def open_new(tx: Transaction, task_id: str, profile_id: str | None, state: SessionState) -> Session:
    """Opens a session in place of the task's last one, and takes over its messages and its Auto-run."""
    task = tx.get(Task, task_id)
    if task.session_id:
        _close(tx, task.session_id)
    session = save(tx, new_session(tx, task, profile_id, state))
    cards.save(tx, replace(task, session_id=session.id))
    if task.session_id:
        message_queues.transfer(tx, task.session_id, session.id)
    return session


def release(tx: Transaction, session_id: str) -> Session:
    """Ends the session's lease. The runner that held it can write nothing more, and ends its process."""
    session = tx.get(Session, session_id)
    if session.token_id:
        tx.delete_by_id(Token, session.token_id)
        leases.end(tx, session.id)
        session = tx.put(replace(session, token_id=None))
        for topic in (Topic.SESSIONS, Topic.TOKENS, Topic.TURNS):
            tx.wake(topic)
    return session


def end(tx: Transaction, session_id: str) -> None:
    message_queues.return_claimed(tx, session_id)
    _close(tx, session_id)


def prefetch(tx: Transaction, task_ids: Sequence[str]) -> None:
    """Reads the sessions, queues, turns and workplaces of many tasks, with a statement for each table."""
    worked_on = [task for task_id in task_ids if (task := tx.get(Task, task_id)).session_id]
    session_ids = [str(task.session_id) for task in worked_on]
    for row_type in (Session, Queue, AutoRun):
        tx.prefetch(row_type, session_ids)
    tx.prefetch(Workplace, [task.id for task in worked_on])
    tx.prefetch(Turn, filter(None, (tx.get(Session, session_id).turn_id for session_id in session_ids)))


def _close(tx: Transaction, session_id: str) -> None:
    save(tx, replace(release(tx, session_id), state=SessionState.ENDED))
