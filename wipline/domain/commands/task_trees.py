"""Archives, unarchives and deletes tasks, alone or with their descendants."""

from collections.abc import Sequence

from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import walk
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.engine.transitions import mark_attended
from wipline.domain.model.sessions import Session, SessionState
from wipline.domain.model.tasks import Dependency, Lifetime, Task, Work, tasks
from wipline.domain.model.workflows import Step
from wipline.domain.operations import (
    actions,
    admission,
    blocking,
    budgets,
    cards,
    jobs,
    launches,
    message_queues,
    sessions,
    turns,
)


class ArchiveTask(Command[list[Task]], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str
    cascade: bool = False

    def run(self, tx: Transaction) -> list[Task]:
        members = [task for task in members_of(tx, self.id, self.cascade) if not task.archived_at]
        sessions.prefetch(tx, [task.id for task in members])
        # One time for the whole tree: it is how a restore knows what this archive took.
        now = tx.now()
        for task in members:
            cards.save(tx, _with_what_was_left(_archived(_stop(tx, task), now), task))
        return settle_and_get(tx, [task.id for task in members])


class UnarchiveTask(Command[list[Task]], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str

    def run(self, tx: Transaction) -> list[Task]:
        archived_at = tx.get(Task, self.id).archived_at
        if archived_at is None:
            return []
        members = [task for task in members_of(tx, self.id, True) if task.archived_at == archived_at]
        sessions.prefetch(tx, [task.id for task in members])
        returning = {task.id for task in members}
        # Those that held a slot go first, so that undoing an archive gives them their slots back.
        for task in sorted(members, key=lambda task: task.return_step_id is not None):
            task = blocking.with_dependencies(
                tx, mark_attended(tx, task), task.depends_on_ids or (), returning
            )
            cards.save(tx, _restore(tx, task))
            if task.session_id:
                sessions.save(
                    tx, replace(tx.get(Session, task.session_id), state=SessionState.IDLE, error=None)
                )
        return settle_and_get(tx, [task.id for task in members])


class DeleteTask(Command[None], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str
    cascade: bool = False

    def run(self, tx: Transaction) -> None:
        delete_all(tx, members_of(tx, self.id, self.cascade))


def delete_all(tx: Transaction, members: Sequence[Task]) -> None:
    """Deletes these tasks and all that is theirs. Children that are not among them become roots."""
    task_ids = [task.id for task in members]
    sessions.prefetch(tx, task_ids)
    for task in reversed(members):
        cards.remove(tx, _stop(tx, task))
        for other_id in task.depends_on_ids or ():
            tx.delete_by_id(Dependency, blocking.link_id(tx, task.id, other_id))
    sessions.erase_history(tx, task_ids)
    budgets.delete_unused(tx, members)
    for child in tx.select_by(Task, "parent_id", *task_ids):
        cards.save(tx, replace(child, parent_id=None))


def members_of(tx: Transaction, root_id: str, cascade: bool) -> list[Task]:
    """Returns the task, and with `cascade` its descendants."""
    task_ids = walk(tx.flush(), root_id, tasks.c.parent_id, tasks.c.id) if cascade else [root_id]
    tx.prefetch(Task, task_ids)
    return [tx.get(Task, task_id) for task_id in task_ids]


def _stop(tx: Transaction, task: Task) -> Task:
    if task.session_id:
        turns.abort(tx, task.id)
        sessions.end(tx, task.session_id)
        # As after Cancel, so that a restore starts nothing by itself.
        queue = message_queues.of(tx, task.session_id)
        message_queues.save(tx, queue, run=False if queue.entries else None)
        jobs.clean_up(tx, task.id)
    return actions.cancel_pending(tx, launches.cancel(tx, tx.get(Task, task.id))).reset(Lifetime.TURN)


def _with_what_was_left(archived: Task, before: Task) -> Task:
    """Marks an archived task whose work was cut short.

    Unarchiving runs no entry action again, so the task would otherwise pass for one that is done.
    """
    if not before.entered or before.completed_at:
        return archived
    if before.work or before.launch_id or before.action_job_ids or before.turn_complete_due:
        return replace(archived, work=Work.FAILED if before.work is Work.FAILED else Work.CANCELLED)
    return replace(archived, pending_move=before.pending_move if before.awaits_approval else None)


def _archived(task: Task, now: Micros) -> Task:
    return replace(
        task,
        archived_at=now,
        return_step_id=task.queued_for_step_id,
        wip_admitted=False,
        queued_for_step_id=None,
        queued_at=None,
        admitted_at=None,
    )


def _restore(tx: Transaction, task: Task) -> Task:
    restored = replace(task, archived_at=None, return_step_id=None, position=0)
    if task.step_id is None:
        return replace(restored, admitted_at=tx.now())
    step = (task.return_step_id and tx.find(Step, task.return_step_id)) or tx.get(Step, task.step_id)
    if step.id != task.step_id:
        restored = admission.leave(tx, restored)
    restored = replace(restored, awaits_signal=restored.awaits_signal and step.requires_signal)
    return admission.arrive(tx, restored, step)
