"""Writes the history, in the transaction of the change that it tells of."""

from collections.abc import Iterable

from msgspec.structs import asdict

from wipline.domain.core.ids import Micros
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.history import (
    Completion,
    OpenVisit,
    PastLimit,
    Spending,
    Visit,
    completions,
    during,
    key_at,
    open_visits,
    past_limits,
    spendings,
    visits,
)
from wipline.domain.model.sessions import Usage
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Step


def record_change(tx: Transaction, before: Task | None, after: Task | None) -> None:
    """Writes the visits that a change to a task has ended, and its completion."""
    if before:
        going_on = [(visit.step_id, visit.arrived_at) for visit in open_visits(after)]
        for visit in open_visits(before):
            if (visit.step_id, visit.arrived_at) not in going_on:
                _record_visit(tx, visit)
    if after and after.completed_at and not (before and before.completed_at):
        completion = Completion(
            id=key_at(after.workflow_id, after.completed_at),
            workspace_id=tx.workspace_id,
            task_id=after.id,
            begun_at=min(after.begun_at or after.created_at, after.completed_at),
            completed_at=after.completed_at,
        )
        tx.put(completion)


def _record_visit(tx: Transaction, visit: OpenVisit) -> None:
    now = tx.now()
    # The clock may have been set back since it began, and no length is negative.
    admitted_at = visit.admitted_at and min(visit.admitted_at, now)
    visit = visit._replace(arrived_at=min(visit.arrived_at, admitted_at or now), admitted_at=admitted_at)
    key = key_at(visit.step_id, now)
    tx.put(Visit(id=key, workspace_id=tx.workspace_id, ended_at=now, **visit._asdict()))


def record_limit(tx: Transaction, step: Step) -> None:
    """Writes the limit that a step has had until now."""
    now = tx.now()
    fields = {"workspace_id": tx.workspace_id, "step_id": step.id}
    tx.put(PastLimit(id=key_at(step.id, now), wip_limit=step.wip_limit, ended_at=now, **fields))


def reopen_visits(tx: Transaction, tasks: Iterable[Task], since: Micros) -> None:
    """Deletes the rows, written after `since`, of visits that these tasks are in again.

    Otherwise the time that they had waited would be counted twice.
    """
    going_on = {(visit.step_id, visit.arrived_at) for task in tasks for visit in open_visits(task)}
    for step_id in sorted({step_id for step_id, _ in going_on}):
        for visit in tx.select(Visit, visits.select().where(during(visits, step_id, since))):
            if (step_id, visit.arrived_at) in going_on:
                tx.delete(visit)


def record_usage(tx: Transaction, task: Task, usage: Usage) -> None:
    key = key_at(task.workflow_id, tx.now())
    tx.put(Spending(id=key, workspace_id=tx.workspace_id, task_id=task.id, **asdict(usage)))


def erase(tx: Transaction, owner_id: str) -> None:
    """Deletes the history of a step or a workflow that is being deleted."""
    for table in (visits, past_limits, completions, spendings):
        tx.execute(table.delete().where(during(table, owner_id)))
