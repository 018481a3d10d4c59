"""Stops a task's work and takes it off the board, with a note of what `unarchiving` must give back."""

from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.situations import has_worked_in_this_step
from wipline.domain.model.messages import Message
from wipline.domain.model.sessions import Session, SessionState, Stop, Turn
from wipline.domain.model.tasks import (
    BeforeArchive,
    LaunchState,
    Lifetime,
    Task,
    TurnSource,
    Work,
)
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import actions, cards, jobs, launches, message_queues, sessions, turns

FOLDER_IS_NEEDED = "An action was cut short, and will need the folder if the task is brought back."


def archive(tx: Transaction, task: Task, now: Micros) -> None:
    turn = turns.current(tx, task.id)
    turn = turn if turn and turn.stay == task.admitted_at else None
    before = _before_archive(tx, task, turn)
    _end_session(tx, task)
    stopped = actions.stop(tx, tx.get(Task, task.id))
    # The row of a launch that will be given back must stay.
    stopped = stopped.reset(Lifetime.LAUNCH) if before.launch_id else launches.cancel(tx, stopped)
    if turn and turn.stop is Stop.CANCELLED:
        # A person had cancelled it already, so it stays cancelled.
        stopped = replace(stopped, work=Work.CANCELLED, stopped_turn_id=turn.id)
    _clean_up(tx, stopped)
    archived = replace(
        stopped,
        archived_at=now,
        return_step_id=task.queued_for_step_id,
        before_archive=before,
        turn_begun=None,
        stalled=False,
        # A move that an agent has asked for in this turn goes with the turn.
        pending_move=None if turn else stopped.pending_move,
        wip_admitted=False,
        queued_for_step_id=None,
        queued_at=None,
        admitted_at=None,
    )
    cards.save(tx, archived)


def stop(tx: Transaction, task: Task) -> Task:
    """Ends all the work of a task that is about to be deleted, and returns the task."""
    _end_session(tx, task)
    if task.session_id:
        jobs.clean_up(tx, task.id)
    return actions.cancel_pending(tx, launches.cancel(tx, tx.get(Task, task.id))).reset(Lifetime.TURN)


def _before_archive(tx: Transaction, task: Task, turn: Turn | None) -> BeforeArchive:
    session = sessions.live_session(tx, task)
    is_wanted = turn is not None and turn.stop not in (Stop.CANCELLED, Stop.REPLACED)
    cut = turn if is_wanted else None
    # A launch that has not fired yet is dropped, as it is by a move.
    waiting_launch_id = task.launch_id if task.entered or task.ephemeral else None
    cut_launch_id = cut.launch_id if cut else None
    launch_id = waiting_launch_id or cut_launch_id
    # So that the turn-start actions of that launch do not run twice.
    turn_begun = TurnSource.LAUNCH if cut_launch_id else task.turn_begun
    return BeforeArchive(
        step_id=task.step_id,
        queued_at=task.queued_at,
        launch_id=launch_id,
        launch_had_run=launch_id is not None and launch_id != task.launch_id,
        launch_failed=task.launch_state is LaunchState.FAILED,
        turn_begun=turn_begun if launch_id or turn_begun is TurnSource.MESSAGE else None,
        cut_turn_id=cut.id if cut and cut.is_handed_over and not cut_launch_id else None,
        had_worked=session is not None and has_worked_in_this_step(session, task),
        claimed_ids=tuple(message.id for message in _claimed(tx, session, cut)) if session else (),
        was_flowing=session is not None
        and session.state is not SessionState.FAILED
        and message_queues.auto_run(tx, session.id),
    )


def _claimed(tx: Transaction, session: Session, cut: Turn | None) -> tuple[Message, ...]:
    """Returns the messages that Send Now or a retry has put first, and that no agent has been given."""
    if cut and cut.sent_now and not cut.is_handed_over:
        return cut.messages
    return message_queues.of(tx, session.id).claimed


def _end_session(tx: Transaction, task: Task) -> None:
    if task.session_id:
        turns.abort(tx, task.id)
        sessions.end(tx, task.session_id)
        # As after Cancel, so that its messages do not run if a watch brings it back for other work.
        queue = message_queues.of(tx, task.session_id)
        message_queues.save(tx, queue, run=False if queue.entries else None)


def _clean_up(tx: Transaction, task: Task) -> None:
    if not (task.session_id and (workplace := tx.find(Workplace, task.id))):
        return
    if task.stopped_actions and not task.stopped_actions.has_failed:
        # Only an agent's start makes a folder again.
        tx.put(replace(workplace, kept_because=FOLDER_IS_NEEDED))
    else:
        jobs.clean_up(tx, task.id)
