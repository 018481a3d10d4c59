"""Reserves a turn, takes it back, interrupts it and closes it. A session has one at a time."""

from wipline.domain.core.events import Topic
from wipline.domain.core.ids import AT_ONCE, Micros
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Message
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Session, SessionState, Stop, Turn, TurnState
from wipline.domain.model.tasks import PRIORITY_RANK, LaunchState, Task, Work
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import budgets, cards, history, message_queues, sessions


def current(tx: Transaction, task_id: str) -> Turn | None:
    """Returns the task's turn that is reserved or running."""
    session = sessions.live_session(tx, tx.get(Task, task_id))
    return tx.get(Turn, session.turn_id) if session and session.turn_id else None


def require_same_stay(tx: Transaction, task: Task) -> None:
    """Refuses an agent whose task has been moved since its turn began."""
    turn = current(tx, task.id)
    if tx.actor.task_id == task.id and turn and turn.stay != task.admitted_at:
        raise Refusal(Code.STALE, "The task has been moved since this turn began.")


def reserve(
    tx: Transaction,
    task: Task,
    session: Session,
    launch_id: str | None,
    messages: tuple[Message, ...],
    *,
    sent_now: bool,
) -> None:
    """Writes a turn that is due at once, and counts it against its profile's cap and its task's budget.

    It saves the task and the session as they are given, so that each has one event for the turn's start.
    """
    task = budgets.count_turns(tx, task, 1)
    workplace = tx.find(Workplace, task.id) if task.source else None
    turn = Turn(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        task_id=task.id,
        session_id=session.id,
        state=TurnState.DUE,
        stay=task.admitted_at or 0,
        priority_rank=PRIORITY_RANK[task.priority],
        messages=messages,
        launch_id=launch_id,
        agent_profile_id=session.agent_profile_id,
        sent_now=sent_now,
        host_id=workplace.pinned_host_id if workplace else None,
    )
    if task.resets_context:
        session = replace(session, agent_session_id=None, context_turn_id=turn.id)
    sessions.save(
        tx, replace(session, state=SessionState.STARTING, turn_id=turn.id, stay=turn.stay, error=None)
    )
    make_due(tx, turn, AT_ONCE)
    _count(tx, turn, 1)
    task = replace(task, turn_begun=None, turn_complete_due=False, resets_context=False)
    cards.save(tx, replace(task, session_id=session.id, work=Work.DUE))


def make_due(tx: Transaction, turn: Turn, due_at: Micros) -> None:
    """Saves the turn with the time from which it may begin, and wakes the runner that should take it."""
    tx.put(replace(turn, state=TurnState.DUE, due_at=due_at))
    tx.wake(Topic.SESSIONS if tx.get(Session, turn.session_id).token_id else Topic.TURNS)


def withdraw(tx: Transaction, turn: Turn, failure: str | None = None) -> None:
    """Deletes a turn whose prompt was not handed over. Its launch or its messages wait again."""
    if turn.state is TurnState.STARTING:
        sessions.release(tx, turn.session_id)
    tx.delete(turn)
    task = _free_session(tx, turn, failure)
    cards.save(tx, task if failure else budgets.count_turns(tx, task, -1))
    if not (failure and turn.launch_id):
        put_back(tx, turn)


def put_back(tx: Transaction, turn: Turn) -> None:
    """Makes a turn's launch ready again if it is still wanted, and returns its messages to the queue."""
    task = tx.get(Task, turn.task_id)
    is_still_wanted = turn.stay == task.admitted_at and (
        task.launch_id == turn.launch_id or (task.launch_id is None and turn.is_handed_over)
    )
    if turn.launch_id and is_still_wanted:
        cards.save(
            tx, replace(task, launch_id=turn.launch_id, launch_state=LaunchState.READY, launch_attempts=0)
        )
    if turn.messages:
        message_queues.insert(tx, turn.session_id, turn.messages)


def interrupt(tx: Transaction, task_id: str, stop: Stop) -> None:
    """Tells the task's running turn to stop, or withdraws one that has not been handed over."""
    turn = current(tx, task_id)
    if turn and turn.is_handed_over:
        tx.put(replace(turn, stop=stop))
        sessions.save(
            tx, replace(tx.get(Session, turn.session_id), state=SessionState.CANCELLING, question=None)
        )
        cards.save(tx, replace(tx.get(Task, task_id), work=Work.RUNNING))
        tx.wake(Topic.SESSIONS)
    elif turn:
        withdraw(tx, turn)


def abort(tx: Transaction, task_id: str) -> None:
    """Ends the turn without waiting for its agent, whose session is about to end."""
    turn = current(tx, task_id)
    if turn and turn.is_handed_over:
        close(tx, turn, TurnState.CANCELLED)
    elif turn:
        withdraw(tx, turn)


def close(tx: Transaction, turn: Turn, state: TurnState, error: str | None = None) -> None:
    """Records that a turn which was handed over has ended, and frees its session."""
    tx.put(replace(turn, state=state, ended_at=tx.now(), error=error))
    if turn.usage:
        history.record_usage(tx, tx.get(Task, turn.task_id), turn.usage)
    cards.save(tx, _free_session(tx, turn, error if state is TurnState.FAILED else None))


def _free_session(tx: Transaction, turn: Turn, failure: str | None) -> Task:
    """Takes the turn off its session, and returns the task for the caller to save."""
    _count(tx, turn, -1)
    state = SessionState.FAILED if failure else SessionState.IDLE
    session = replace(tx.get(Session, turn.session_id), turn_id=None, question=None, answer=None)
    sessions.save(tx, replace(session, state=state, error=failure, stalled_since=None))
    return replace(tx.get(Task, turn.task_id), work=None)


def _count(tx: Transaction, turn: Turn, by: int) -> None:
    if profile := tx.find(AgentProfile, turn.agent_profile_id or ""):
        tx.put(replace(profile, turns_in_progress=profile.turns_in_progress + by))
        if profile.max_concurrent_sessions and by < 0:
            tx.cached(cards.Unsettled).profile_ids[profile.id] = None
