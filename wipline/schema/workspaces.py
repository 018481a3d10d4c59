"""Defines the GraphQL types for workspaces and tokens."""

from collections.abc import Awaitable
from functools import partial
from typing import Annotated, Any

import strawberry
from strawberry import ID

from wipline.domain.core import limits
from wipline.domain.core.actors import Role, Token as TokenRow
from wipline.domain.core.events import cursor_at
from wipline.domain.core.ids import workspace_of
from wipline.domain.core.refusals import within
from wipline.domain.core.rows import Row
from wipline.domain.core.workspaces import Workspace as WorkspaceRow
from wipline.domain.model.listeners import Listener as ListenerRow
from wipline.domain.model.profiles import AgentProfile as AgentProfileRow
from wipline.domain.model.tasks import Attention, Priority
from wipline.domain.model.watches import Connection as ConnectionRow, Watch as WatchRow
from wipline.domain.model.workflows import Workflow as WorkflowRow
from wipline.domain.model.workplaces import ExecutorProfile as ExecutorProfileRow, Repository as RepositoryRow
from wipline.domain.queries import trees
from wipline.domain.queries.tasks import Search, SearchPage
from wipline.internals.strawberry import attributes_read
from wipline.schema.context import Info
from wipline.schema.fields import argument, field, optional, resolved
from wipline.schema.listeners import Listener
from wipline.schema.pages import After, First, check_first, check_page
from wipline.schema.profiles import AgentProfile
from wipline.schema.scalars import Cursor, DateTime
from wipline.schema.tasks import TaskConnection, TaskPage
from wipline.schema.trees import Descendants
from wipline.schema.watches import Connection, Watch
from wipline.schema.workflows import Workflow
from wipline.schema.workplaces import ExecutorProfile, Repository


@strawberry.type(description="A credential for one workspace. Its secret is shown once, when it is made.")
class Token:
    id: ID = field("Its id.")
    name: str = field("Its name.")
    role: Role = field("What it may do.")
    created_at: DateTime = field("When it was made.")

    @resolved(bool, "Whether it is refused, because it came from a backup and its workspace is still paused.")
    async def paused(root: TokenRow, info: Info) -> bool:
        workspace = await info.context.find(WorkspaceRow, root.workspace_id)
        return workspace is not None and workspace.pauses_token(root.id)


@strawberry.input(description="A task must match every field that is given.")
class TaskFilter:
    text: str | None = optional("Words that must each be in the title or description, in any letter case.")
    workflow_id: ID | None = optional("In this workflow.")
    step_id: ID | None = optional("In this column.")
    parent_id: ID | None = optional("A child of this task.")
    external_id: str | None = optional("With this external id.")
    priorities: list[Priority] | None = optional("With one of these priorities.")
    queued: bool | None = optional("Queued, or not.")
    held: bool | None = optional("Held, or not.")
    needs_approval: bool | None = optional("Awaiting approval, or not.")
    attention: Attention | None = optional("Needing this from a person.")
    archived: bool | None = field("Archived, or not. Null for both.", default=False)


def _owned(graphql_type: Any, row_type: type[Row]) -> Any:
    def read(root: WorkspaceRow, info: Info) -> Awaitable[list[Row]]:
        return info.context.load.rows(row_type, "workspace_id", root.id)

    return resolved(list[graphql_type], f"Each {row_type.noun} that it has, oldest first.")(read)


@strawberry.type(description="Workflows and all that belongs to them. A token sees one workspace.")
class Workspace:
    id: ID = field("Its id.")
    name: str = field("Its name.")
    default_agent_profile_id: ID | None = field(
        "The profile for a launch when neither it nor its step names one."
    )

    message_queue_limit: int = field("The most messages that callers can put in one queue.")
    paused: bool = field("True from a restore until workspaceResume. Nothing outside the database changes.")

    @resolved(
        Cursor, "Subscribe after this cursor and no change that the rest of this response lacks is missed."
    )
    def cursor(root: WorkspaceRow, info: Info) -> str:
        return cursor_at(root.id, info.context.last_events.get(root.id, 0))

    workflows = _owned(Workflow, WorkflowRow)
    watches = _owned(Watch, WatchRow)
    listeners = _owned(Listener, ListenerRow)
    connections = _owned(Connection, ConnectionRow)
    agent_profiles = _owned(AgentProfile, AgentProfileRow)
    executor_profiles = _owned(ExecutorProfile, ExecutorProfileRow)
    repositories = _owned(Repository, RepositoryRow)

    @resolved(
        list[Token] | None,
        "Its tokens, oldest first, without its agents' own. Null unless the caller is an admin.",
    )
    async def tokens(root: WorkspaceRow, info: Info) -> list[TokenRow] | None:
        if info.context.actor.role is not Role.ADMIN:
            return None
        return [
            each
            for each in await info.context.load.rows(TokenRow, "workspace_id", root.id)
            if not each.task_id
        ]

    @resolved(TaskConnection, "Searches its tasks, oldest first.")
    async def tasks(
        root: WorkspaceRow,
        info: Info,
        filter: Annotated[TaskFilter | None, argument("Leave it out for all that are not archived.")] = None,
        first: First = 100,
        after: After = None,
    ) -> TaskPage:
        search, load = _search(root.id, filter or TaskFilter()), info.context.load
        page = SearchPage(search, check_page(first, after, rf"{root.id}-[0-9a-f]+"), first + 1)
        found = await load.search_page_with(attributes_read(info, "nodes")).load(page)
        return TaskPage(found, first, lambda task: task.id, partial(load.search_count.load, search))

    @resolved(Descendants, "The subtasks of some tasks, at any depth, apart from those tasks themselves.")
    def descendants(
        root: WorkspaceRow,
        info: Info,
        task_ids: Annotated[list[ID], argument("The tasks. One that is not in this workspace has none.")],
        include_archived: Annotated[bool, argument("Archived ones too, which a delete takes.")] = False,
        first: First = 100,
    ) -> Awaitable[trees.Descendants]:
        limits.check_count(task_ids, limits.BULK, "task_ids")
        own = [task_id for task_id in task_ids if workspace_of(task_id) == root.id]
        read = info.context.installation.database.read
        return read(trees.descendants_of, own, include_archived, check_first(first))


def _search(workspace_id: str, filter: TaskFilter) -> Search:
    given = {name: value for name, value in vars(filter).items() if value is not strawberry.UNSET}
    with within("filter"):
        for name, value in given.items():
            if isinstance(value, str):
                limits.check_text(value, limits.TITLE, name)
    if isinstance(filter.priorities, list):
        given["priorities"] = tuple(set(filter.priorities))
    return Search(workspace_id, **given)
