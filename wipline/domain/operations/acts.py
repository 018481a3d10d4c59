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
    """Records a change that archives a task, brings it back or takes it to another column."""
    if (before.archived_at is None) != (after.archived_at is None):
        record(tx, after.id, ActKind.ARCHIVED if after.archived_at else ActKind.UNARCHIVED, cause=cause)
    elif after.step_id and after.step_id != before.step_id and not after.archived_at:
        record(tx, after.id, ActKind.MOVED, tx.get(Step, after.step_id).name, cause)
