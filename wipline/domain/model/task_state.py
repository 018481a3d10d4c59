"""A task's state machine: what its fields mean, taken together. No I/O.

A task is in one `Phase`, which says how far its work has got, and can also be stopped by one obstacle, such
as a full step. The engine's next action, the wait reason and the attention all follow from those two.
docs/architecture.md draws the phases.
"""

from collections.abc import Sequence
from enum import StrEnum, auto

from wipline.domain.model.checks import CheckState
from wipline.domain.model.tasks import IN_PROGRESS, Attention, Backlog, LaunchState, Task, WaitReason, Work
from wipline.domain.model.workflows import Step

MOVES_WITHOUT_A_PERSON = 25
"""How many automatic moves in a row trip the loop guard."""


class Phase(StrEnum):
    """How far a task's work has got. Where several would fit, the task is in the first."""

    ARCHIVED = auto()
    ASKING = auto()
    """Its agent waits for an answer, in the middle of a turn."""
    IN_TURN = auto()
    """A turn is reserved, starting or running."""
    COMPLETING = auto()
    """Its last turn ended well, and the step's turn-complete actions are next."""
    RUNNING_ACTIONS = auto()
    MOVING = auto()
    """An automatic move is pending, and nothing holds it back."""
    ACTION_FAILED = auto()
    LAUNCH_FAILED = auto()
    TURN_FAILED = auto()
    TURN_CANCELLED = auto()
    READY = auto()
    """A launch or a message waits for a turn."""
    MOVE_HELD = auto()
    """An automatic move waits for approval, or for a person to release the loop guard."""
    AWAITING_SIGNAL = auto()
    IDLE = auto()


_FIRED = (LaunchState.READY, LaunchState.STARTING)


def phase_of(task: Task) -> Phase:
    if task.archived_at:
        return Phase.ARCHIVED
    if task.work in IN_PROGRESS:
        return Phase.ASKING if task.work is Work.ASKING else Phase.IN_TURN
    has_a_prompt = task.backlog or task.launch_state in _FIRED
    if task.turn_complete_due and not has_a_prompt:
        return Phase.COMPLETING
    if task.action_job_ids:
        return Phase.ACTION_FAILED if task.action_failed else Phase.RUNNING_ACTIONS
    if task.pending_move and not (task.pending_move.needs_approval or task.loop_guarded):
        return Phase.MOVING
    if setback := _setback_of(task):
        return setback
    if has_a_prompt:
        return Phase.READY
    if task.pending_move:
        return Phase.MOVE_HELD
    if task.awaits_signal:
        return Phase.READY if task.launch_state else Phase.AWAITING_SIGNAL
    return Phase.IDLE


def _setback_of(task: Task) -> Phase | None:
    if task.launch_state is LaunchState.FAILED:
        return Phase.LAUNCH_FAILED
    if task.work is None:
        return None
    return Phase.TURN_FAILED if task.work is Work.FAILED else Phase.TURN_CANCELLED


_IN_A_TURN = (Phase.ASKING, Phase.IN_TURN)
_FAILED = (Phase.ACTION_FAILED, Phase.LAUNCH_FAILED, Phase.TURN_FAILED)
_QUEUE_STOPS: dict[Backlog | None, WaitReason] = {
    Backlog.PAUSED: WaitReason.AUTO_RUN_OFF,
    Backlog.EDITING: WaitReason.MESSAGE_BEING_EDITED,
}
_REASONS = {
    Phase.ASKING: WaitReason.NEEDS_ANSWER,
    Phase.ACTION_FAILED: WaitReason.ACTION_FAILED,
    Phase.LAUNCH_FAILED: WaitReason.LAUNCH_FAILED,
    Phase.TURN_FAILED: WaitReason.TURN_FAILED,
    Phase.TURN_CANCELLED: WaitReason.TURN_CANCELLED,
    Phase.AWAITING_SIGNAL: WaitReason.NEEDS_SIGNAL,
}


def obstacle_of(task: Task, phase: Phase) -> WaitReason | None:
    """What the board or a person has put in the task's way. Where there are several, this is the first."""
    if _needs_approval(task, phase):
        return WaitReason.NEEDS_APPROVAL
    if phase is Phase.ASKING:
        return None
    # A turn that has begun runs to its end, whatever blocks or holds the task.
    is_free = phase is not Phase.IN_TURN
    has_work = task.completed_at is None or task.backlog or task.launch_state or task.turn_complete_due
    if task.blocked_by_ids and has_work and (is_free or task.queued_at):
        return WaitReason.BLOCKED
    if task.spent_budget:
        return WaitReason.BUDGET_SPENT
    if task.held and is_free:
        return WaitReason.HELD
    if task.queued_for_step_id:
        return WaitReason.STEP_FULL
    if task.loop_guarded:
        return WaitReason.LOOP_GUARD
    if task.action_wait:
        return WaitReason.ACTION_WAITING
    queue_stop = _QUEUE_STOPS.get(task.backlog) if is_free and phase not in _FAILED else None
    return task.profile_wait or queue_stop


def wait_reason_of(task: Task) -> WaitReason | None:
    """Why the task waits, as far as its own row tells. `queries.waits` adds what steps and hosts tell."""
    phase = phase_of(task)
    if phase in (Phase.RUNNING_ACTIONS, Phase.MOVING):
        # A failure stays in sight while the engine acts, such as on the way to the failure step.
        phase = _setback_of(task) or phase
    return None if phase is Phase.ARCHIVED else obstacle_of(task, phase) or _REASONS.get(phase)


def attention_of(task: Task, phase: Phase) -> Attention | None:
    """What the task needs from a person. During a turn, that can only be an answer."""
    if phase is Phase.ARCHIVED or phase in _IN_A_TURN:
        return Attention.QUESTION if phase is Phase.ASKING else None
    if _needs_approval(task, phase):
        return Attention.APPROVAL
    # The error as well as the phase: a task that has gone to the failure step is idle there.
    has_failed = task.error or phase in _FAILED
    if has_failed or task.loop_guarded or task.spent_budget or task.action_wait:
        return Attention.FAILURE
    if task.stalled and not (phase is Phase.IDLE and task.result_unread):
        return Attention.STALLED
    return Attention.RESULT if task.result_unread else None


def is_stalled(task: Task, step: Step, steps: Sequence[Step]) -> bool:
    """Whether the task holds a slot of its step, and nothing will happen to it until a person acts."""
    if not (task.wip_admitted and step.is_limited) or task.blocked_by_ids or task.profile_wait:
        return False
    phase = phase_of(task)
    if phase is Phase.IDLE:
        # A held task is not pulled.
        return not task.is_parked and strands_idle_tasks(step, () if task.held else steps)
    is_paused = phase is Phase.READY and task.backlog is Backlog.PAUSED
    return is_paused or phase in (Phase.TURN_CANCELLED, Phase.AWAITING_SIGNAL)


def strands_idle_tasks(step: Step, steps: Sequence[Step]) -> bool:
    """Whether an idle task would keep its slot of an automatic step, with no timer or puller to free it.

    In a step that is not automatic, an idle task is in a person's hands.
    """
    if not (step.is_limited and step.is_automatic) or step.archive_after_seconds:
        return False
    return not any(other.is_limited and other.pull_from_step_id == step.id for other in steps)


def is_at_work(task: Task) -> bool:
    """Whether its agent or an action may be changing its files."""
    return phase_of(task) in (*_IN_A_TURN, Phase.RUNNING_ACTIONS)


def check_state_of(task: Task) -> CheckState | None:
    """What is known of the task's files as they are now. A running agent can change them at any moment."""
    if task.check is None:
        return None
    if task.check.state is CheckState.RUNNING:
        return CheckState.RUNNING
    may_be_outdated = task.check.state is CheckState.PASSED and task.work in (Work.RUNNING, Work.ASKING)
    return CheckState.STALE if may_be_outdated or task.check.version != task.version else task.check.state


def _needs_approval(task: Task, phase: Phase) -> bool:
    if task.needs_approval and (task.completed_at is None or task.approval_reason):
        return True
    return task.pending_move is not None and task.pending_move.needs_approval and phase not in _IN_A_TURN
