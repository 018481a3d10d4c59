"""How a task leaves a step, arrives at one, and is promoted. Every way onto the board comes through here.

Apart from `promote` and `depend_on`, these take a task and return it changed. The caller saves it, which
makes one event.
"""

from collections.abc import Collection

from wipline.domain.core.events import Cause
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model import placement
from wipline.domain.model.tasks import IN_PROGRESS, LaunchState, Lifetime, Task, TurnSource
from wipline.domain.model.workflows import Step
from wipline.domain.operations import actions, blocking, cards, ceilings, jobs, launches
from wipline.domain.operations.layout import arrange, steps_of
from wipline.domain.operations.pools import Pools


def arrive(tx: Transaction, task: Task, step: Step) -> Task:
    """Admits the task to the step, or queues it there. So a move never fails for want of room."""
    task = ceilings.screen(tx, task, step)
    return admit(tx, task, step) if placement.can_admit(step, task) else queue(tx, task, step, step)


def arrive_new(tx: Transaction, task: Task, target: Step) -> Task:
    """Admits or queues a new task. Unlike one that is moved, it can be parked in the target's feeder."""
    column = column_for_new(tx, task, target)
    return arrive(tx, task, target) if column.id == target.id else queue(tx, task, column, target)


def column_for_new(tx: Transaction, task: Task, target: Step) -> Step:
    feeder = tx.get(Step, target.pull_from_step_id) if target.pull_from_step_id else None
    return placement.column_for_new(task, target, feeder)


def queue(tx: Transaction, task: Task, column: Step, target: Step) -> Task:
    """Queues the task for `target`, standing in `column`. Its launch waits with it."""
    return replace(
        with_launch_deferred(task),
        workflow_id=column.workflow_id,
        step_id=column.id,
        wip_admitted=column.id != target.id and column.is_limited,
        queued_for_step_id=target.id,
        queued_at=tx.now(),
        queue_stamp=tx.stamp(),
        admitted_at=None,
        completed_at=None,
    )


def recall(task: Task) -> Task:
    """Brings a parked task into its step's own queue, with its queue time and its launch."""
    return replace(task, step_id=task.queued_for_step_id, wip_admitted=False, held=False)


def enter_once_unbarred(tx: Transaction, task: Task) -> Task:
    """Enters a task that is no longer barred, if it was admitted to a step with no queue meanwhile."""
    return enter(tx, task, tx.get(Step, task.step_id)) if task.step_id and task.admitted_at else task


def depend_on(tx: Transaction, task: Task, task_ids: Collection[str]) -> None:
    """Saves the task with these dependencies, and releases it if none blocks it any more."""
    after = blocking.with_dependencies(tx, task, task_ids)
    cards.save(tx, enter_once_unbarred(tx, after) if task.blocked_by_ids else after)


def with_launch_deferred(task: Task) -> Task:
    return replace(task, launch_state=LaunchState.DEFERRED) if task.launch_id else task


def admit(tx: Transaction, task: Task, step: Step) -> Task:
    """Gives the task a slot of the step, and runs the step's entry actions."""
    return enter(tx, begin_stay(tx, task, step), step)


def begin_stay(tx: Transaction, task: Task, step: Step) -> Task:
    """Begins a stay, without the step's entry actions."""
    now = tx.now()
    jobs.archive_later(tx, task.id, now, step)
    return replace(
        task,
        workflow_id=step.workflow_id,
        step_id=step.id,
        wip_admitted=True,
        queued_for_step_id=None,
        queued_at=None,
        admitted_at=now,
        waited_since=task.queued_at if task.queued_for_step_id == step.id else None,
        completed_at=now if step.completes_task else None,
    )


def enter(tx: Transaction, task: Task, step: Step) -> Task:
    """Runs the step's entry actions unless the task has, and fires its launch if an agent should start."""
    if task.is_barred:
        return task
    if task.entered:
        # It was barred or archived after it had entered, and its work has waited with it.
        task = actions.resume(tx, task)
        return launches.fire(tx, task) if task.launch_state is LaunchState.DEFERRED else task
    task = replace(actions.run(tx, task, step.on_enter), entered=True, awaits_signal=step.requires_signal)
    if task.begun_at is None and (step.is_limited or step.starts_an_agent) and not step.completes_task:
        task = replace(task, begun_at=task.admitted_at if step.is_limited else tx.now())
    # A message that brought the task here is this stay's first prompt.
    if step.starts_an_agent and task.turn_begun is not TurnSource.MESSAGE:
        return launches.fire(tx, task)
    if task.launch_state is LaunchState.DEFERRED:
        if not any(other.pull_from_step_id == step.id for other in steps_of(tx, step.workflow_id)):
            return launches.fire(tx, task)
        tx.cached(cards.Unsettled).arriving_task_ids.append(task.id)
    return task


def leave(tx: Transaction, task: Task) -> Task:
    """Ends the task's stay, and runs its step's exit actions."""
    exit_actions = tx.get(Step, task.step_id).on_exit if task.entered and task.step_id else ()
    left = actions.cancel_long(tx, actions.cancel_failed(tx, task)).reset(Lifetime.STAY).reset(Lifetime.TURN)
    task = replace(
        left,
        # A turn that is under way goes with the task.
        turn_begun=task.turn_begun,
        work=task.work if task.work in IN_PROGRESS else None,
        begun_at=None if task.completed_at else task.begun_at,
    )
    return actions.run(tx, task, exit_actions)


def move(tx: Transaction, task: Task, step: Step) -> Task:
    """Takes the task out of its column, and has it arrive at the step.

    Its launch is cancelled, unless this move is a turn-start action of that launch, which then goes with it.
    """
    if task.step_id is None or task.step_id == step.id:
        return task
    held = placement.would_bounce_back(tx.get(Step, task.step_id), step)
    is_starting_a_turn = task.turn_begun is TurnSource.LAUNCH and task.launch_state is LaunchState.READY
    task = (
        replace(task, launch_state=LaunchState.DEFERRED) if is_starting_a_turn else launches.cancel(tx, task)
    )
    return arrive(tx, replace(leave(tx, task), held=held), step)


def promote(tx: Transaction) -> None:
    """Admits waiters, until no step has both room and an eligible waiter."""
    unsettled = tx.cached(cards.Unsettled)
    while unsettled.workflow_ids:
        # First, so that a task that has just lost its last blocker has its turn at the slot.
        _update_dependents(tx, unsettled)
        workflow_id = next(iter(unsettled.workflow_ids))
        if not _promote_one(tx, workflow_id):
            del unsettled.workflow_ids[workflow_id]
    # A launch that came with a task fires where the task has come to rest.
    for task_id in unsettled.arriving_task_ids:
        if (task := tx.get(Task, task_id)).launch_state is LaunchState.DEFERRED and task.admitted_at:
            cards.save(tx, launches.fire(tx, task))
    unsettled.workflow_ids.clear()
    unsettled.arriving_task_ids.clear()


def mark_for_promotion(tx: Transaction, workflow_id: str) -> None:
    """Has `promote` look at a workflow, after a change that can open a slot without touching a task."""
    tx.cached(cards.Unsettled).workflow_ids[workflow_id] = None


def _update_dependents(tx: Transaction, unsettled: cards.Unsettled) -> None:
    while task_ids := list(unsettled.depended_on_ids):
        unsettled.depended_on_ids.clear()
        for task_id in blocking.dependents_of(tx, task_ids):
            task = tx.get(Task, task_id)
            depend_on(tx, task, task.depends_on_ids or ())


def _update_back_pressure(tx: Transaction, workflow_id: str) -> list[Step]:
    steps = steps_of(tx, workflow_id)
    if any(step.back_pressure_step_id or step.backed_up for step in steps):
        by_id: dict[str | None, Step] = {step.id: step for step in steps}
        steps = [
            replace(step, backed_up=placement.is_backed_up(step, by_id.get(step.back_pressure_step_id)))
            for step in steps
        ]
        arrange(tx, workflow_id, steps)
    return steps


def _promote_one(tx: Transaction, workflow_id: str) -> bool:
    for step in _update_back_pressure(tx, workflow_id):
        if step.has_room and (waiter := _first_waiter(tx, step)):
            if waiter.step_id != step.id:
                waiter = leave(tx, waiter)
            cards.save(tx, arrive(tx, waiter, step), Cause.WIP_PULL)
            return True
    return False


def _first_waiter(tx: Transaction, step: Step) -> Task | None:
    if step.queued_here_count and (waiter := tx.cached(Pools).first(tx, placement.own_queue(step.id))):
        return waiter
    if step.pull_from_step_id is None:
        return None
    pools = [placement.parked_for(step.id)] if step.parked_count else []
    if step.is_limited:
        pools.append(placement.free_to_leave(step.pull_from_step_id))
    firsts = filter(None, (tx.cached(Pools).first(tx, pool) for pool in pools))
    return min(firsts, key=lambda task: task.order_key, default=None)
