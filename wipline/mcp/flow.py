"""Defines the tool that reads a workflow's flow figures."""

import asyncio
from datetime import datetime
from typing import Annotated

from wipline.domain.core.actors import Role
from wipline.domain.core.ids import SECOND
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import Workflow
from wipline.domain.queries.flow import Durations, StepFlow
from wipline.mcp.tools import Caller, Json, Tool, WorkflowId, about
from wipline.schema.scalars import iso_8601, micros_of

TASKS_LISTED = 10


class GetFlow(Tool, frozen=True):
    """Read how work has flowed through a workflow in a period: throughput, cycle time, each step's time
    queued and admitted and how full it ran, the bottleneck, the oldest work in progress, and tokens and cost
    with the dearest tasks. Use it to judge whether a limit is right."""

    tool_name = "get_flow"
    needs = Role.VIEWER
    workflow_id: WorkflowId = None
    since: Annotated[datetime | None, about("30 days before its end if left out.")] = None
    until: Annotated[datetime | None, about("Now if left out.")] = None

    async def call(self, caller: Caller) -> Json:
        workflow = await caller.get(Workflow, await caller.workflow_id(self.workflow_id), "workflow_id")
        since, until = (micros_of(moment) if moment else None for moment in (self.since, self.until))
        flow = await caller.context.load.flow(workflow.id, since, until)

        async def titled(task_id: str | None, facts: Json) -> Json:
            task = await caller.context.load.row(Task, str(task_id))
            return facts | {"task_id": task_id, "title": task.title if task else None}

        oldest = [
            titled(span.task_id, {"seconds": (span.ended_at - span.begun_at) / SECOND})
            for span in flow.work_in_progress[:TASKS_LISTED]
        ]
        dearest = [titled(each.task_id, each._asdict()) for each in flow.spending_by_task[:TASKS_LISTED]]
        return {
            "since": iso_8601(flow.since),
            "until": iso_8601(flow.until),
            "completed": flow.completed,
            "throughput_per_day": flow.throughput_per_day,
            "cycle_time": _durations(flow.cycle_time),
            "steps": [*map(_step_flow, flow.steps)],
            "bottleneck_step_id": flow.bottleneck.id if flow.bottleneck else None,
            "work_in_progress_age": _durations(flow.work_in_progress_age),
            "work_in_progress": await asyncio.gather(*oldest),
            "spending": [each._asdict() for each in flow.spending],
            "spending_by_task": await asyncio.gather(*dearest),
        }


def _step_flow(figures: StepFlow) -> Json:
    return {
        "step_id": figures.step.id,
        "name": figures.step.name,
        "departures": figures.departures,
        "time_queued": _durations(figures.time_queued),
        "time_admitted": _durations(figures.time_admitted),
        "mean_queued": figures.mean_queued,
        "utilisation": figures.utilisation,
        "share_full": figures.share_full,
    }


def _durations(durations: Durations | None) -> Json | None:
    if durations is None:
        return None
    return {
        "count": durations.size,
        "median_seconds": durations.median_seconds,
        "p85_seconds": durations.p85_seconds,
    }
