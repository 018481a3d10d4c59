"""Defines the root fields of GraphQL queries."""

from collections.abc import Awaitable, Iterable, Sequence
from typing import Annotated, Any

import strawberry

from wipline.domain.core.rows import Row, only
from wipline.domain.core.workspaces import Workspace as WorkspaceRow
from wipline.domain.model.sessions import Session as SessionRow
from wipline.domain.model.tasks import Task as TaskRow
from wipline.domain.model.watches import Watch as WatchRow
from wipline.domain.model.workflow_files.template_list import TEMPLATES, Template
from wipline.domain.model.workflows import Step as StepRow, Workflow as WorkflowRow
from wipline.internals.strawberry import attributes_read
from wipline.resolvers.translation import Id
from wipline.runtime.presets import PRESETS
from wipline.runtime.presets.base import Preset
from wipline.schema.context import Info
from wipline.schema.deletes import Dependents, KeptFolder
from wipline.schema.fields import argument, resolved
from wipline.schema.plugins import ExecutorKind, ListenerKind, PluginAction, WatcherKind
from wipline.schema.profiles import AgentPreset
from wipline.schema.reviews import Review
from wipline.schema.sessions import Session
from wipline.schema.tasks import Task
from wipline.schema.watches import Watch
from wipline.schema.workflows import Step, Workflow, WorkflowTemplate
from wipline.schema.workspaces import Workspace


def _by_id(graphql_type: Any, row_type: type[Row]) -> Any:
    def find(info: Info, id: Id) -> Awaitable[Row | None]:
        return info.context.find(only(row_type, attributes_read(info)), id)

    return resolved(graphql_type | None, f"The {row_type.noun} with this id.")(find)


def _provided(graphql_type: Any, family: str) -> Any:
    def read(info: Info) -> Any:
        return getattr(info.context.installation.plugins, family).values()

    return resolved(list[graphql_type], f"The {family} that this server's plugins provide.")(read)


@strawberry.type(description="What the caller may not see is null, as if it did not exist.")
class Query:
    @resolved(list[Workspace], "The workspaces that the caller sees, oldest first.")
    async def workspaces(info: Info) -> list[WorkspaceRow]:
        return await info.context.workspaces()

    workspace = _by_id(Workspace, WorkspaceRow)
    workflow = _by_id(Workflow, WorkflowRow)
    step = _by_id(Step, StepRow)
    task = _by_id(Task, TaskRow)
    session = _by_id(Session, SessionRow)
    watch = _by_id(Watch, WatchRow)

    @resolved(Review | None, "The caller's own review of a task.")
    def review(info: Info, task_id: Annotated[strawberry.ID, argument("The task.")]) -> Awaitable[Row | None]:
        return info.context.find(TaskRow, task_id)

    @resolved(list[Dependents], "What stands in the way of a delete, and what it would change. For admins.")
    def dependents(
        info: Info,
        id: Annotated[
            strawberry.ID,
            argument("A workspace, workflow, step, repository, agent or executor profile, or connection."),
        ],
    ) -> Awaitable[Sequence[object]]:
        return info.context.dependents(id)

    @resolved(list[KeptFolder], "The folders of deleted tasks, workflows and workspaces. For admins.")
    def kept_folders(
        info: Info,
        workspace_id: Annotated[strawberry.ID | None, argument("Only this one's. It may be deleted.")] = None,
    ) -> Awaitable[Sequence[object]]:
        return info.context.kept_folders(workspace_id)

    watcher_kinds = _provided(WatcherKind, "watchers")
    executor_kinds = _provided(ExecutorKind, "executors")
    listener_kinds = _provided(ListenerKind, "listeners")
    plugin_actions = _provided(PluginAction, "actions")

    @resolved(list[AgentPreset], "The agents that a profile can name.")
    def agent_presets() -> Iterable[type[Preset]]:
        return PRESETS.values()

    @resolved(
        str | None, "Why this server cannot confine agents, with the remedy. Null if it can, or runs none."
    )
    def sandbox_problem(info: Info) -> Awaitable[str | None]:
        return info.context.installation.profiles.sandbox_problem()

    @resolved(list[WorkflowTemplate], "The workflows that workflowFromTemplate can create.")
    def workflow_templates() -> Iterable[Template]:
        return TEMPLATES.values()
