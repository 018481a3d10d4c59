"""Defines the tools that read workflows and tasks."""

import asyncio
from typing import Annotated

import msgspec

from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.refusals import invalid, not_found
from wipline.domain.model.permission_requests import request_text
from wipline.domain.model.sessions import Session
from wipline.domain.model.tasks import Area, Task
from wipline.domain.model.workflows import Step, Workflow
from wipline.mcp import views
from wipline.mcp.tools import Caller, Json, TaskId, Tool, WorkflowId, about
from wipline.schema.context import Context
from wipline.schema.workflows import column_page

MOST_CARDS_OF_A_STEP = 100


class ListWorkflows(Tool, frozen=True):
    """List the workspaces that you see, and the workflows in each. A workflow is one board."""

    tool_name = "list_workflows"
    needs = Role.VIEWER

    async def call(self, caller: Caller) -> Json:
        workspaces = await caller.context.workspaces()
        workflows = await asyncio.gather(
            *(caller.context.load.rows(Workflow, "workspace_id", each.id) for each in workspaces)
        )
        return {
            "workspaces": [
                {"id": workspace.id, "name": workspace.name, "workflows": [*map(views.workflow_view, its)]}
                for workspace, its in zip(workspaces, workflows, strict=True)
            ]
        }


class GetBoard(Tool, frozen=True):
    """Read a workflow: its steps in order, with their limits, feeders, counts and first cards. Active cards
    come before queued ones, and a completing step has its newest first. For more of a step, give its id and
    its next_cursor."""

    tool_name = "get_board"
    needs = Role.VIEWER
    workflow_id: WorkflowId = None
    step_id: Annotated[str | None, about("Read only this step.")] = None
    first: Annotated[
        int, msgspec.Meta(ge=1, le=MOST_CARDS_OF_A_STEP, description="The most cards of each step.")
    ] = 20
    after: Annotated[str | None, about("The next_cursor of that step's last page.")] = None

    async def call(self, caller: Caller) -> Json:
        workflow = await caller.get(Workflow, await caller.workflow_id(self.workflow_id), "workflow_id")
        steps = [
            step for step in await caller.context.load.steps(workflow.id) if self.step_id in (None, step.id)
        ]
        if not steps:
            raise not_found(Step.noun, "step_id")
        if self.after is not None and self.step_id is None:
            raise invalid("A cursor belongs to one step. Give its step_id too.", "after")
        first = min(self.first, limits.PAGE // len(steps))
        columns = await asyncio.gather(*(_column(caller.context, step, first, self.after) for step in steps))
        return views.workflow_view(workflow) | {"steps": columns}


class GetTask(Tool, frozen=True):
    """Read one task, with its description, its agent's last result, why it waits, its place in a queue,
    its estimated start, and the state of its session."""

    tool_name = "get_task"
    needs = Role.VIEWER
    task_id: TaskId = None

    async def call(self, caller: Caller) -> Json:
        task, load = await caller.get(Task, caller.task_id(self.task_id), "task_id"), caller.context.load
        place = await load.queue_place.load(task) if task.queued_for_step_id else None
        session = await load.row(Session, task.session_id) if task.session_id else None
        question = session.question if session else None
        long_id = task.long_description_id
        view = views.task_view(task, await load.wait.load(task))
        view |= await views.start_estimate(caller.context, task)
        return view | {
            "description": await load.long_text(long_id) if long_id else task.short_description,
            "result": await load.long_text(task.result_id) if task.result_id else None,
            "error": task.error or task.launch_error,
            "external_id": task.external_id,
            "url": task.url,
            "queue_place": {"position": place.position, "size": place.size} if place else None,
            "session_state": session.state if session else None,
            "question": question.text if question else None,
            "permission_request": request_text(question) if question else None,
        }


async def _column(context: Context, step: Step, first: int, after: str | None) -> Json:
    page = await column_page(context.load, step, list(Area), first, after, newest_first=True)
    cursor = page.page_info.end_cursor if page.page_info.has_next_page else None
    cards = await asyncio.gather(*(_card(context, task) for task in page.nodes))
    waiters = await context.load.waiter_count(step)
    return views.step_view(step) | {"waiter_count": waiters, "tasks": cards, "next_cursor": cursor}


async def _card(context: Context, task: Task) -> Json:
    return views.card(task, await context.load.wait.load(task)) | await views.start_estimate(context, task)
