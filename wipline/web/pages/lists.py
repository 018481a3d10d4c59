"""The Search and Needs you pages, which list tasks from the whole workspace."""

import asyncio
import re
from dataclasses import dataclass

from starlette.responses import Response

from wipline.domain.core import limits
from wipline.domain.model.permission_requests import summary_of
from wipline.domain.model.sessions import Session
from wipline.domain.model.tasks import Attention, Task
from wipline.domain.queries.tasks import Search, SearchPage
from wipline.web.page_requests import PageRequest
from wipline.web.pages import columns

ROWS = 50


@dataclass(frozen=True)
class Rows:
    """One page of a list of tasks, and the `after` of the page on each side, if there is one."""

    tasks: list[Task]
    earlier_after: str | None
    next_after: str | None


async def search(page: PageRequest) -> Response:
    frame = await page.frame()
    text = limits.cut(page.query.get("q", ""), limits.TITLE)
    wanted = Search(frame.workspace.id, text, archived="archived" in page.query)
    found, has_archived = await asyncio.gather(rows_of(page, wanted, "after"), _has_archived(page, wanted))
    wait_statuses = await columns.wait_statuses_of(page, found.tasks)
    return await page.show(
        "search.html",
        frame=frame,
        wanted=wanted,
        found=found,
        has_archived=has_archived,
        wait_statuses=wait_statuses,
    )


async def _has_archived(page: PageRequest, wanted: Search) -> bool:
    """Tells whether the words also match tasks that this search leaves out for being archived."""
    if wanted.archived or not (wanted.text or "").strip():
        return False
    return bool(await page.load.search_page.load(SearchPage(wanted._replace(archived=True), "", 1)))


async def needs_you(page: PageRequest) -> Response:
    frame = await page.frame()
    found = await asyncio.gather(
        *(rows_of(page, Search(frame.workspace.id, attention=each), each) for each in Attention)
    )
    pages = dict(zip(Attention, found, strict=True))
    groups = {attention: rows.tasks for attention, rows in pages.items()}
    sessions = await asyncio.gather(
        *(page.load.row(Session, str(task.session_id)) for task in groups[Attention.QUESTION])
    )
    return await page.show(
        "needs_you.html",
        frame=frame,
        groups=groups,
        pages=pages,
        wait_statuses=await columns.wait_statuses_of(page, [task for rows in found for task in rows.tasks]),
        questions={
            session.task_id: summary_of(session.question)
            for session in sessions
            if session and session.question
        },
        results=await columns.results_of(page, groups[Attention.APPROVAL] + groups[Attention.RESULT]),
    )


async def rows_of(page: PageRequest, wanted: Search, parameter: str) -> Rows:
    """Reads the page of a list that a parameter of the address names."""
    after = page.query.get(parameter, "")
    after = after if re.fullmatch("[0-9a-f-]+", after) else ""
    load = page.load.search_page.load
    later = await load(SearchPage(wanted, after, ROWS + 1))
    earlier = await load(SearchPage(wanted, after, 2 * ROWS + 1, backwards=True)) if after else []
    if not later:
        # All of this page has been dealt with, so the one before it takes its place.
        earlier, later = earlier[:-ROWS], earlier[-ROWS:]
    earlier_after = earlier[-ROWS - 1].id if len(earlier) > ROWS else ""
    next_after = later[ROWS - 1].id if len(later) > ROWS else None
    return Rows(later[:ROWS], earlier_after if earlier else None, next_after)
