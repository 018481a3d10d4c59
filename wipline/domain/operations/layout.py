"""Reads and rearranges a workflow's steps, in board order."""

import sqlalchemy as sa

from wipline.domain.core.events import EventKind
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Step, StepChange, steps
from wipline.domain.operations import history, stalls

_IN_ORDER = steps.select().where(steps.c.workflow_id == sa.bindparam("workflow")).order_by(steps.c.position)


class _StepIds(dict[str, list[str]]):
    """The ids of each workflow's steps, in board order."""


def steps_of(tx: Transaction, workflow_id: str) -> list[Step]:
    step_ids = tx.cached(_StepIds)
    if workflow_id not in step_ids:
        step_ids[workflow_id] = [step.id for step in tx.select(Step, _IN_ORDER, workflow=workflow_id)]
    return [tx.get(Step, step_id) for step_id in step_ids[workflow_id]]


def start_step(tx: Transaction, workflow_id: str) -> Step:
    in_order = steps_of(tx, workflow_id)
    return next((step for step in in_order if step.is_start), in_order[0])


def step_or_start(tx: Transaction, workflow_id: str, step_id: str | None) -> Step:
    """Returns the workflow's step with this id, or with no id its start step."""
    if step_id is None:
        return start_step(tx, workflow_id)
    step = tx.get(Step, step_id, "step_id")
    if step.workflow_id != workflow_id:
        raise invalid(f"{step.name} is in another workflow. Name a step of this one.", "step_id")
    return step


def arrange(tx: Transaction, workflow_id: str, in_order: list[Step]) -> None:
    """Makes these the workflow's steps, and saves each one that is new or different."""
    earlier = steps_of(tx, workflow_id)
    for position, step in enumerate(in_order):
        positioned = replace(step, position=position)
        if positioned != (before := tx.find(Step, step.id)):
            if before and before.wip_limit != step.wip_limit:
                history.record_limit(tx, before)
            tx.put(positioned)
            tx.record(StepChange(kind=EventKind.STEP_CHANGED, step=positioned))
    tx.cached(_StepIds)[workflow_id] = [step.id for step in in_order]
    stalls.review_changes(tx, earlier, in_order)


def remove_step(tx: Transaction, step_id: str) -> None:
    step = tx.get(Step, step_id)
    history.erase(tx, step.id)
    tx.delete(step)
    tx.record(StepChange(kind=EventKind.STEP_CHANGED, step=step, deleted=True))


def step_of(tx: Transaction, task: Task) -> Step | None:
    return tx.get(Step, task.step_id) if task.step_id else None
