"""Finds the tasks that hold a slot while nothing will happen to them. The engine marks those as stalled."""

from collections.abc import Sequence

from wipline.domain.core.transaction import Transaction
from wipline.domain.model.task_state import is_stalled, strands_idle_tasks
from wipline.domain.model.workflows import Step
from wipline.domain.operations import cards


def review_column(tx: Transaction, step: Step, steps: Sequence[Step]) -> None:
    """Has the engine look again at the step's cards that are marked wrongly."""
    for task in cards.in_column(tx, step.id):
        if task.stalled != is_stalled(task, step, steps):
            cards.mark_for_advance(tx, task.id)


def review_changes(tx: Transaction, before: Sequence[Step], after: Sequence[Step]) -> None:
    """Reviews each column whose tasks can stall or go on through this change to a workflow's steps."""
    were = {step.id: (step.is_limited, strands_idle_tasks(step, before)) for step in before}
    for step in after:
        if step.admitted_count and were.get(step.id) != (step.is_limited, strands_idle_tasks(step, after)):
            review_column(tx, step, after)
