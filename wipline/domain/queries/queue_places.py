"""Where tasks stand in their queues.

A place is counted from whichever end of the queue is nearer, and the step's kept counts give the rest.
So the first page and a newcomer cost the same however long the queue is.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.rows import Key
from wipline.domain.core.storage.lookups import among
from wipline.domain.model.tasks import IS_PARKED, Area, Task, tasks
from wipline.domain.model.workflows import steps

FIRST_REACH = 128
LINES_PER_STATEMENT = 50


class Place(NamedTuple):
    """A task's position in its queue, from 1, and the queue's size."""

    position: int
    size: int


class _Line(NamedTuple):
    """A step's own queue, or the tasks parked for it, who come after that."""

    step_id: str
    parked: bool


def queue_places(connection: sa.Connection, queued: Sequence[Task]) -> list[Place | None]:
    """Returns each task's place, or None for one that has left its queue since it was read."""
    places: dict[str, Place] = {}
    lines: dict[_Line, dict[str, str]] = {}
    for task in queued:
        lines.setdefault(_Line(str(task.queued_for_step_id), task.is_parked), {})[task.id] = task.order_key
    reach = FIRST_REACH + len(queued)
    while lines:
        asked = dict(list(lines.items())[:LINES_PER_STATEMENT])
        found, out_of_reach = _look_from_both_ends(connection, asked, reach)
        places |= found
        for line, keys in asked.items():
            del lines[line]
            if line in out_of_reach and (missing := {i: key for i, key in keys.items() if i not in found}):
                lines[line] = missing
                reach = min(reach * 16, 2**31 - 1)
    return [places.get(task.id) for task in queued]


def _look_from_both_ends(
    connection: sa.Connection, lines: dict[_Line, dict[str, str]], reach: int
) -> tuple[dict[str, Place], set[_Line]]:
    parameters: dict[str, object] = {"reach": reach}
    for index, (line, keys) in enumerate(lines.items()):
        parameters |= {f"step{index}": line.step_id, f"ids{index}": list(keys)}
        parameters |= {f"low{index}": min(keys.values()), f"high{index}": max(keys.values())}
    in_order = list(lines)
    places, ends_reached = {}, dict.fromkeys(in_order, 0)
    rows = connection.execute(_both_ends(tuple(line.parked for line in in_order)), parameters)
    for index, task_id, distance, position, size in rows:
        places[task_id] = Place(position, size)
        ends_reached[in_order[index]] += distance == reach
    return places, {line for line, ends in ends_reached.items() if ends == 2}


@lru_cache(maxsize=128)
def _both_ends(parked: tuple[bool, ...]) -> sa.Executable:
    return sa.union_all(
        *(
            _one_end(index, is_parked, front)
            for index, is_parked in enumerate(parked)
            for front in (True, False)
        )
    )


def _one_end(index: int, parked: bool, from_front: bool) -> sa.Select[*tuple[Any, ...]]:
    step_id, reach = sa.bindparam(f"step{index}", type_=Key), sa.bindparam("reach", type_=sa.Integer)
    if parked:
        in_line = sa.and_(tasks.c.queued_for_step_id == step_id, IS_PARKED)
    else:
        in_line = sa.and_(tasks.c.step_id == step_id, tasks.c.area == Area.QUEUED)
    key, direction = tasks.c.order_key, sa.asc if from_front else sa.desc
    in_range = key <= sa.bindparam(f"high{index}") if from_front else key >= sa.bindparam(f"low{index}")
    near = (
        sa.select(tasks.c.id, key).where(in_line, in_range).order_by(direction(key)).limit(reach).subquery()
    )
    distance = sa.func.row_number().over(order_by=direction(near.c.order_key)).label("distance")
    counted = sa.select(near.c.id, distance).subquery()

    size = steps.c.queued_here_count + steps.c.parked_count
    if from_front:
        position = counted.c.distance + steps.c.queued_here_count if parked else counted.c.distance
    else:
        position = (size if parked else steps.c.queued_here_count) + 1 - counted.c.distance
    return (
        sa.select(sa.literal_column(str(index)), counted.c.id, counted.c.distance, position, size)
        .join_from(counted, steps, steps.c.id == step_id)
        .where(among(counted.c.id, f"ids{index}") | (counted.c.distance == reach))
    )
