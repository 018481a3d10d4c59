"""Estimates when queued tasks will be admitted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from wipline.domain.core.ids import Micros, wall_clock
from wipline.domain.core.rows import fetch_where
from wipline.domain.core.storage.batches import Given, Request, select_each
from wipline.domain.model.history import END_OF_TIME, key_at, visits
from wipline.domain.model.tasks import Area, Task, tasks
from wipline.domain.model.workflows import Step
from wipline.domain.queries.forecasts import Estimate, Forecast, forecast
from wipline.domain.queries.queue_places import Place, queue_places

RECENT_STAYS = 500
"""How many stays are drawn from. With fewer, a queue that a few long stays caused is judged by those."""
MOST_SLOTS = 1_000
PARTS_PER_STATEMENT = 400

Part = sa.Select[*tuple[Any, ...]]


def estimates_of(
    connection: sa.Connection, queued: Sequence[Task], now: Micros | None = None
) -> list[Estimate | None]:
    """Returns an estimate for each task: None if it waits for more than a slot, or history is short."""
    forecasts = _forecasts_for(connection, queued, now or wall_clock())
    waiters = [task for task in queued if task.pool_key and task.queued_for_step_id in forecasts]
    places = dict(zip((task.id for task in waiters), queue_places(connection, waiters), strict=True))
    return [_estimate_of(task, places.get(task.id), forecasts) for task in queued]


def places_with_estimates(
    connection: sa.Connection, queued: Sequence[Task], now: Micros
) -> list[tuple[Place | None, Estimate | None]]:
    """Returns each task's place and its estimate. The places are counted once for both."""
    forecasts = _forecasts_for(connection, queued, now)
    places = zip(queued, queue_places(connection, queued), strict=True)
    return [(place, _estimate_of(task, place, forecasts)) for task, place in places]


def _estimate_of(task: Task, place: Place | None, forecasts: Mapping[str, Forecast]) -> Estimate | None:
    found = forecasts.get(str(task.queued_for_step_id))
    return found.at(place.position) if found and place and task.pool_key else None


def _forecasts_for(connection: sa.Connection, queued: Sequence[Task], now: Micros) -> dict[str, Forecast]:
    """Forecasts the steps that these tasks wait for, by their ids."""
    step_ids = {task.queued_for_step_id for task in queued if task.queued_for_step_id and task.pool_key}
    steps = {
        step.id: step
        for step in (fetch_where(connection, Step, "id", step_ids) if step_ids else ())
        if step.is_limited and not step.backed_up
    }
    stays = _read(connection, _recent_stays, steps)
    slots = _read(connection, _admission_times, [step_id for step_id in steps if stays[step_id]])
    return {
        step.id: found
        for step in steps.values()
        if (found := forecast(stays[step.id], slots[step.id], step.wip_limit, now))
    }


def _recent_stays(given: Given) -> Part:
    of_the_step = visits.c.id >= given("first", sa.Text), visits.c.id < given("end", sa.Text)
    stays = sa.select((visits.c.ended_at - visits.c.admitted_at).label("stay"))
    stays = stays.where(*of_the_step, visits.c.admitted_at.is_not(None))
    return stays.order_by(visits.c.id.desc()).limit(RECENT_STAYS)


def _admission_times(given: Given) -> Part:
    times = sa.select(sa.func.coalesce(tasks.c.admitted_at, tasks.c.queued_at).label("admitted_at"))
    times = times.where(tasks.c.step_id == given("step", sa.Text), tasks.c.area == Area.ACTIVE)
    # In the order of the index, or PostgreSQL may scan the whole table in the hope of an early end.
    return times.order_by(tasks.c.order_key).limit(MOST_SLOTS)


def _read(
    connection: sa.Connection, part: Callable[[Given], Part], step_ids: Iterable[str]
) -> Mapping[str, list[Any]]:
    """The values of a part for each step, in order, from one statement."""
    names, found = list(step_ids), defaultdict(list)
    for start in range(0, len(names), PARTS_PER_STATEMENT):
        some = names[start : start + PARTS_PER_STATEMENT]
        requests = [
            Request(part, (), {"step": each, "first": key_at(each, 0), "end": key_at(each, END_OF_TIME)})
            for each in some
        ]
        for step_id, rows in zip(some, select_each(connection, requests)[1], strict=True):
            found[step_id] = sorted(value for value, _ in rows)
    return found
