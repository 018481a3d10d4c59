"""The rules for where a task goes and in which order waiters are taken. No I/O."""

from collections.abc import Mapping

from wipline.domain.core.ids import stamp_of
from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.model.task_state import Phase
from wipline.domain.model.tasks import PRIORITY_RANK, Area, PullRequestState, Task
from wipline.domain.model.workflows import Step


def own_queue(step_id: str) -> str:
    """Returns the key of the pool of tasks that are queued in this step's own column."""
    return f"q{step_id}"


def parked_for(step_id: str) -> str:
    """Returns the key of the pool of tasks that wait for this step in its feeder."""
    return f"p{step_id}"


def free_to_leave(step_id: str) -> str:
    """Returns the key of the pool of idle tasks that another step may pull out of this one."""
    return f"f{step_id}"


def order_key(task: Task) -> str:
    """Returns a task's sort key: position, priority, then when it was queued or made. No two are equal."""
    stamp = task.queue_stamp if task.queued_at else stamp_of(task.id)
    return f"{task.position + 2**31:08x}{PRIORITY_RANK[task.priority]}{stamp:014x}"


def area_of(task: Task) -> Area | None:
    if task.step_id is None or task.archived_at is not None:
        return None
    return Area.QUEUED if task.queued_for_step_id == task.step_id else Area.ACTIVE


def pool_of(task: Task, phase: Phase) -> str | None:
    """The pool that a promotion can take this task from. None if it is not eligible for any."""
    if task.step_id is None or task.archived_at is not None or task.is_barred:
        return None
    if task.queued_for_step_id == task.step_id:
        return own_queue(task.step_id)
    if task.held or phase is not Phase.IDLE:
        return None
    return parked_for(task.queued_for_step_id) if task.queued_for_step_id else free_to_leave(task.step_id)


def open_pull_request_of(task: Task) -> str | None:
    if task.pull_request and task.pull_request.state is PullRequestState.OPEN and not task.archived_at:
        return task.pull_request.external_id
    return None


def can_admit(step: Step, task: Task) -> bool:
    """Whether the step can admit the task now. A barred task may enter only a step with no queue."""
    return step.has_room and not (task.is_barred and step.can_have_a_queue)


def must_give_up_slot(step: Step, task: Task) -> bool:
    """Whether the task has become barred while it holds a slot of its column, or is parked there."""
    holds_a_slot = task.wip_admitted and step.can_have_a_queue and task.completed_at is None
    return task.is_barred and (task.is_parked or holds_a_slot)


def is_backed_up(step: Step, later: Step | None) -> bool:
    return later is not None and later.queued_count >= (step.back_pressure_at or 1)


def column_for_new(task: Task, target: Step, feeder: Step | None) -> Step:
    """Returns the column for a new task: its target, or the feeder if the target has no room."""
    if target.has_room or feeder is None or task.is_barred:
        return target
    if not feeder.is_full:
        return feeder
    if target.is_full:
        cause = f"{_with_load(target)} and its feeder {_with_load(feeder)} are full."
    else:
        cause = f"{target.name} is held back by a later queue, and its feeder {_with_load(feeder)} is full."
    raise Refusal(Code.CAPACITY_CONFLICT, f"{cause} Raise a limit, or move a task on.", "step_id")


def would_bounce_back(source: Step, destination: Step) -> bool:
    """Whether `source` would at once pull back a task that is moved to `destination`."""
    return source.pull_from_step_id == destination.id and not destination.starts_an_agent


def feeder_cycle(step: Step, steps: Mapping[str, Step]) -> list[Step] | None:
    """The chain of feeders that leads from `step` back to itself, if there is one."""
    chain = [step]
    while (feeder_id := chain[-1].pull_from_step_id) and len(chain) <= len(steps):
        if feeder_id == step.id:
            return [*chain, step]
        chain.append(steps[feeder_id])
    return None


def _with_load(step: Step) -> str:
    return f"{step.name} ({step.admitted_count}/{step.wip_limit})"
