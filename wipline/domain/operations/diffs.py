"""Stores a task's diff."""

from wipline.domain.core import texts
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.diffs import Diff
from wipline.domain.model.tasks import Task


def record(tx: Transaction, task: Task, diff: Diff | None) -> Task:
    """Returns the task with this diff, for the caller to save."""
    if diff is None:
        return task
    return replace(task, diff_id=texts.store_if_changed(tx, diff.text, task.diff_id), version=diff.version)
