"""When a task or a profile comes to need a person. No I/O.

Only the event with which a need begins carries an alert, so whoever follows the log is told once.
"""

from wipline.domain.core import limits
from wipline.domain.core.events import Alert, AlertKind
from wipline.domain.model.budgets import BUDGET_PAUSES, DAY_IS_SPENT
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.task_state import Phase, phase_of
from wipline.domain.model.tasks import Attention, Task

TEXT_CHARACTERS = 400


def new_alert(kind: AlertKind, text: str) -> Alert:
    return Alert(kind, limits.cut(text, TEXT_CHARACTERS))


def kind_for(task: Task | None) -> AlertKind | None:
    """What a task waits for a person to deal with. It reads the task's stored `attention`."""
    if task is None or task.attention is None:
        return None
    if task.attention in (Attention.STALLED, Attention.RESULT):
        # A stall begins when the turn ends, and not when its result is read.
        return AlertKind.STALLED if task.stalled else None
    if task.attention is Attention.QUESTION:
        return AlertKind.QUESTION
    if task.attention is Attention.APPROVAL:
        # An action that is still running, such as a check, may yet send the task back.
        is_early = not task.needs_approval and phase_of(task) is Phase.RUNNING_ACTIONS
        return None if is_early else AlertKind.APPROVAL
    return AlertKind.BUDGET_SPENT if task.spent_budget else AlertKind.FAILURE


def alert_for_budget(before: AgentProfile | None, after: AgentProfile) -> Alert | None:
    """The alert for a pause that one of the profile's budgets has just caused."""
    reason = after.paused_because
    if reason is None or reason not in BUDGET_PAUSES or (before and before.paused_because == reason):
        return None
    return Alert(AlertKind.BUDGET_SPENT if reason == DAY_IS_SPENT else AlertKind.FAILURE, reason)
