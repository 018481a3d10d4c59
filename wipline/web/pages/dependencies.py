"""Reads what a task depends on, and the tasks that it could be made to depend on."""

import asyncio

from wipline.domain.core import limits
from wipline.domain.model.tasks import Task
from wipline.domain.queries.tasks import dependency_candidates
from wipline.web.visits import Visit

CANDIDATES = 8


async def facts_of(visit: Visit, task: Task) -> dict[str, object]:
    load, read = visit.context.load, visit.context.installation.database.read
    sought = limits.cut(visit.request.query_params.get("q", ""), limits.TITLE)
    others = await asyncio.gather(*(load.row(Task, each) for each in task.depends_on_ids or ()))
    words = sought.split() if visit.can_change else []
    found = await read(dependency_candidates, task, words, CANDIDATES + 1) if words else []
    return {
        "dependencies": list(filter(None, others)),
        "sought": sought,
        "candidates": found[:CANDIDATES],
        "has_more_candidates": len(found) > CANDIDATES,
    }
