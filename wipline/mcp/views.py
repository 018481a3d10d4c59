"""Turns tasks, steps and workflows into the JSON that tools return, with GraphQL's names in snake case."""

import msgspec

from wipline.domain.core.ids import Micros
from wipline.domain.model.task_state import check_state_of
from wipline.domain.model.tasks import Task
from wipline.domain.model.workflows import STEP_COUNTS, Step, Workflow
from wipline.domain.queries.waits import Wait
from wipline.mcp.tools import Json
from wipline.schema.context import Context
from wipline.schema.scalars import iso_8601

_NOT_SHOWN_OF_A_STEP = ("workspace_id", *STEP_COUNTS)


def card(task: Task, wait: Wait | None) -> Json:
    return {
        "id": task.id,
        "title": task.title,
        "priority": task.priority,
        "wip_admitted": task.wip_admitted,
        "queued_for_step_id": task.queued_for_step_id,
        "wait_reason": wait.reason if wait else None,
        "wait_message": wait.message if wait else None,
    }


async def start_estimate(context: Context, task: Task) -> Json:
    start = await context.load.estimate.load(task) if task.queued_for_step_id else None
    return {
        "estimated_start": {"median": iso_8601(start.median), "p85": iso_8601(start.p85)} if start else None
    }


def task_view(task: Task, wait: Wait | None) -> Json:
    return card(task, wait) | {
        "workflow_id": task.workflow_id,
        "workflow_step_id": task.step_id,
        "queued_at": _time(task.queued_at),
        "pending_step_id": task.pending_move.step_id if task.pending_move else None,
        "parent_id": task.parent_id,
        "depends_on_ids": list(task.depends_on_ids or ()),
        "blocked_by": list(task.blocked_by_ids or ()),
        "session_id": task.session_id,
        "check_state": check_state_of(task),
        "conflicts": list(task.open_conflicts),
        "merged_commit": task.merged_commit,
        "held": task.held,
        "awaits_signal": task.awaits_signal,
        "completed_at": _time(task.completed_at),
        "archived_at": _time(task.archived_at),
    }


def step_view(step: Step) -> Json:
    fields: Json = msgspec.to_builtins(step)
    shown = {name: fields.get(name, getattr(step, name)) for name in step.__struct_fields__}
    for name in _NOT_SHOWN_OF_A_STEP:
        del shown[name]
    return shown | {"admitted_count": step.admitted_count, "queued_count": step.queued_count}


def workflow_view(workflow: Workflow) -> Json:
    return {"id": workflow.id, "workspace_id": workflow.workspace_id, "name": workflow.name}


def _time(moment: Micros | None) -> str | None:
    return None if moment is None else iso_8601(moment)
