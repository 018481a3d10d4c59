"""Estimates when queued tasks will be admitted."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.history import during, visits
from wipline.domain.model.tasks import Area, Task, tasks
from wipline.domain.model.workflows import Step
from wipline.domain.queries.forecasts import Estimate, forecast
from wipline.domain.queries.queue_places import queue_places

RECENT_STAYS = 500
"""How many stays are drawn from. With fewer, a queue that a few long stays caused is judged by those."""
MOST_SLOTS = 1_000
PARTS_PER_STATEMENT = 400

Part = sa.Select[*tuple[Any, ...]]


def estimates_of(
    connection: sa.Connection, queued: Sequence[Task], now: Micros | None = None
) -> list[Estimate | None]:
    """Returns an estimate for each task: None if it waits for more than a slot, or history is short."""
    step_ids = {task.queued_for_step_id for task in queued if task.queued_for_step_id and task.pool_key}
    steps = {
        step.id: step
        for step in fetch_where(connection, Step, "id", step_ids)
        if step.is_limited and not step.backed_up
    }
    stays = _read(connection, {step_id: _recent_stays(step_id) for step_id in steps})
    slots = _read(connection, {step_id: _admission_times(step_id) for step_id in steps if stays[step_id]})
    forecasts = {
        step.id: found
        for step in steps.values()
        if (found := forecast(stays[step.id], slots[step.id], step.wip_limit, now or wall_clock()))
    }
    waiters = [task for task in queued if task.pool_key and task.queued_for_step_id in forecasts]
    estimates = {
        task.id: forecasts[str(task.queued_for_step_id)].at(place.position)
        for task, place in zip(waiters, queue_places(connection, waiters), strict=True)
        if place
    }
    return [estimates.get(task.id) for task in queued]


def _recent_stays(step_id: str) -> Part:
    stays = sa.select(visits.c.ended_at - visits.c.admitted_at)
    stays = stays.where(during(visits, step_id), visits.c.admitted_at.is_not(None))
    return stays.order_by(visits.c.id.desc()).limit(RECENT_STAYS)


def _admission_times(step_id: str) -> Part:
    times = sa.select(sa.func.coalesce(tasks.c.admitted_at, tasks.c.queued_at))
    times = times.where(tasks.c.step_id == step_id, tasks.c.area == Area.ACTIVE)
    # In the order of the index, or PostgreSQL may scan the whole table in the hope of an early end.
    return times.order_by(tasks.c.order_key).limit(MOST_SLOTS)


def _read(connection: sa.Connection, parts: Mapping[str, Part]) -> Mapping[str, list[Any]]:
    """The values of each part, in order, from one statement."""
    names, found = list(parts), defaultdict(list)
    for start in range(0, len(names), PARTS_PER_STATEMENT):
        some = names[start : start + PARTS_PER_STATEMENT]
        numbered = [
            sa.select(sa.literal_column(str(n)), parts[name].subquery()) for n, name in enumerate(some)
        ]
        for number, value in connection.execute(sa.union_all(*numbered)).all():
            found[some[number]].append(value)
    for values in found.values():
        values.sort()
    return found
