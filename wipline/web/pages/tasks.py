"""A task's page, and the parts of it that are fetched by themselves."""

import asyncio
import json
from collections.abc import Sequence

from starlette.responses import PlainTextResponse, Response

from wipline.domain.core import limits
from wipline.domain.model.sessions import Session, SessionState, Turn
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Step
from wipline.domain.model.workplaces import Workplace
from wipline.domain.queries.tasks import dependency_candidates
from wipline.schema.pages import check_page
from wipline.schema.sessions import entry_cursor
from wipline.web import transcripts
from wipline.web.pages import columns
from wipline.web.visits import Visit, among

TASKS_IN_A_SIDEBAR_AREA = 12
VIEWS = ("conversation", "changes", "details")


async def task_page(visit: Visit) -> Response:
    frame = await visit.frame()
    task = await visit.get(Task, visit.subject_id)
    steps = frame.steps_of(task.workflow_id)
    view = visit.query.get("view")
    view = view if view in VIEWS else VIEWS[0]
    sidebar, main = await asyncio.gather(_sidebar(visit, task, steps), _main(visit, task, view))
    workflow = frame.workflow(task.workflow_id)
    return await visit.show(
        "task.html", frame=frame, task=task, workflow=workflow, steps=steps, view=view, **sidebar, **main
    )


async def _sidebar(visit: Visit, task: Task, steps: Sequence[Step]) -> dict[str, object]:
    drawn = steps if visit.wants(*(step.id for step in steps)) else []
    areas = await columns.areas_of(visit, drawn, TASKS_IN_A_SIDEBAR_AREA, {})
    return {"areas": areas, "standings": await columns.standings_of(visit, [*columns.tasks_in(areas), task])}


async def _main(visit: Visit, task: Task, view: str) -> dict[str, object]:
    if not visit.wants(task.id, task.session_id, task.queued_for_step_id, *(task.depends_on_ids or ())):
        return {"is_drawn": False}
    sessions, workplace = await asyncio.gather(
        visit.load.rows(Session, "task_id", task.id), visit.load.row(Workplace, task.id)
    )
    session = next((each for each in sessions if each.state is not SessionState.ENDED), None)
    facts: dict[str, object] = {
        "is_drawn": True,
        "sessions": sessions,
        "session": session,
        "workplace": workplace,
        "description": await _text(visit, task.long_description_id, task.short_description),
    }
    if view == "changes":
        return facts | {"diff": await _text(visit, task.diff_id)}
    if view == "details":
        return (
            facts
            | _spending(await visit.load.rows(Turn, "task_id", task.id))
            | await _dependencies(visit, task)
            | {"result": await _text(visit, task.result_id)}
        )
    chosen_id = visit.query.get("session")
    shown = among(sessions, chosen_id) if chosen_id else sessions[-1] if sessions else None
    # A page that is open follows its transcript by itself.
    is_needed = not visit.is_refresh
    facts |= {
        "shown": shown,
        "stretch": await visit.read(transcripts.stretch_before, shown.id, None)
        if shown and is_needed
        else None,
    }
    if session:
        queue = await visit.load.queue.load(session.id)
        texts = await asyncio.gather(
            *(_text(visit, each.long_text_id, each.short_text) for each in queue.entries)
        )
        detail = json.loads(session.question.detail_json) if session.question else None
        facts |= {"queue": queue, "queue_texts": texts, "question_detail": detail}
    return facts


def _spending(turns: Sequence[Turn]) -> dict[str, object]:
    usages = [turn.usage for turn in turns if turn.usage]
    costs: dict[str, float] = {}
    for usage in usages:
        if usage.cost and usage.currency:
            costs[usage.currency] = costs.get(usage.currency, 0) + usage.cost
    return {
        "turn_count": len(turns),
        "tokens_in": sum(usage.input_tokens or 0 for usage in usages),
        "tokens_out": sum(usage.output_tokens or 0 for usage in usages),
        "costs": costs,
    }


async def _text(visit: Visit, long_id: str | None, short: str = "") -> str:
    return await visit.load.long_text(long_id) if long_id else short


async def whole_diff(visit: Visit) -> Response:
    task = await visit.get(Task, visit.subject_id)
    return PlainTextResponse(await _text(visit, task.diff_id))


async def transcript(visit: Visit) -> Response:
    session = await visit.get(Session, visit.subject_id)
    if "after" in visit.query:
        after = check_page(0, visit.query["after"] or None, entry_cursor(session))
        stretch = await visit.read(transcripts.stretch_after, session.id, after)
    else:
        before = check_page(0, visit.query.get("before"), entry_cursor(session))
        stretch = await visit.read(transcripts.stretch_before, session.id, before)
    return await visit.show("transcript.html", stretch=stretch)


CANDIDATES = 8


async def _dependencies(visit: Visit, task: Task) -> dict[str, object]:
    sought = limits.cut(visit.query.get("q", ""), limits.TITLE)
    others = await asyncio.gather(*(visit.load.row(Task, each) for each in task.depends_on_ids or ()))
    words = sought.split() if visit.can_change else []
    found = await visit.read(dependency_candidates, task, words, CANDIDATES + 1) if words else []
    return {
        "dependencies": list(filter(None, others)),
        "sought": sought,
        "candidates": found[:CANDIDATES],
        "has_more_candidates": len(found) > CANDIDATES,
    }
