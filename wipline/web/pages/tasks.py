"""A task's page, and the parts of it that are fetched by themselves."""

import asyncio
import json
from collections.abc import Sequence

from starlette.responses import Response

from wipline.domain.core import limits
from wipline.domain.model.checks import CheckOutput
from wipline.domain.model.sessions import Session, SessionState, Turn
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Repository, Workplace
from wipline.domain.queries.spending import spent_in
from wipline.domain.queries.tasks import Search, dependency_candidates
from wipline.schema.history import history_page
from wipline.schema.pages import check_page
from wipline.schema.sessions import entry_cursor
from wipline.web import transcripts
from wipline.web.page_requests import PageRequest, find_or_404
from wipline.web.pages import changes, columns, lists

TASKS_IN_A_SIDEBAR_AREA = 12
VIEWS = ("conversation", "changes", "details", "history")
ACTS_ON_A_PAGE = 50


async def task_page(page: PageRequest) -> Response:
    frame = await page.frame()
    task = await page.get(Task, page.subject_id)
    steps = frame.steps_of(task.workflow_id)
    view = page.query.get("view")
    view = view if view in VIEWS else VIEWS[0]
    sidebar, main = await asyncio.gather(_sidebar(page, task, steps), _main(page, task, steps, view))
    workflow = frame.workflow(task.workflow_id)
    return await page.show(
        "task.html", frame=frame, task=task, workflow=workflow, steps=steps, view=view, **sidebar, **main
    )


async def _sidebar(page: PageRequest, task: Task, steps: Sequence[Step]) -> dict[str, object]:
    drawn = steps if page.wants(*(step.id for step in steps)) else []
    areas = await columns.areas_of(page, steps, drawn, TASKS_IN_A_SIDEBAR_AREA, {})
    tasks = [*columns.tasks_in(areas), task]
    return {"areas": areas, "wait_statuses": await columns.wait_statuses_of(page, tasks)}


async def _main(page: PageRequest, task: Task, steps: Sequence[Step], view: str) -> dict[str, object]:
    related = (task.parent_id, *(task.depends_on_ids or ()))
    # The details show the places of its subtasks, which can be in any line.
    lines = [step.id for step in steps] if view == "details" else columns.line_of(task, steps)
    if not page.wants(task.id, task.session_id, *lines, *related):
        return {"is_drawn": False}
    sessions, workplace, families = await asyncio.gather(
        page.load.rows(Session, "task_id", task.id),
        page.load.row(Workplace, task.id),
        columns.families_of(page, [task]),
    )
    session = next((each for each in sessions if each.state is not SessionState.ENDED), None)
    facts: dict[str, object] = {
        "is_drawn": True,
        "sessions": sessions,
        "session": session,
        "workplace": workplace,
        "family": families[task.id],
        "check_output": "",
        "description": await _text(page, task.long_description_id, task.short_description),
    }
    if task.check and (output := await page.load.row(CheckOutput, task.id)):
        facts["check_output"] = output.text
    if view == "changes":
        return facts | await changes.facts_of(page, task)
    if view == "history":
        before = page.query.get("before")
        history = await history_page(page.load, task.id, ACTS_ON_A_PAGE, before)
        return facts | {"history": history, "is_latest": before is None}
    if view == "details":
        return (
            facts
            | {"spent": spent_in(await page.load.rows(Turn, "task_id", task.id))}
            | {"tally": await page.load.tally(task)}
            | await _dependencies(page, task)
            | await _repositories(page, task)
            | await _subtasks(page, task)
            | {"result": await _text(page, task.result_id)}
        )
    chosen_id = page.query.get("session")
    shown = find_or_404(sessions, chosen_id) if chosen_id else sessions[-1] if sessions else None
    # A page that is open follows its transcript by itself.
    is_needed = not page.is_refresh
    facts |= {
        "shown": shown,
        "segment": await page.read(transcripts.segment_before, shown.id, None)
        if shown and is_needed
        else None,
    }
    if session:
        queue = await page.load.queue.load(session.id)
        texts = await asyncio.gather(
            *(_text(page, each.long_text_id, each.short_text) for each in queue.entries)
        )
        detail = json.loads(session.question.detail_json) if session.question else None
        facts |= {"queue": queue, "queue_texts": texts, "question_detail": detail}
    return facts


async def _text(page: PageRequest, long_id: str | None, short: str = "") -> str:
    return await page.load.long_text(long_id) if long_id else short


async def transcript(page: PageRequest) -> Response:
    session = await page.get(Session, page.subject_id)
    if "after" in page.query:
        after = check_page(0, page.query["after"] or None, entry_cursor(session))
        segment = await page.read(transcripts.segment_after, session.id, after)
    else:
        before = check_page(0, page.query.get("before"), entry_cursor(session))
        segment = await page.read(transcripts.segment_before, session.id, before)
    return await page.show("transcript.html", segment=segment)


async def _subtasks(page: PageRequest, task: Task) -> dict[str, object]:
    rows = await lists.rows_of(page, Search(task.workspace_id, parent_id=task.id, archived=None), "subtasks")
    return {"subtasks": rows, "subtask_waits": await columns.wait_statuses_of(page, rows.tasks)}


CANDIDATES = 8


async def _repositories(page: PageRequest, task: Task) -> dict[str, object]:
    repositories = await page.rows(Repository)
    own = (each for each in repositories if task.source and task.source.names(each.id, each.name))
    return {"repositories": repositories, "repository": next(own, None)}


async def _dependencies(page: PageRequest, task: Task) -> dict[str, object]:
    """Reads what a task depends on, and the tasks that it could be made to depend on."""
    sought = limits.cut(page.query.get("q", ""), limits.TITLE)
    others = await asyncio.gather(*(page.load.row(Task, each) for each in task.depends_on_ids or ()))
    words = sought.split() if page.can_change else []
    found = await page.read(dependency_candidates, task, words, CANDIDATES + 1) if words else []
    return {
        "dependencies": list(filter(None, others)),
        "sought": sought,
        "candidates": found[:CANDIDATES],
        "has_more_candidates": len(found) > CANDIDATES,
    }
