"""Reads the cards of a workflow's columns, for the board and for the sidebar."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from wipline.domain.core.ids import SECOND, wall_clock
from wipline.domain.core.storage.database import Database
from wipline.domain.core.texts import openings
from wipline.domain.model.tasks import Area, Task
from wipline.domain.model.workflows import Step
from wipline.domain.queries import trees
from wipline.domain.queries.areas import AreaPage, Listing, as_on_the_board
from wipline.domain.queries.estimates import places_with_estimates
from wipline.domain.queries.forecasts import Estimate
from wipline.domain.queries.queue_places import Place
from wipline.domain.queries.waits import Wait, waits_of
from wipline.web.page_requests import PageRequest

CARDS_IN_A_PAGE = 50


@dataclass(frozen=True)
class Cards:
    """The cards that are drawn of an area: its first ones, or a page on each side of a key."""

    listing: Listing
    tasks: list[Task]
    total: int
    middle: str
    """The key that they are drawn around. It is empty for the first cards."""
    earlier_middle: str | None
    """The key to draw around for earlier cards, if there are any."""
    next_middle: str | None


@dataclass(frozen=True)
class WaitStatus:
    """Why a task waits, its place in its queue, and when it is likely to start."""

    wait: Wait | None
    place: Place | None
    estimate: Estimate | None


async def areas_of(
    page: PageRequest,
    steps: Sequence[Step],
    drawn: Sequence[Step],
    size: int,
    middles: Mapping[tuple[str, Area], str],
) -> dict[str, dict[Area, Cards]]:
    """Reads each area of the drawn steps: around its key in `middles`, or else its first `size` cards."""
    found = await asyncio.gather(
        *(
            _cards(page, as_on_the_board(step, area, steps), total, size, middles.get((step.id, area), ""))
            for step in drawn
            for area, total in ((Area.ACTIVE, step.active_count), (Area.QUEUED, step.queued_here_count))
        )
    )
    areas: dict[str, dict[Area, Cards]] = {step.id: {} for step in drawn}
    for cards in found:
        areas[cards.listing.step_id][cards.listing.area] = cards
    return areas


async def _cards(page: PageRequest, listing: Listing, total: int, size: int, middle: str) -> Cards:
    size = CARDS_IN_A_PAGE if middle else size
    behind = [AreaPage(listing, middle, size + 1, backwards=True)] if middle else []
    later, *others = await page.load.area_page.load_many([AreaPage(listing, middle, size + 1), *behind])
    earlier = others[0] if others else []
    return Cards(
        listing,
        earlier[-size:] + later[:size],
        total,
        middle,
        earlier_middle=listing.key_of(earlier[0]) if len(earlier) > size else None,
        next_middle=listing.key_of(later[size - 1]) if len(later) > size else None,
    )


def tasks_in(areas: Mapping[str, Mapping[Area, Cards]]) -> list[Task]:
    return [task for of_step in areas.values() for cards in of_step.values() for task in cards.tasks]


def line_of(task: Task, steps: Sequence[Step]) -> list[str | None]:
    """Returns the ids of the steps whose cards decide a task's place: its target, and that step's feeder."""
    target = next((step for step in steps if step.id == task.queued_for_step_id), None)
    return [target.id, target.pull_from_step_id] if target else []


async def wait_statuses_of(page: PageRequest, tasks: Sequence[Task]) -> dict[str, WaitStatus]:
    """Reads the wait status of each task, by its id."""
    return await page.read(_wait_statuses, page.context.installation.database, tasks) if tasks else {}


def _wait_statuses(
    connection: sa.Connection, database: Database, tasks: Sequence[Task]
) -> dict[str, WaitStatus]:
    # Not through the loaders, which would make three futures for each card and count its place twice.
    waits, queued = waits_of(database, connection, tasks), [task for task in tasks if task.queued_for_step_id]
    # A page shows no start nearer than a minute, so those drawn in one second can share a forecast.
    next_second = (wall_clock() // SECOND + 1) * SECOND
    found = places_with_estimates(connection, queued, next_second)
    in_line = dict(zip((task.id for task in queued), found, strict=True))
    return {
        task.id: WaitStatus(wait, *in_line.get(task.id, (None, None)))
        for task, wait in zip(tasks, waits, strict=True)
    }


async def results_of(page: PageRequest, tasks: Iterable[Task]) -> dict[str, str]:
    """Reads how each task's result begins, by the result's id."""
    ids = {task.result_id for task in tasks if task.result_id}
    return await page.read(openings, ids) if ids else {}


async def families_of(page: PageRequest, tasks: Sequence[Task]) -> dict[str, trees.Family]:
    """Reads what each card says of its parent and its subtasks, by the task's id."""
    return await page.read(trees.families_of, tasks) if tasks else {}
