"""The page that shows a workflow as columns of cards."""

import asyncio
import re

from starlette.responses import JSONResponse, Response

from wipline.domain.core import limits
from wipline.domain.model.tasks import Area
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Repository
from wipline.domain.queries.areas import AreaPage, as_on_the_board, keys_in
from wipline.web.page_requests import PageRequest
from wipline.web.pages import columns

CARDS_ON_A_WIDE_BOARD = 500
FEWEST_CARDS_IN_AN_AREA = 5
MOST_SCROLLED_AREAS = 8


async def board(page: PageRequest) -> Response:
    frame = await page.frame()
    workflow, steps = frame.workflow(page.subject_id), frame.steps_of(page.subject_id)
    # A step's line runs through its feeder, so a change in either alters the places that the other shows.
    feeders = {step.pull_from_step_id for step in steps if page.wants(step.id)}
    drawn = [step for step in steps if page.wants(step.id, step.pull_from_step_id) or step.id in feeders]
    share = CARDS_ON_A_WIDE_BOARD // max(1, len(steps))
    size = max(FEWEST_CARDS_IN_AN_AREA, min(columns.CARDS_IN_A_PAGE, share))
    areas = await columns.areas_of(page, steps, drawn, size, _middles(page))
    tasks = columns.tasks_in(areas)
    wait_statuses, results, families, repositories = await asyncio.gather(
        columns.wait_statuses_of(page, tasks),
        columns.results_of(page, tasks),
        columns.families_of(page, tasks),
        page.rows(Repository),
    )
    return await page.show(
        "board.html",
        frame=frame,
        workflow=workflow,
        steps=steps,
        areas=areas,
        wait_statuses=wait_statuses,
        results=results,
        families=families,
        repositories=repositories,
    )


def _middles(page: PageRequest) -> dict[tuple[str, Area], str]:
    """Returns the key that each scrolled area is drawn around. Only those scrolled last keep theirs."""
    middles = [
        ((match[1], Area(match[2])), key)
        for name, key in page.query.items()
        if (match := re.fullmatch(r"(.*)\.(ACTIVE|QUEUED)", name)) and re.fullmatch("[0-9a-f]+", key)
    ]
    return dict(middles[-MOST_SCROLLED_AREAS:])


async def cards_to_select(page: PageRequest) -> Response:
    """Lists a column's cards, drawn or not, as pairs of an id and a mark, up to the most for a bulk move.

    A mark is an area and a key, so marks sort as the column does. `after` and `until` bound a range.
    """
    step = await page.get(Step, page.subject_id)
    steps = await page.load.steps(step.workflow_id)
    after = re.fullmatch("(ACTIVE|QUEUED):([0-9a-f]+)", page.query.get("after", ""))
    first_area, after_key = after.groups() if after else (Area.ACTIVE, "")
    until = page.query.get("until")
    marks: list[tuple[str, str]] = []
    for area in (each for each in Area if each >= first_area):
        listing, key = as_on_the_board(step, area, steps), after_key if area == first_area else ""
        # One more than can be selected, by which the page knows that there were too many.
        keys = await page.read(keys_in, AreaPage(listing, key, limits.BULK + 1 - len(marks)))
        marks += [(task_id, f"{area}:{key}") for task_id, key in keys.items()]
    return JSONResponse([(task_id, mark) for task_id, mark in marks if until is None or mark <= until])
