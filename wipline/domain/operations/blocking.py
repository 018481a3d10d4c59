"""Keeps each task's blockers true as the tasks that it depends on finish, come back or are deleted."""

from collections.abc import Collection, Sequence

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.tasks import Dependency, Task
from wipline.domain.operations import cards


def link_id(tx: Transaction, task_id: str, depends_on_id: str) -> str:
    return tx.derived_id(task_id, depends_on_id)


def with_dependencies(
    tx: Transaction, task: Task, task_ids: Collection[str], returning: Collection[str] = ()
) -> Task:
    """Returns the task with these dependencies, and with the unfinished ones as its blockers.

    A task that is `returning` from the archive in this command counts as unfinished already.
    """
    tx.prefetch(Task, task_ids)
    others = [other for task_id in task_ids if (other := tx.find(Task, task_id))]
    blockers = [
        other.id
        for other in others
        if not other.is_finished or (other.id in returning and not other.completed_at)
    ]
    return replace(
        task,
        depends_on_ids=tuple(other.id for other in others) or None,
        blocked_by_ids=tuple(blockers) or None,
    )


def dependents_of(tx: Transaction, task_ids: list[str]) -> list[str]:
    """Returns the ids of the tasks that depend on these, oldest first, and drops deleted tasks' links."""
    links = tx.select_by(Dependency, "depends_on_id", *task_ids)
    for link in links:
        if tx.find(Task, link.depends_on_id) is None:
            tx.delete(link)
    dependent_ids = sorted({link.task_id for link in links})
    tx.prefetch(Task, dependent_ids)
    tx.prefetch(Task, {each for i in dependent_ids for each in tx.get(Task, i).depends_on_ids or ()})
    return dependent_ids


def link(tx: Transaction, task_id: str, depends_on_ids: Sequence[str]) -> None:
    """Stores the rows by which a task's dependents are found."""
    for other_id in depends_on_ids:
        row_id = link_id(tx, task_id, other_id)
        row = Dependency(id=row_id, workspace_id=tx.workspace_id, task_id=task_id, depends_on_id=other_id)
        tx.put(replace(row, by_agent=tx.actor.task_id is not None))
        cards.save(tx, replace(tx.get(Task, other_id), may_have_dependents=True))
