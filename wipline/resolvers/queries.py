from collections.abc import Awaitable, Iterable
from typing import Any

import strawberry

from wipline.domain.access import model as access
from wipline.domain.board import model as board
from wipline.domain.rows import Row
from wipline.domain.sessions import model as agents
from wipline.domain.watches import model as watching
from wipline.domain.workflow_files.starting import TEMPLATES, Template
from wipline.resolvers.translation import Id
from wipline.runtime.presets import PRESETS
from wipline.runtime.presets.base import Preset
from wipline.schema.context import Info
from wipline.schema.fields import resolved
from wipline.schema.plugins import ExecutorKind, ListenerKind, PluginAction, WatcherKind
from wipline.schema.profiles import AgentPreset
from wipline.schema.sessions import Session
from wipline.schema.tasks import Task
from wipline.schema.watches import Watch
from wipline.schema.workflows import Step, Workflow, WorkflowTemplate
from wipline.schema.workspaces import Workspace


def _by_id(graphql_type: Any, row_type: type[Row]) -> Any:
    def find(info: Info, id: Id) -> Awaitable[Row | None]:
        return info.context.find(row_type, id)

    return resolved(graphql_type | None, f"The {row_type.noun} with this id.")(find)


def _provided(graphql_type: Any, family: str) -> Any:
    def read(info: Info) -> Any:
        return getattr(info.context.installation.plugins, family).values()

    return resolved(list[graphql_type], f"The {family} that this server's plugins provide.")(read)


@strawberry.type(description="What the caller may not see is null, as if it did not exist.")
class Query:
    @resolved(list[Workspace], "The workspaces that the caller sees, oldest first.")
    @staticmethod
    async def workspaces(info: Info) -> list[access.Workspace]:
        return await info.context.workspaces()

    workspace = _by_id(Workspace, access.Workspace)
    workflow = _by_id(Workflow, board.Workflow)
    step = _by_id(Step, board.Step)
    task = _by_id(Task, board.Task)
    session = _by_id(Session, agents.Session)
    watch = _by_id(Watch, watching.Watch)

    watcher_kinds = _provided(WatcherKind, "watchers")
    executor_kinds = _provided(ExecutorKind, "executors")
    listener_kinds = _provided(ListenerKind, "listeners")
    plugin_actions = _provided(PluginAction, "actions")

    @resolved(list[AgentPreset], "The agents that a profile can name.")
    @staticmethod
    def agent_presets() -> Iterable[type[Preset]]:
        return PRESETS.values()

    @resolved(list[WorkflowTemplate], "The workflows that workflowFromTemplate can create.")
    @staticmethod
    def workflow_templates() -> Iterable[Template]:
        return TEMPLATES.values()
