"""The history that estimates and flow figures are worked out from. It does not expire with the event log.

A row's id is its step's or its workflow's, then its time. So a period is a range of the primary key, and
costs the same however much came before it.
"""

from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of
from wipline.domain.model.tasks import Task


class Visit(Row, frozen=True, kw_only=True):
    """A task's time at a step, queued and then admitted. It is written when it ends."""

    is_bulky = True
    workspace_id: str
    step_id: str
    arrived_at: Micros
    admitted_at: Micros | None
    ended_at: Micros
    parked: bool = False
    """True if the task only held a slot of this feeder, while it was queued for another step."""


class PastLimit(Row, frozen=True, kw_only=True):
    """The limit that a step had until it was changed."""

    is_bulky = True
    workspace_id: str
    step_id: str
    wip_limit: int
    ended_at: Micros


class Completion(Row, frozen=True, kw_only=True):
    """The record that a task was completed, with the start of its cycle time."""

    is_bulky = True
    workspace_id: str
    task_id: str
    begun_at: Micros
    completed_at: Micros


class Spending(Row, frozen=True, kw_only=True):
    """What an agent reported for one turn."""

    is_bulky = True
    workspace_id: str
    task_id: str
    input_tokens: int | None
    output_tokens: int | None
    cost: float | None
    currency: str | None


visits = table_of(Visit, "visits", "visit")
past_limits = table_of(PastLimit, "past_limits", "limit")
completions = table_of(Completion, "completions", "completion")
spendings = table_of(Spending, "spendings", "spending")

END_OF_TIME = 16**14 - 1


def key_at(owner_id: str, moment: Micros) -> str:
    """Returns the id for a row of a step's or a workflow's history at this time."""
    return f"{owner_id}.{moment:014x}"


def during(
    table: sa.Table, owner_id: str, since: Micros = 0, until: Micros = END_OF_TIME
) -> sa.ColumnElement[bool]:
    """Returns the condition for the rows of a step's or a workflow's history in a period."""
    return sa.and_(table.c.id >= key_at(owner_id, since), table.c.id < key_at(owner_id, until))


VISIT_FIELDS = ("step_id", "wip_admitted", "queued_for_step_id", "queued_at", "admitted_at", "waited_since")
"""The fields of a task that `open_visits` reads."""


class OpenVisit(NamedTuple):
    step_id: str
    arrived_at: Micros
    admitted_at: Micros | None
    parked: bool = False


def open_visits(task: Task | None) -> tuple[OpenVisit, ...]:
    """Returns the visits that a task is in now. A parked task can be in two."""
    if task is None or task.step_id is None:
        return ()
    if task.queued_for_step_id and task.queued_at:
        waiting = OpenVisit(task.queued_for_step_id, task.queued_at, None)
        if task.wip_admitted:
            return waiting, OpenVisit(task.step_id, task.queued_at, task.queued_at, parked=True)
        return (waiting,)
    if task.admitted_at:
        return (OpenVisit(task.step_id, task.waited_since or task.admitted_at, task.admitted_at),)
    return ()
