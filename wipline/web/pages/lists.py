"""The Search and Needs you pages, which list tasks from the whole workspace."""

import asyncio
import re

from starlette.responses import Response

from wipline.domain.core import limits
from wipline.domain.model.sessions import Session
from wipline.domain.model.tasks import Attention
from wipline.domain.queries.tasks import Search, SearchPage
from wipline.web.page_requests import PageRequest
from wipline.web.pages import columns

ROWS = 50


async def search(page: PageRequest) -> Response:
    frame = await page.frame()
    text = limits.cut(page.query.get("q", ""), limits.TITLE)
    wanted = Search(frame.workspace.id, text, archived="archived" in page.query)
    found = await page.load.search_page.load(SearchPage(wanted, _after(page, "after"), ROWS + 1))
    wait_statuses = await columns.wait_statuses_of(page, found)
    return await page.show(
        "search.html", frame=frame, wanted=wanted, found=found, wait_statuses=wait_statuses, rows=ROWS
    )


async def needs_you(page: PageRequest) -> Response:
    frame = await page.frame()
    pages = await page.load.search_page.load_many(
        SearchPage(Search(frame.workspace.id, attention=each), _after(page, each), ROWS + 1)
        for each in Attention
    )
    groups = dict(zip(Attention, pages, strict=True))
    sessions = await asyncio.gather(
        *(page.load.row(Session, str(task.session_id)) for task in groups[Attention.QUESTION])
    )
    return await page.show(
        "needs_you.html",
        frame=frame,
        groups=groups,
        wait_statuses=await columns.wait_statuses_of(page, [task for tasks in pages for task in tasks]),
        rows=ROWS,
        questions={
            session.task_id: session.question.text for session in sessions if session and session.question
        },
        results=await columns.results_of(page, groups[Attention.APPROVAL] + groups[Attention.RESULT]),
    )


def _after(page: PageRequest, parameter: str) -> str:
    after = page.query.get(parameter, "")
    return after if re.fullmatch("[0-9a-f-]+", after) else ""
