"""The page that shows a workflow as columns of cards."""

import asyncio
import re

from starlette.responses import Response

from wipline.domain.model.tasks import Area
from wipline.domain.model.workplaces import Repository
from wipline.web.page_requests import PageRequest
from wipline.web.pages import columns

CARDS_IN_AN_AREA = 50
CARDS_ON_A_WIDE_BOARD = 500
FEWEST_CARDS_IN_AN_AREA = 5


async def board(page: PageRequest) -> Response:
    frame = await page.frame()
    workflow, steps = frame.workflow(page.subject_id), frame.steps_of(page.subject_id)
    # A step's line runs through its feeder, so a change in either alters the places that the other shows.
    feeders = {step.pull_from_step_id for step in steps if page.wants(step.id)}
    drawn = [step for step in steps if page.wants(step.id, step.pull_from_step_id) or step.id in feeders]
    size = max(FEWEST_CARDS_IN_AN_AREA, min(CARDS_IN_AN_AREA, CARDS_ON_A_WIDE_BOARD // max(1, len(steps))))
    after_keys = {
        (match[1], Area(match[2])): key
        for name, key in page.query.items()
        if (match := re.fullmatch(r"(.*)\.(ACTIVE|QUEUED)", name)) and re.fullmatch("[0-9a-f]+", key)
    }
    areas = await columns.areas_of(page, drawn, size, after_keys)
    tasks = columns.tasks_in(areas)
    wait_statuses, results, repositories = await asyncio.gather(
        columns.wait_statuses_of(page, tasks), columns.results_of(page, tasks), page.rows(Repository)
    )
    return await page.show(
        "board.html",
        frame=frame,
        workflow=workflow,
        steps=steps,
        areas=areas,
        wait_statuses=wait_statuses,
        results=results,
        repositories=repositories,
    )
