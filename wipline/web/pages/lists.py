"""Lists of tasks from the whole workspace."""

import asyncio
import re

from starlette.responses import Response

from wipline.domain.core import limits
from wipline.domain.model.sessions import Session
from wipline.domain.model.tasks import Attention
from wipline.domain.queries.tasks import Search, SearchPage
from wipline.web.pages import columns
from wipline.web.visits import Visit

ROWS = 50


async def search(visit: Visit) -> Response:
    frame = await visit.frame()
    text = limits.cut(visit.query.get("q", ""), limits.TITLE)
    wanted = Search(frame.workspace.id, text, archived="archived" in visit.query)
    found = await visit.load.search_page.load(SearchPage(wanted, _after(visit, "after"), ROWS + 1))
    standings = await columns.standings_of(visit, found)
    return await visit.show(
        "search.html", frame=frame, wanted=wanted, found=found, standings=standings, rows=ROWS
    )


async def needs_you(visit: Visit) -> Response:
    frame = await visit.frame()
    pages = await visit.load.search_page.load_many(
        SearchPage(Search(frame.workspace.id, attention=each), _after(visit, each), ROWS + 1)
        for each in Attention
    )
    groups = dict(zip(Attention, pages, strict=True))
    asking = await asyncio.gather(
        *(visit.load.row(Session, str(task.session_id)) for task in groups[Attention.QUESTION])
    )
    return await visit.show(
        "needs_you.html",
        frame=frame,
        groups=groups,
        standings=await columns.standings_of(visit, [task for page in pages for task in page]),
        rows=ROWS,
        questions={
            session.task_id: session.question.text for session in asking if session and session.question
        },
        results=await columns.results_of(visit, groups[Attention.APPROVAL] + groups[Attention.RESULT]),
    )


def _after(visit: Visit, parameter: str) -> str:
    after = visit.query.get(parameter, "")
    return after if re.fullmatch("[0-9a-f-]+", after) else ""
