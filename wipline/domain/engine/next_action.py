"""Chooses what happens to a task next. No I/O: `situations` reads the facts, and `advancing` acts."""

from enum import Enum, auto
from typing import NamedTuple

import msgspec

from wipline.domain.model import placement
from wipline.domain.model.budgets import SpentBudget
from wipline.domain.model.messages import Message
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Launch, Session, Turn
from wipline.domain.model.task_state import Phase, phase_of
from wipline.domain.model.tasks import ApprovalReason, Task
from wipline.domain.model.workflows import Step


class NextAction(Enum):
    NOTHING = auto()
    WITHDRAW_TURN = auto()
    """Take back a turn that is no longer wanted, before its prompt is sent."""
    GIVE_UP_SLOT = auto()
    """Queue a task that has become barred, so that another can have its slot."""
    WAIT = auto()
    """Wait for admission, for a blocker or for a person."""
    COMPLETE_TURN = auto()
    """Run the step's turn-complete actions."""
    START_ACTION = auto()
    """Make the first of its plugin actions due."""
    MOVE = auto()
    OPEN_SESSION = auto()
    """Give it a new session, because it has none or the next turn is for another profile."""
    FIRE_LAUNCH = auto()
    """Start the step's agent after all, since the message that was to be its first prompt has gone."""
    REST = auto()
    """Note that it has no prompt to send."""
    ASK_FOR_APPROVAL = auto()
    """Bar a task whose next turn would have more rights than an agent that made it or steered it."""
    STOP_FOR_BUDGET = auto()
    LIFT_BUDGET_STOP = auto()
    """Release a task whose budget has room again, or that has no prompt left to send."""
    WAIT_FOR_PROFILE = auto()
    WAIT_FOR_WORKSPACE = auto()
    """Wait with a turn or a plugin's action until the owner resumes a restored workspace."""
    RUN_TURN_START_ACTIONS = auto()
    RESERVE_TURN = auto()
    """Write the turn that a runner will take."""


class NextTurn(msgspec.Struct, frozen=True, gc=False):
    """What the task's next turn would be for, and which profile would take it."""

    launch: Launch | None = None
    messages: tuple[Message, ...] = ()
    profile_id: str | None = None
    profile: AgentProfile | None = None
    lost_first_prompt: bool = False
    """True if the step left out its launch for a message that is no longer coming."""
    approval_reason: ApprovalReason | None = None
    spent_budget: SpentBudget | None = None


class Situation(NamedTuple):
    """All that the choice depends on."""

    task: Task
    step: Step | None
    session: Session | None
    """The task's session, unless that has ended."""
    turn: Turn | None
    """The turn that is reserved or running."""
    next_turn: NextTurn
    is_workspace_paused: bool = False


_ACTIONS = {
    Phase.COMPLETING: NextAction.COMPLETE_TURN,
    Phase.RUNNING_ACTIONS: NextAction.START_ACTION,
    Phase.MOVING: NextAction.MOVE,
    Phase.ACTION_FAILED: NextAction.WAIT,
}


_TOWARDS_THE_OUTSIDE = (
    NextAction.START_ACTION,
    NextAction.WAIT_FOR_PROFILE,
    NextAction.RUN_TURN_START_ACTIONS,
    NextAction.RESERVE_TURN,
)


def next_action(situation: Situation) -> NextAction:
    action = _if_not_paused(situation)
    must_wait = situation.is_workspace_paused and action in _TOWARDS_THE_OUTSIDE
    return NextAction.WAIT_FOR_WORKSPACE if must_wait else action


def _if_not_paused(situation: Situation) -> NextAction:
    task, step, session, turn, next_turn, _ = situation
    phase = phase_of(task)
    if phase is Phase.ARCHIVED:
        return NextAction.NOTHING
    if turn:
        return NextAction.NOTHING if _is_wanted(turn, task) else NextAction.WITHDRAW_TURN
    if task.spent_budget and task.spent_budget != next_turn.spent_budget:
        return NextAction.STOP_FOR_BUDGET if next_turn.spent_budget else NextAction.LIFT_BUDGET_STOP
    if step and placement.must_give_up_slot(step, task):
        return NextAction.GIVE_UP_SLOT
    if task.turn_complete_due and (task.blocked_by_ids or task.queued_at):
        # What follows its turn waits with it, or it would move on without what it depends on.
        return NextAction.WAIT
    if phase in _ACTIONS:
        return _ACTIONS[phase]
    return _towards_a_turn(task, session, next_turn) if may_take_a_turn(task) else NextAction.WAIT


def may_take_a_turn(task: Task) -> bool:
    return task.admitted_at is not None and not (task.is_barred or task.loop_guarded)


def _is_wanted(turn: Turn, task: Task) -> bool:
    is_for_this_stay = turn.stay == task.admitted_at and turn.launch_id in (None, task.launch_id)
    return turn.is_handed_over or (is_for_this_stay and not task.is_barred)


def _towards_a_turn(task: Task, session: Session | None, turn: NextTurn) -> NextAction:
    is_for_another_profile = session and session.agent_profile_id != turn.profile_id
    if is_for_another_profile or (task.backlog and not session):
        return NextAction.OPEN_SESSION
    if not (turn.launch or turn.messages):
        return NextAction.FIRE_LAUNCH if turn.lost_first_prompt else NextAction.REST
    if turn.approval_reason:
        return NextAction.ASK_FOR_APPROVAL
    if turn.spent_budget:
        return NextAction.STOP_FOR_BUDGET
    if turn.profile and not turn.profile.can_take_a_turn:
        return NextAction.WAIT_FOR_PROFILE
    return NextAction.RESERVE_TURN if task.turn_begun else NextAction.RUN_TURN_START_ACTIONS
