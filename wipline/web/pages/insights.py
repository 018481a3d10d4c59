"""The page that charts how work has flowed through a workflow."""

import asyncio

from starlette.responses import Response

from wipline.domain.core.ids import DAY, SECOND, wall_clock
from wipline.domain.model.tasks import Task
from wipline.domain.queries.flow_records import USUAL_DAYS
from wipline.web import charts
from wipline.web.page_requests import PageRequest

PERIODS = (7, USUAL_DAYS, 90)
TASKS_IN_A_LIST = 8


async def insights(page: PageRequest) -> Response:
    frame = await page.frame()
    workflow, asked = frame.workflow(page.subject_id), page.query.get("days")
    days = next((each for each in PERIODS if str(each) == asked), USUAL_DAYS)
    # A month's figures are not worth working out again for each task that moves.
    facts = await _figures(page, days) if page.wants(workflow.id) else {"flow": None}
    return await page.show(
        "insights.html", frame=frame, workflow=workflow, periods=PERIODS, days=days, **facts
    )


async def _figures(page: PageRequest, days: int) -> dict[str, object]:
    flow = await page.load.flow(page.subject_id, wall_clock() - days * DAY)
    oldest, costliest = flow.work_in_progress[:TASKS_IN_A_LIST], flow.spending_by_task[:TASKS_IN_A_LIST]
    scatter = charts.cycle_times(flow)
    named = {span.task_id for span in oldest} | {str(spending.task_id) for spending in costliest}
    named |= {dot.task_id for dot in scatter.dots} if scatter else set()
    tasks = await asyncio.gather(*(page.load.row(Task, task_id) for task_id in named))
    has_stays = any(each.departures or any(each.counts) for each in flow.steps)
    return {
        "flow": flow,
        "is_empty": not (flow.completed or oldest or costliest or has_stays),
        "seconds": (flow.until - flow.since) / SECOND,
        "spans_a_day": flow.until - flow.since >= DAY,
        "oldest": [(span.task_id, charts.seconds_of(span)) for span in oldest],
        "costliest": costliest,
        "titles": {task.id: task.title for task in tasks if task},
        "time_ticks": charts.time_ticks(flow),
        "stack": charts.cumulative_flow(flow),
        "scatter": scatter,
    }
