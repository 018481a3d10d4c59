"""Reads the cards of a workflow's columns, for the board and for the sidebar."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from wipline.domain.core.texts import openings
from wipline.domain.model.tasks import Area, Task
from wipline.domain.model.workflows import Step
from wipline.domain.queries.forecasts import Estimate
from wipline.domain.queries.queue_places import Place
from wipline.domain.queries.tasks import AreaPage
from wipline.domain.queries.waits import Wait
from wipline.web.page_requests import PageRequest


@dataclass(frozen=True)
class Cards:
    """One page of the active or the queued cards of a column."""

    tasks: list[Task]
    total: int
    is_first: bool
    next_key: str | None


@dataclass(frozen=True)
class WaitStatus:
    """Why a task waits, its place in its queue, and when it is likely to start."""

    wait: Wait | None
    place: Place | None
    estimate: Estimate | None


async def areas_of(
    page: PageRequest, steps: Sequence[Step], size: int, after_keys: Mapping[tuple[str, Area], str]
) -> dict[str, dict[Area, Cards]]:
    """Reads a page of active cards and a page of queued ones for each step."""
    asked = [
        (AreaPage(step.id, area, after_keys.get((step.id, area), ""), size + 1), total)
        for step in steps
        for area, total in ((Area.ACTIVE, step.active_count), (Area.QUEUED, step.queued_here_count))
    ]
    pages = await page.load.area_page.load_many(each for each, _ in asked)
    areas: dict[str, dict[Area, Cards]] = {step.id: {} for step in steps}
    for (key, total), found in zip(asked, pages, strict=True):
        next_key = found[size - 1].order_key if len(found) > size else None
        areas[key.step_id][key.area] = Cards(found[:size], total, not key.after_key, next_key)
    return areas


def tasks_in(areas: Mapping[str, Mapping[Area, Cards]]) -> list[Task]:
    return [task for of_step in areas.values() for cards in of_step.values() for task in cards.tasks]


def line_of(task: Task, steps: Sequence[Step]) -> list[str | None]:
    """Returns the ids of the steps whose cards decide a task's place: its target, and that step's feeder."""
    target = next((step for step in steps if step.id == task.queued_for_step_id), None)
    return [target.id, target.pull_from_step_id] if target else []


async def wait_statuses_of(page: PageRequest, tasks: Sequence[Task]) -> dict[str, WaitStatus]:
    """Reads the wait status of each task, by its id."""
    load, queued = page.load, [task for task in tasks if task.queued_for_step_id]
    waits, places, estimates = await asyncio.gather(
        load.wait.load_many(tasks), load.queue_place.load_many(queued), load.estimate.load_many(queued)
    )
    in_line = {task.id: (place, start) for task, place, start in zip(queued, places, estimates, strict=True)}
    return {
        task.id: WaitStatus(wait, *in_line.get(task.id, (None, None)))
        for task, wait in zip(tasks, waits, strict=True)
    }


async def results_of(page: PageRequest, tasks: Iterable[Task]) -> dict[str, str]:
    """Reads how each task's result begins, by the result's id."""
    ids = {task.result_id for task in tasks if task.result_id}
    return await page.read(openings, ids) if ids else {}
