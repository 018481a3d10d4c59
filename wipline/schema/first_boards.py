"""Defines what `boardSetUp` takes and returns."""

import strawberry
from strawberry import ID

from wipline.domain.model.profiles import OtherTools, SandboxMode, ToolKind
from wipline.domain.model.tasks import Task as TaskRow
from wipline.schema.fields import field, optional
from wipline.schema.payloads import WorkflowPayload
from wipline.schema.tasks import Task


@strawberry.input(description="The workspace to create for a first board.")
class NewWorkspaceInput:
    name: str = field("Its name.")
    idempotency_key: str | None = field("Sending the same key again makes no second one.", default=None)


@strawberry.input(
    description="The agent profile of a first board. agentProfileUpdate has the other settings."
)
class FirstProfileInput:
    name: str = field("Its name.")
    preset: str | None = optional("One of agentPresets.")
    command: list[str] | None = optional("Or an agent's program and arguments. Owner only.")
    allowed_tools: list[ToolKind] | None = optional("Allowed unasked, anywhere.")
    other_tools: OtherTools | None = optional("What happens to other requests. Otherwise ASK.")
    sandbox: SandboxMode | None = optional(
        "When its agent is confined. Otherwise AUTO. Owner only to loosen."
    )


@strawberry.input(description="The workflow of a first board.")
class FirstWorkflowInput:
    template: str = field("One of workflowTemplates.")
    name: str | None = optional("Otherwise the template's own.")
    github_repository: str | None = optional("The one repository that its watches look at, as owner/name.")
    check_command: str | None = optional("Becomes the checkCommand of its repository. Owner only.")


@strawberry.input(description="A workspace's first board.")
class BoardSetUpInput:
    workspace_id: ID | None = field("A workspace that exists.", default=None)
    workspace: NewWorkspaceInput | None = field("Or one to create. Owner only.", default=None)
    profile: FirstProfileInput | None = field("An agent profile to create.", default=None)
    repository_path: str | None = field("A repository on the server's host. Owner only.", default=None)
    workflow: FirstWorkflowInput = field("The workflow to create.")
    task_title: str | None = field("The title of a first task.", default=None)


@strawberry.type(description="A first board, the workflow that the workspace had already, or a refusal.")
class BoardSetUpPayload(WorkflowPayload):
    task: TaskRow | None = field("The first task, if one was made.", graphql_type=Task | None, default=None)
    created: bool = field("Whether anything was made.", default=False)
