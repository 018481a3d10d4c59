"""Where tasks stand in the order of promotion.

A step's line is its own pool, and then the pools that it takes from its feeder, merged: what
`admission.promote` would take, one task after another. A place is counted from whichever end is nearer, and
the steps' kept counts give the rest. So the first page and a newcomer cost the same however long the line is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.storage.batches import Given, Request, select_each
from wipline.domain.core.storage.lookups import TEXTS, among
from wipline.domain.model import placement
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.model.workflows import steps

FIRST_REACH = 128
LINES_PER_STATEMENT = 50


class Place(NamedTuple):
    """A task's turn among a step's waiters, from 1, and how many they are."""

    position: int
    size: int


class _Line(NamedTuple):
    """The waiters for a step that stand in one column: its own, or its feeder."""

    step_id: str
    column_id: str

    @property
    def parked(self) -> bool:
        return self.column_id != self.step_id


def queue_places(connection: sa.Connection, queued: Sequence[Task]) -> list[Place | None]:
    """Returns each task's place, or None for one that a promotion would pass over, or that has left."""
    places: dict[str, Place] = {}
    lines: dict[_Line, dict[str, str]] = {}
    for task in queued:
        lines.setdefault(_Line(str(task.queued_for_step_id), str(task.step_id)), {})[task.id] = task.order_key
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
    requests = []
    for line, keys in lines.items():
        pool = placement.parked_for if line.parked else placement.own_queue
        values = {"step": line.step_id, "ids": list(keys), "reach": reach, "pool": pool(line.step_id)}
        values["free"] = placement.free_to_leave(line.column_id)
        for from_front, furthest in ((True, max), (False, min)):
            bound = {"bound": furthest(keys.values())}
            requests.append(Request(_one_end, (line.parked, from_front), values | bound))
    _, ends = select_each(connection, requests)
    places, out_of_reach = {}, set()
    for (line, keys), front, back in zip(lines.items(), ends[::2], ends[1::2], strict=True):
        ends_reached = 0
        for task_id, distance, position, size, _ in front + back:
            # The task at the reach is there to say that the line goes on.
            if task_id in keys:
                places[task_id] = Place(position, size)
            ends_reached += distance == reach
        if ends_reached == 2:
            out_of_reach.add(line)
    return places, out_of_reach


def _one_end(given: Given, parked: bool, from_front: bool) -> sa.Select[*tuple[Any, ...]]:
    step_id, reach, bound = given("step", sa.Text), given("reach", sa.Integer), given("bound", sa.Text)
    pools = [given("pool", sa.Text)]
    if parked:
        # A step with no limit takes only the tasks that are parked for it.
        free = sa.select(given("free", sa.Text))
        pools.append(free.where(steps.c.id == step_id, steps.c.wip_limit > 0).scalar_subquery())
    key, direction = tasks.c.order_key, sa.asc if from_front else sa.desc
    in_range = key <= bound if from_front else key >= bound
    nearest = sa.select(tasks.c.id, key).where(in_range).order_by(direction(key)).limit(reach)
    near = sa.union_all(
        *(nearest.where(tasks.c.pool_key == pool).subquery().select() for pool in pools)
    ).subquery()
    distance = sa.func.row_number().over(order_by=direction(near.c.order_key)).label("distance")
    counted = sa.select(near.c.id, distance).subquery()

    own = steps.c.own_pool_count
    if from_front:
        position = counted.c.distance + own if parked else counted.c.distance
    else:
        position = (_WAITER_COUNT if parked else own) + 1 - counted.c.distance
    # Past the reach, one pool may have been cut short, and the other's distances are too small.
    is_wanted = among(counted.c.id, given("ids", TEXTS)) & (counted.c.distance < reach)
    return (
        sa.select(counted.c.id, counted.c.distance, position.label("position"), _WAITER_COUNT.label("size"))
        .join_from(counted, steps, steps.c.id == step_id)
        .where(is_wanted | (counted.c.distance == reach))
    )


_feeders = steps.alias("feeders")
_FREE_IN_THE_FEEDER = sa.select(_feeders.c.free_pool_count).where(
    _feeders.c.id == steps.c.pull_from_step_id, steps.c.wip_limit > 0
)
_WAITER_COUNT = (
    steps.c.own_pool_count
    + steps.c.parked_pool_count
    + sa.func.coalesce(_FREE_IN_THE_FEEDER.scalar_subquery(), 0)
)
"""`Step.waiter_count`, read in the statement that counts the places, so that the two agree."""
