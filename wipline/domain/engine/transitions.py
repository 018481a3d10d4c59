"""What a workflow does when a turn starts, completes or fails, and the moves that follow."""

from wipline.domain.core.events import Cause
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import Origin
from wipline.domain.model.sessions import SessionState
from wipline.domain.model.task_state import MOVES_WITHOUT_A_PERSON
from wipline.domain.model.tasks import (
    IN_PROGRESS,
    Backlog,
    LaunchState,
    Lifetime,
    PendingMove,
    Task,
    TurnSource,
    Work,
)
from wipline.domain.model.workflows import Step
from wipline.domain.operations import (
    actions,
    admission,
    budgets,
    cards,
    launches,
    message_queues,
    prompts,
    sessions,
)
from wipline.domain.operations.layout import step_of, steps_of


def reset_loop_guard(tx: Transaction, task: Task) -> Task:
    """Returns the task with its count of automatic moves at zero, if the actor is a person."""
    return replace(task, automatic_moves=0, loop_guarded=False) if tx.actor.is_a_person else task


def mark_attended(tx: Transaction, task: Task) -> Task:
    """Returns the task with its loop guard reset and its turns refilled, if the actor is a person."""
    return reset_loop_guard(tx, budgets.refill(tx, task)) if tx.actor.is_a_person else task


def resume_after_failure(tx: Transaction, task_id: str) -> None:
    """Clears what a failure has stopped, if the actor is a person.

    Nobody else may set the queue going again, or a broken agent would use it all up.
    """
    if not tx.actor.is_a_person:
        return
    task = replace(mark_attended(tx, tx.get(Task, task_id)), reminded=False, sent_back_by=None)
    if task.launch_state is LaunchState.FAILED:
        task = launches.fire(tx, task)
    will_send = task.backlog in (Backlog.FLOWING, Backlog.EDITING)
    if will_send and _awaits_a_long_entry_action(tx, task):
        # A message to a task that is about to be merged must not come too late.
        task = _returned(tx, task)
    if task.admitted_at and will_send:
        task = skip_failed_action(tx, task)
    cards.save(tx, task)
    if (session := sessions.live_session(tx, task)) and session.state is SessionState.FAILED:
        sessions.save(tx, replace(session, state=SessionState.IDLE, error=None))
    cards.mark_for_advance(tx, task_id)


def _awaits_a_long_entry_action(tx: Transaction, task: Task) -> bool:
    step = step_of(tx, task)
    if not (step and (task.action_job_ids or task.stopped_actions or not task.entered)):
        return False
    is_long = any(action.plugin and tx.catalog.action_is_long(action.plugin) for action in step.on_enter)
    return is_long and _step_to_return_to(tx, task) is not None


def skip_failed_action(tx: Transaction, task: Task) -> Task:
    """Gives up on a failed action, and on the move that waited for it to succeed."""
    if not task.action_failed:
        return task
    return replace(actions.cancel_pending(tx, task), pending_move=None, error=None)


def run_turn_start_actions(tx: Transaction, task: Task, source: TurnSource, *, with_actions: bool) -> Task:
    """Runs the step's turn-start actions, and returns the task without its last turn's failure or move."""
    # The turn-complete actions stay due until the turn is reserved, since its prompt may yet be taken back.
    is_due = task.turn_complete_due
    task = replace(task.reset(Lifetime.TURN), turn_begun=source, turn_complete_due=is_due, error=None)
    step = step_of(tx, task)
    return actions.run(tx, task, step.on_turn_start) if step and with_actions else task


def record_turn_success(tx: Transaction, task_id: str) -> None:
    """Marks the step's turn-complete actions as due, if it has any or awaits a signal."""
    task = tx.get(Task, task_id)
    step = step_of(tx, task)
    if step and (step.on_turn_complete or task.awaits_signal):
        cards.save(tx, replace(task, turn_complete_due=True))


def complete_turn(tx: Transaction, task: Task) -> None:
    """Runs the step's turn-complete actions, or reminds an agent that has not given its signal."""
    task = replace(task, turn_complete_due=False)
    # An agent that moves its own task has said that it is done, and where the task goes.
    agents_move = task.pending_move if task.pending_move and task.pending_move.cause is Cause.AGENT else None
    if task.awaits_signal and not agents_move:
        cards.save(tx, replace(task, reminded=True))
        if task.reminded:
            fail(tx, task.id, "The agent did not signal that the step is complete.", work=Work.FAILED)
        else:
            message_queues.add(tx, str(task.session_id), prompts.REMINDER, Origin.WORKFLOW)
    elif step := step_of(tx, task):
        task = actions.run(tx, task, step.on_turn_complete)
        cards.save(tx, replace(task, pending_move=agents_move or task.pending_move))


def fail(tx: Transaction, task_id: str, error: str, work: Work | None = None) -> None:
    """Records a failure on the task, and sends it to its step's failure step if there is one."""
    task = tx.get(Task, task_id)
    task = replace(task, error=error, work=work or task.work)
    step = step_of(tx, task)
    if step and step.failure_step_id and task.admitted_at:
        # It needs no approval: the point is to free the slot while nobody is there.
        task = replace(
            actions.cancel_pending(tx, task), pending_move=PendingMove(step.failure_step_id, Cause.WORKFLOW)
        )
    cards.save(tx, task)


def return_to_agent(tx: Transaction, task_id: str, text: str, origin: Origin) -> None:
    """Makes a text the agent's next message, in place of the task's pending actions and its move.

    The task goes back to the step where its agent worked, so it holds no slot here and passes any gate again.
    """
    message_queues.add(tx, str(tx.get(Task, task_id).session_id), text, origin, at_head=True)
    cards.save(
        tx, _returned(tx, tx.get(Task, task_id)), Cause.WORKFLOW if origin is Origin.WORKFLOW else None
    )


def _returned(tx: Transaction, task: Task) -> Task:
    task = replace(actions.cancel_pending(tx, task), stopped_actions=None, pending_move=None, error=None)
    if step := _step_to_return_to(tx, task):
        # As after a turn-start move, the message is the new stay's first prompt.
        return admission.move(tx, replace(task, turn_begun=TurnSource.MESSAGE), step)
    return task


def _step_to_return_to(tx: Transaction, task: Task) -> Step | None:
    """Returns the step where the task's agent worked, unless it is there or about to work where it is.

    If that step is gone, it is the nearest earlier one that starts an agent.
    """
    if task.work in IN_PROGRESS or task.launch_id or task.turn_begun or task.step_id is None:
        return None
    steps = {step.id: step for step in steps_of(tx, task.workflow_id)}
    here = steps[task.step_id].position
    earlier = [step for step in steps.values() if step.starts_an_agent and step.position <= here]
    step = steps.get(str(task.worked_in_step_id)) or (earlier[-1] if earlier else None)
    return step if step and step.id != task.step_id else None


def make_move(tx: Transaction, task: Task, move: PendingMove) -> None:
    """Makes a pending move, unless the task has made so many that the loop guard stops it."""
    if task.automatic_moves >= MOVES_WITHOUT_A_PERSON:
        cards.save(tx, replace(task, loop_guarded=True))
        return
    task = replace(task, pending_move=None, automatic_moves=task.automatic_moves + 1)
    step = tx.find(Step, move.step_id)
    cards.save(tx, admission.move(tx, task, step) if step else task, move.cause)
