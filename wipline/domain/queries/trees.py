"""Reads how tasks are related as parents and subtasks."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.core.rows import fetch_by_id
from wipline.domain.core.storage.lookups import among, looked_up, walk
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.model.workflows import steps

MOST_COUNTED = 100
"""Subtasks are not counted for a task that has more, so that a wide tree does not slow its board."""


class Family(NamedTuple):
    """What a card says of its parent and of its own subtasks. Archived subtasks do not count."""

    parent_title: str | None
    subtasks: int
    completed: int
    has_many: bool


class Descendant(NamedTuple):
    task: Task
    holds_slot: bool


class Descendants(NamedTuple):
    """The first few of some tasks' descendants, and counts of them all."""

    nodes: list[Descendant]
    total_count: int
    slot_count: int


_TITLES = sa.select(tasks.c.id, tasks.c.title).where(among(tasks.c.id, "ids"))
_child = tasks.alias()
# In no order, or PostgreSQL would walk the primary key once most subtasks have one parent.
_ONE_TOO_MANY = sa.select(_child.c.id).where(_child.c.parent_id == tasks.c.id).offset(MOST_COUNTED).limit(1)
_HAVING_MANY = sa.select(tasks.c.id).where(
    among(tasks.c.id, "ids"), _ONE_TOO_MANY.scalar_subquery().is_not(None)
)
_SUBTASK_COUNTS = (
    sa.select(tasks.c.parent_id, sa.func.count(), sa.func.count(tasks.c.completed_at))
    .where(among(tasks.c.parent_id, "ids"), tasks.c.parent_id.is_not(None), tasks.c.archived_at.is_(None))
    .group_by(tasks.c.parent_id)
)
_HOLDS_A_SLOT = sa.and_(tasks.c.wip_admitted, looked_up(steps.c.wip_limit, steps.c.id == tasks.c.step_id) > 0)
_STATES = sa.select(tasks.c.id, _HOLDS_A_SLOT, tasks.c.archived_at).where(among(tasks.c.id, "ids"))


def families_of(connection: sa.Connection, members: Sequence[Task]) -> dict[str, Family]:
    """Returns each task's family, by its id."""
    parent_ids = list({task.parent_id for task in members if task.parent_id})
    titles = dict(connection.execute(_TITLES, {"ids": parent_ids}).all()) if parent_ids else {}
    ids = {task.id for task in members}
    having_many = set(connection.scalars(_HAVING_MANY, {"ids": list(ids)}))
    counted = connection.execute(_SUBTASK_COUNTS, {"ids": list(ids - having_many)})
    counts = {task_id: (subtasks, completed) for task_id, subtasks, completed in counted}
    return {
        task.id: Family(titles.get(task.parent_id), *counts.get(task.id, (0, 0)), task.id in having_many)
        for task in members
    }


def descendants_of(
    connection: sa.Connection, task_ids: Sequence[str], with_archived: bool, most: int
) -> Descendants:
    """Finds what a cascade would add to these tasks: those that hold a slot first, and then the oldest."""
    further = set(walk(connection, task_ids, tasks.c.parent_id, tasks.c.id)) - set(task_ids)
    holds_slot = {
        task_id: bool(holds)
        for task_id, holds, archived_at in connection.execute(_STATES, {"ids": list(further)})
        if with_archived or not archived_at
    }
    first = sorted(holds_slot, key=lambda task_id: (not holds_slot[task_id], task_id))[:most]
    nodes = [Descendant(task, holds_slot[task.id]) for task in fetch_by_id(connection, Task, first) if task]
    return Descendants(nodes, len(holds_slot), sum(holds_slot.values()))
