"""Words the alert that a change to a task raises."""

from wipline.domain.core.events import Alert, AlertKind
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.alerts import kind_for, new_alert
from wipline.domain.model.budgets import BudgetKind
from wipline.domain.model.permission_requests import summary_of
from wipline.domain.model.sessions import Session, Turn
from wipline.domain.model.task_state import Phase, phase_of
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Step

_SPENT = {
    BudgetKind.TURNS: "It has had all the turns that its profile allows with no person.",
    BudgetKind.TIME: "A turn took too long, and was stopped.",
    BudgetKind.TOKENS: "It has used all the tokens that its profile allows.",
    BudgetKind.COST: "It has cost all that its profile allows.",
}
_STALLS = {
    Phase.IDLE: "Nothing will move it on",
    Phase.READY: "Its messages wait for Auto-run",
    Phase.AWAITING_SIGNAL: "It waits for a signal that no agent will give",
    Phase.TURN_CANCELLED: "Its agent stopped when it was refused a permission",
}


def raised_by(tx: Transaction, before: Task | None, after: Task) -> Alert | None:
    """Returns an alert if the task needs a person for something that it did not before."""
    kind = kind_for(after)
    if kind is None or kind is kind_for(before) or _is_known(tx, before, after, kind):
        return None
    if kind is AlertKind.QUESTION and _asks_again(tx.get(Session, str(after.session_id))):
        return None
    return new_alert(kind, _text(tx, after, kind))


def _asks_again(session: Session) -> bool:
    """Whether the open question is the one that a restart closed, whose alert has been raised."""
    expected = session.cut_off_question
    return bool(expected and session.question and session.question.digest == expected)


def _is_known(tx: Transaction, before: Task | None, after: Task, kind: AlertKind) -> bool:
    """Whether a person has brought the need about, or brought it back from the archive."""
    if kind is not AlertKind.STALLED:
        return tx.actor.is_a_person and before is not None and before.archived_at is not None
    phase = phase_of(after)
    if phase is Phase.TURN_CANCELLED:
        # It is the runner that reports the end of a turn that a person has cancelled.
        turn = tx.find(Turn, after.stopped_turn_id or "")
        return tx.actor.is_a_person or turn is None or turn.stop is not None
    # A task can come to wait for a signal through a person's move of another, which promotes it.
    return tx.actor.is_a_person and phase is not Phase.AWAITING_SIGNAL


def _text(tx: Transaction, task: Task, kind: AlertKind) -> str:
    if kind is AlertKind.QUESTION:
        question = tx.get(Session, str(task.session_id)).question
        return summary_of(question) if question else ""
    if kind is AlertKind.APPROVAL:
        step = tx.find(Step, task.pending_move.step_id) if task.pending_move else None
        if step and not task.needs_approval:
            return f"Approve it to move it on to {step.name}."
        return "Read it before you let an agent start."
    if kind is AlertKind.STALLED:
        cause = _STALLS.get(phase_of(task), _STALLS[Phase.IDLE])
        return f"{cause}, and it keeps its slot in {tx.get(Step, str(task.step_id)).name}."
    if task.spent_budget:
        return _SPENT[task.spent_budget.kind]
    if task.loop_guarded:
        return "It moved by itself too many times in a row, and was stopped."
    return task.error or task.action_wait or "It has failed."
