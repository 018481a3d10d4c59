"""Writes a task's history, in the transaction of the change that it tells of."""

from wipline.domain.core import limits
from wipline.domain.core.events import Cause, StoredActor
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.acts import Act, ActKind
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Step

DETAIL_CHARACTERS = 300


def record(
    tx: Transaction, task_id: str, kind: ActKind, detail: str | None = None, cause: Cause | None = None
) -> None:
    """Adds an act to a task's history. With a `cause` of its own, it is not that of the command's actor."""
    act = Act(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        task_id=task_id,
        kind=kind,
        actor=tx.actor.stored if cause in (None, tx.actor.cause) else StoredActor(cause=cause),
        occurred_at=tx.now(),
        detail=detail and limits.cut(detail, DETAIL_CHARACTERS),
    )
    tx.put(act)


def record_placement(tx: Transaction, before: Task, after: Task, cause: Cause | None) -> None:
    """Records a change that archives a task, brings it back, moves it, queues it or admits it."""
    if (before.archived_at is None) != (after.archived_at is None):
        record(tx, after.id, ActKind.ARCHIVED if after.archived_at else ActKind.UNARCHIVED, cause=cause)
    elif after.step_id and not after.archived_at and (kind := _kind_of_move(before, after)):
        record(tx, after.id, kind, tx.get(Step, after.queued_for_step_id or after.step_id).name, cause)


def _kind_of_move(before: Task, after: Task) -> ActKind | None:
    if after.queued_for_step_id:
        return ActKind.QUEUED if after.queued_for_step_id != before.queued_for_step_id else None
    if after.step_id != before.step_id:
        return ActKind.MOVED
    return ActKind.ADMITTED if before.queued_for_step_id == after.step_id else None
