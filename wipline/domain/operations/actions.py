"""Runs a step's actions. Each function returns the task, for the caller to save."""

from collections.abc import Sequence

from wipline.domain.core.events import Cause
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.checks import CheckState
from wipline.domain.model.jobs import Job
from wipline.domain.model.tasks import PendingMove, StoppedActions, Task
from wipline.domain.model.workflows import MOVES, Action, ActionKind, Step
from wipline.domain.operations import jobs, leases
from wipline.domain.operations.layout import steps_of


def run(tx: Transaction, task: Task, actions: Sequence[Action]) -> Task:
    """Runs one of a step's lists of actions. Plugins' actions become jobs, and a move becomes pending.

    `AUTO_START_AGENT` does nothing here: `admission.enter` looks for it, and fires the launch.
    """
    for action in actions:
        if action.kind in (ActionKind.ENABLE_PLAN_MODE, ActionKind.DISABLE_PLAN_MODE):
            task = replace(task, plan_mode=action.kind is ActionKind.ENABLE_PLAN_MODE)
        elif action.kind is ActionKind.RESET_AGENT_CONTEXT:
            task = replace(task, resets_context=True)
        elif action.kind is ActionKind.PLUGIN:
            job = jobs.plugin_action(tx, task.id, action)
            task = replace(task, action_job_ids=(*(task.action_job_ids or ()), job.id))
        elif action.kind in MOVES and (step_id := _destination(tx, task, action)):
            task = request_move(tx, task, step_id, Cause.WORKFLOW)
    return task


def request_move(tx: Transaction, task: Task, step_id: str, cause: Cause) -> Task:
    """Gives the task a pending move, which the engine makes once nothing holds it back."""
    is_gated = tx.get(Step, str(task.step_id)).requires_approval
    return replace(task, pending_move=PendingMove(step_id, cause, is_gated))


def completing_move_of(tx: Transaction, task: Task) -> str | None:
    """Returns the step that the workflow moves the task to when its turn ends well."""
    moves = [each for each in tx.get(Step, str(task.step_id)).on_turn_complete if each.kind in MOVES]
    return _destination(tx, task, moves[-1]) if moves else None


def cancel_pending(tx: Transaction, task: Task, keeping: int = 0) -> Task:
    """Deletes the jobs of the task's unfinished plugin actions, but for the first `keeping`."""
    job_ids = task.action_job_ids or ()
    for job_id in job_ids[keeping:]:
        tx.delete_by_id(Job, job_id)
        leases.revoke(tx, job_id)
    if keeping:
        return replace(task, action_job_ids=job_ids[:keeping])
    return replace(without_progress(task), action_job_ids=None, action_failed=False)


def stop(tx: Transaction, task: Task) -> Task:
    """Cancels the task's plugin actions and the move that waits for them, and keeps both for `resume`."""
    if not task.action_job_ids:
        return task
    pending = (tx.get(Job, job_id) for job_id in task.action_job_ids)
    actions = tuple(Action(ActionKind.PLUGIN, plugin=job.plugin, settings=job.settings) for job in pending)
    stopped = StoppedActions(actions, task.pending_move, task.action_failed)
    return replace(cancel_pending(tx, task), stopped_actions=stopped, pending_move=None)


def resume(tx: Transaction, task: Task) -> Task:
    """Gives the task back the actions that `stop` took. A move that was asked for since then wins."""
    if (stopped := task.stopped_actions) is None:
        return task
    return replace(
        run(tx, task, stopped.actions),
        stopped_actions=None,
        action_failed=stopped.has_failed,
        pending_move=task.pending_move or stopped.pending_move,
    )


def cancel_long(tx: Transaction, task: Task) -> Task:
    """Stops a long action such as a merge, and drops those that were to follow it."""
    for index, job_id in enumerate(task.action_job_ids or ()):
        if tx.catalog.action_is_long(str(tx.get(Job, job_id).plugin)):
            return cancel_pending(tx, task, keeping=index)
    return task


def without_progress(task: Task) -> Task:
    """Returns the task without what an action shows only while it runs."""
    is_checking = task.check is not None and task.check.state is CheckState.RUNNING
    return replace(task, action_wait=None, check=None if is_checking else task.check)


def cancel_failed(tx: Transaction, task: Task) -> Task:
    """Gives up on an action that failed, and on those that were to follow it."""
    return cancel_pending(tx, task) if task.action_failed else task


def _destination(tx: Transaction, task: Task, action: Action) -> str | None:
    """Returns the step that a move leads to, or None at either end of the board."""
    if action.kind is ActionKind.MOVE_TO_STEP:
        return action.step_id
    step_ids = [step.id for step in steps_of(tx, task.workflow_id)]
    index = step_ids.index(str(task.step_id)) + (1 if action.kind is ActionKind.MOVE_TO_NEXT else -1)
    return step_ids[index] if 0 <= index < len(step_ids) else None
