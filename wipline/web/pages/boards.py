"""The board."""

import asyncio
import re

from starlette.responses import Response

from wipline.domain.model.tasks import Area
from wipline.domain.model.workplaces import Repository
from wipline.web.pages import columns
from wipline.web.visits import Visit

CARDS_IN_AN_AREA = 50
CARDS_ON_A_WIDE_BOARD = 500
FEWEST_CARDS_IN_AN_AREA = 5


async def board(visit: Visit) -> Response:
    frame = await visit.frame()
    workflow, steps = frame.workflow(visit.subject_id), frame.steps_of(visit.subject_id)
    # A parked card shows its place in the queue of a step that pulls from its column.
    feeders = {step.pull_from_step_id for step in steps if visit.wants(step.id)}
    drawn = [step for step in steps if visit.wants(step.id) or step.id in feeders]
    size = max(FEWEST_CARDS_IN_AN_AREA, min(CARDS_IN_AN_AREA, CARDS_ON_A_WIDE_BOARD // max(1, len(steps))))
    after_keys = {
        (match[1], Area(match[2])): key
        for name, key in visit.query.items()
        if (match := re.fullmatch(r"(.*)\.(ACTIVE|QUEUED)", name)) and re.fullmatch("[0-9a-f]+", key)
    }
    areas = await columns.areas_of(visit, drawn, size, after_keys)
    tasks = columns.tasks_in(areas)
    standings, results, repositories = await asyncio.gather(
        columns.standings_of(visit, tasks), columns.results_of(visit, tasks), visit.rows(Repository)
    )
    return await visit.show(
        "board.html",
        frame=frame,
        workflow=workflow,
        steps=steps,
        areas=areas,
        standings=standings,
        results=results,
        repositories=repositories,
    )
