"""Defines what mutations return. A refusal comes back in `errors`, with every other field empty."""

from collections.abc import Sequence
from typing import Any

import strawberry
from strawberry import ID

from wipline.domain.commands.previews import Preview
from wipline.domain.core.actors import Token as TokenRow
from wipline.domain.core.refusals import Code
from wipline.domain.core.workspaces import Workspace as WorkspaceRow
from wipline.domain.model.listeners import Listener as ListenerRow
from wipline.domain.model.messages import QueueState
from wipline.domain.model.profiles import AgentProfile as AgentProfileRow
from wipline.domain.model.reviews import Comment as CommentRow
from wipline.domain.model.sessions import Session as SessionRow
from wipline.domain.model.tasks import Task as TaskRow
from wipline.domain.model.watches import Connection as ConnectionRow, Watch as WatchRow
from wipline.domain.model.workflows import Step as StepRow, Workflow as WorkflowRow
from wipline.domain.model.workplaces import ExecutorProfile as ExecutorProfileRow, Repository as RepositoryRow
from wipline.runtime.agents import checks
from wipline.schema import fields
from wipline.schema.listeners import Listener
from wipline.schema.messages import MessageQueue
from wipline.schema.profiles import AgentCheck, AgentProfile
from wipline.schema.reviews import Comment
from wipline.schema.sessions import Session
from wipline.schema.tasks import Task
from wipline.schema.watches import Connection, Watch, WatchPreview
from wipline.schema.workflows import Step, Workflow
from wipline.schema.workplaces import ExecutorProfile, Repository
from wipline.schema.workspaces import Token, Workspace


def _result(graphql_type: Any, description: str = "As the change left it. Null if it was refused.") -> Any:
    return fields.field(description, graphql_type=graphql_type | None, default=None)


@strawberry.type(description="A refusal that the caller can act on. Nothing was changed.")
class UserError:
    code: Code = fields.field("The kind of refusal.")
    message: str = fields.field("What is wrong, and what to do.")
    field: list[str] | None = fields.field("The path to the argument at fault.")


@strawberry.type(description="The answer of a mutation that has nothing to return.")
class Outcome:
    errors: list[UserError] = fields.field("Empty unless it was refused.", default_factory=list)


@strawberry.type(description="A workspace, or a refusal.")
class WorkspacePayload(Outcome):
    workspace: WorkspaceRow | None = _result(Workspace)


@strawberry.type(description="A token, or a refusal.")
class TokenPayload(Outcome):
    token: TokenRow | None = _result(Token)
    id: str | None = _result(ID, "The token's id.")
    secret: str | None = fields.field("Given only by tokenCreate, and never shown again.", default=None)


@strawberry.type(description="An agent profile, or a refusal.")
class AgentProfilePayload(Outcome):
    agent_profile: AgentProfileRow | None = _result(AgentProfile)


@strawberry.type(description="What came of starting an agent, or a refusal.")
class AgentCheckPayload(Outcome):
    check: checks.AgentCheck | None = _result(AgentCheck, "Null if it was refused.")


@strawberry.type(description="A workflow, or a refusal.")
class WorkflowPayload(Outcome):
    workflow: WorkflowRow | None = _result(Workflow)


@strawberry.type(description="What a file made or changed, or a refusal.")
class WorkflowsPayload(Outcome):
    workflows: Sequence[WorkflowRow] = fields.field(
        "In the file's order.", graphql_type=list[Workflow], default=()
    )
    unsupported: list[str] = fields.field("What a Kandev file has that was left out.", default_factory=list)
    diff: str = fields.field(
        "A unified diff of each workflow's export. Empty if nothing changes.", default=""
    )


@strawberry.type(description="A step, or a refusal.")
class StepPayload(Outcome):
    step: StepRow | None = _result(Step)


@strawberry.type(description="A task, or a refusal.")
class TaskPayload(Outcome):
    task: TaskRow | None = _result(Task)


@strawberry.type(description="A new task, the task that already had its externalId, or a refusal.")
class TaskCreatePayload(TaskPayload):
    created: bool = fields.field("Whether the task is new.", default=False)


@strawberry.type(description="Tasks, or a refusal.")
class TasksPayload(Outcome):
    tasks: Sequence[TaskRow] = fields.field("As the change left them.", graphql_type=list[Task], default=())


@strawberry.type(description="A draft comment, or a refusal.")
class CommentPayload(Outcome):
    comment: CommentRow | None = _result(Comment)


@strawberry.type(description="A connection, or a refusal.")
class ConnectionPayload(Outcome):
    connection: ConnectionRow | None = _result(Connection)


@strawberry.type(description="A watch, or a refusal.")
class WatchPayload(Outcome):
    watch: WatchRow | None = _result(Watch)


@strawberry.type(description="A preview, or a refusal.")
class WatchPreviewPayload(Outcome):
    preview: Preview | None = _result(WatchPreview, "Null if it was refused.")


@strawberry.type(description="A listener, or a refusal.")
class ListenerPayload(Outcome):
    listener: ListenerRow | None = _result(Listener)


@strawberry.type(description="A repository, or a refusal.")
class RepositoryPayload(Outcome):
    repository: RepositoryRow | None = _result(Repository)


@strawberry.type(description="An executor profile, or a refusal.")
class ExecutorProfilePayload(Outcome):
    executor_profile: ExecutorProfileRow | None = _result(ExecutorProfile)


@strawberry.type(description="A session, or a refusal.")
class SessionPayload(Outcome):
    session: SessionRow | None = _result(Session)


@strawberry.type(description="A message queue, or a refusal.")
class MessageQueuePayload(Outcome):
    message_queue: QueueState | None = _result(MessageQueue)


@strawberry.type
class _OfASession(Outcome):
    session_id: str | None = _result(ID, "The session. Null if it was refused.")


@strawberry.type(description="Auto-run as it now is, or a refusal.")
class AutoRunPayload(_OfASession):
    auto_run: bool | None = fields.field("Null if it was refused.", default=None)
    dispatched: bool = fields.field("Whether this started the first entry.", default=False)


@strawberry.type(description="What a drain did, or a refusal.")
class DrainPayload(_OfASession):
    drained: bool = fields.field("Whether this started the first entry.", default=False)


@strawberry.type(description="What Send Now took, or a refusal.")
class SendNowPayload(_OfASession):
    dispatched: bool = fields.field("Whether the entries were claimed for the next turn.", default=False)
    sent_count: int = fields.field("How many.", default=0)
