"""Brings tasks back from the archive, and starts again the work that it cut short."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.archiving import FOLDER_IS_NEEDED
from wipline.domain.engine.transitions import mark_attended
from wipline.domain.model import placement
from wipline.domain.model.sessions import Session, SessionState, Turn
from wipline.domain.model.tasks import BeforeArchive, LaunchState, Task
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Workplace
from wipline.domain.operations import (
    actions,
    admission,
    blocking,
    cards,
    history,
    launches,
    message_queues,
    retries,
    sessions,
)

Place = Callable[[Task, BeforeArchive], Task]
"""Returns a card that is no longer archived, admitted or queued."""


def unarchive(tx: Transaction, members: Sequence[Task]) -> None:
    """Has each task arrive as by a fresh move, in the step that it was queued for or else in its column."""
    in_order = _in_order_of_return(tx, members, lambda task: task.return_step_id or task.step_id)
    _bring_back(tx, in_order, lambda task, _: _arrive_afresh(tx, task))


def undo(tx: Transaction, members: Sequence[Task]) -> None:
    """Gives each task its place back. One that finds its slot taken waits at the front."""
    in_order = _in_order_of_return(tx, members, lambda task: task.step_id)
    _bring_back(tx, in_order, partial(_take_old_place, tx, _positions_at_the_front(tx, in_order)))
    if queued := [task for task in members if task.return_step_id]:
        since = min(task.archived_at or 0 for task in queued)
        history.reopen_visits(tx, (tx.get(Task, task.id) for task in queued), since)


def _in_order_of_return(
    tx: Transaction, members: Sequence[Task], step_id_of: Callable[[Task], str | None]
) -> list[Task]:
    """Sorts tasks so that none takes a slot from another that had a better claim to it.

    A step's cards come before those of its feeder, and those that held a slot before those that waited.
    """

    def rank(task: Task) -> tuple[int, bool, str]:
        feeders, step = 0, tx.find(Step, step_id_of(task) or "")
        while step and step.pull_from_step_id:
            feeders, step = feeders + 1, tx.get(Step, step.pull_from_step_id)
        queued_at = task.before_archive.queued_at if task.before_archive else None
        was_queued = task.return_step_id is not None and task.return_step_id == step_id_of(task)
        return -feeders, was_queued, placement.order_key(replace(task, queued_at=queued_at))

    return sorted(members, key=rank)


def _bring_back(tx: Transaction, members: Sequence[Task], place: Place) -> None:
    returning = {task.id for task in members}
    sessions.prefetch(tx, list(returning))
    for task in members:
        task = mark_attended(tx, tx.get(Task, task.id))
        task = blocking.with_dependencies(tx, task, task.depends_on_ids or (), returning)
        before = task.before_archive
        if before is None or before.step_id != task.step_id:
            task, before = replace(task, stopped_actions=None), BeforeArchive()
        task = _with_its_work(tx, replace(task, archived_at=None, before_archive=None), before)
        task = _admit_ephemeral(tx, task) if task.ephemeral else place(task, before)
        task = cards.save(tx, replace(task, return_step_id=None))
        if task.session_id:
            _reopen_session(tx, task, before)


def _with_its_work(tx: Transaction, task: Task, before: BeforeArchive) -> Task:
    """Returns the task with the launch that the archive took, which its admission fires."""
    task = replace(task, turn_begun=before.turn_begun)
    if not task.entered:
        # These were the exit actions of its last step, which need no slot here.
        task = actions.resume(tx, task)
    if before.launch_id is None:
        return task
    launch = retries.copy_launch(tx, before.launch_id, has_run=before.launch_had_run)
    if before.launch_failed:
        return replace(task, launch_id=launch.id, launch_state=LaunchState.FAILED, launch_error=task.error)
    return replace(task, launch_id=launch.id, launch_state=LaunchState.DEFERRED)


def _admit_ephemeral(tx: Transaction, task: Task) -> Task:
    task = replace(task, admitted_at=tx.now())
    return launches.fire(tx, task) if task.launch_state is LaunchState.DEFERRED else task


def _arrive_afresh(tx: Transaction, task: Task) -> Task:
    step = tx.find(Step, task.return_step_id or "") or tx.get(Step, str(task.step_id))
    return _arrive(tx, replace(task, position=0), step)


def _arrive(tx: Transaction, task: Task, step: Step) -> Task:
    if step.id != task.step_id:
        task = admission.leave(tx, task)
    return admission.arrive(
        tx, replace(task, awaits_signal=task.awaits_signal and step.requires_signal), step
    )


def _take_old_place(tx: Transaction, fronts: dict[str, int], task: Task, before: BeforeArchive) -> Task:
    column, target = tx.get(Step, str(task.step_id)), tx.find(Step, task.return_step_id or "")
    if before.step_id is None or (before.queued_at and target is None):
        return _arrive_afresh(tx, task)
    if target is None:
        back = _arrive(tx, task, column)
        if back.queued_at:
            return replace(back, position=fronts[task.id])
        return replace(back, completed_at=back.completed_at and (task.completed_at or back.completed_at))
    if target.pull_from_step_id == column.id and not (column.is_full or task.is_barred):
        back = admission.queue(tx, task, column, target)
    else:
        back = _arrive(tx, task, target)
    queued_at = back.queued_at and before.queued_at
    return replace(back, position=task.position, queued_at=queued_at, queue_stamp=task.queue_stamp)


def _positions_at_the_front(tx: Transaction, in_order: Sequence[Task]) -> dict[str, int]:
    """Returns, for each card that was admitted, a position ahead of all that are queued for its step."""
    admitted = [task for task in in_order if task.step_id and not task.return_step_id]
    left = Counter(str(task.step_id) for task in admitted)
    fronts = {step_id: cards.first_queued_position(tx, step_id) for step_id in left}
    for task in in_order:
        if task.return_step_id in fronts:
            fronts[task.return_step_id] = min(fronts[task.return_step_id], task.position)
    positions = {}
    for task in admitted:
        step_id = str(task.step_id)
        positions[task.id] = min(fronts[step_id], 0) - left[step_id]
        left[step_id] -= 1
    return positions


def _reopen_session(tx: Transaction, task: Task, before: BeforeArchive) -> None:
    session = tx.get(Session, str(task.session_id))
    # If it has to wait, its next stay will remember this time as `waited_since`.
    stay = (task.admitted_at or task.queued_at) if before.had_worked else session.stay
    sessions.save(tx, replace(session, state=SessionState.IDLE, error=None, stay=stay))
    queue = message_queues.of(tx, session.id)
    claimed = [each for each in queue.entries if each.id in before.claimed_ids]
    if before.cut_turn_id:
        # Claimed, as by Send Now: Auto-run holds back only the messages after this turn.
        claimed = retries.copy_messages(tx, tx.get(Turn, before.cut_turn_id).messages)
    message_queues.save(tx, message_queues.with_claimed(queue, claimed), run=before.was_flowing or None)
    if (workplace := tx.find(Workplace, task.id)) and workplace.kept_because == FOLDER_IS_NEEDED:
        tx.put(replace(workplace, kept_because=None))
