"""Defines the GraphQL input types that mutations take."""

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.core.actors import Role
from wipline.domain.core.events import EventKind
from wipline.domain.model.profiles import BoardAccess, OtherTools, SandboxMode, ToolKind
from wipline.domain.model.reviews import Side
from wipline.domain.model.tasks import Priority
from wipline.domain.model.watches import SignIn
from wipline.domain.model.workflows import ActionKind
from wipline.domain.model.workplaces import DEFAULT_EXECUTOR
from wipline.internals.strawberry import fast_input
from wipline.schema.fields import field, optional
from wipline.schema.scalars import Cursor
from wipline.schema.step_settings import with_step_settings

_UPDATE = "A field left out stays as it is. Null clears it."


@strawberry.input(description="A new workspace.")
class WorkspaceCreateInput:
    name: str = field("Its name.")


@strawberry.input(description=_UPDATE)
class WorkspaceUpdateInput:
    name: str | None = optional("Its name.")
    default_agent_profile_id: ID | None = optional("The profile for launches that have no other.")
    message_queue_limit: int | None = optional(
        "The most messages that callers can put in one queue. 100 at first."
    )


@strawberry.input(description="A new token.")
class TokenCreateInput:
    workspace_id: ID = field("The one workspace that it sees.")
    name: str = field("Says who or what uses it.")
    role: Role = field("What it may do.")


@strawberry.input(description=_UPDATE)
class TokenUpdateInput:
    name: str | None = optional("Says who or what uses it.")
    role: Role | None = optional("What it may do. A change ends its subscriptions.")


@strawberry.input(description=_UPDATE)
class AgentProfileUpdateInput:
    name: str | None = optional("Its name.")
    command: list[str] | None = optional(
        "The program and arguments of an Agent Client Protocol agent. Owner only. Or name a preset."
    )
    preset: str | None = optional("One of agentPresets. Another than before clears the model and the effort.")
    model: str | None = optional("One of the agent's models. A wrong name is refused with its list.")
    effort: str | None = optional("One of the efforts that the agent offers for that model.")
    environment: list[str] | None = optional(
        "More of the server's variables for the agent to inherit. Owner only."
    )
    executor_profile_id: ID | None = optional("What gives the agent its workplace. Owner only.")
    max_concurrent_sessions: int | None = optional("The most turns in progress at once. 0 is unlimited.")
    allowed_tools: list[ToolKind] | None = optional(
        "Allowed unasked, anywhere. Reading in its own folder always is."
    )
    other_tools: OtherTools | None = optional(
        "What happens to other requests, and to questions. ASK at first."
    )
    sandbox: SandboxMode | None = optional("When its agent is confined. AUTO at first. Owner only to loosen.")
    sandbox_read_paths: list[str] | None = optional(
        "More paths that its sandbox can read. Owner only to add."
    )
    sandbox_write_paths: list[str] | None = optional(
        "More paths that its sandbox can write. Owner only to add."
    )
    sandbox_hosts: list[str] | None = optional(
        "More addresses that its sandbox can reach, private or not, each as host:port. Owner only to add."
    )
    sandbox_internet: bool | None = optional(
        "Whether its sandbox can reach public hosts. True at first. Owner only to turn back on."
    )
    board_access: BoardAccess | None = optional("Which tasks its agent can change. OWN at first.")
    max_turns: int | None = optional("The turns of a task's budget, which a person refills. 50 at first.")
    max_tokens_per_task: int | None = optional("The tokens of a task's budget. Null for no limit.")
    max_cost_per_task: float | None = optional("The cost of a task's budget. Null for no limit.")
    max_tokens_per_day: int | None = optional("The tokens of all its agents in a day. Null for no limit.")
    max_cost_per_day: float | None = optional("The cost of all its agents in a day. Null for no limit.")


@strawberry.input(description="A new agent profile. It becomes the workspace's default if there is none.")
class AgentProfileCreateInput(AgentProfileUpdateInput):
    workspace_id: ID = field("Its workspace.")
    name: str = field("Its name.")
    max_concurrent_sessions: int = field("The most turns in progress at once. 0 is unlimited.", default=0)


@strawberry.input(description="Something for a step to do.")
class ActionInput:
    kind: ActionKind = field("What to do.")
    step: str | None = optional("For MOVE_TO_STEP, the name of the step.")
    plugin: str | None = optional("For PLUGIN, one of pluginActions.")
    settings: JSON | None = optional("For PLUGIN, an object that fits its settingsSchema.")


@strawberry.input(description="A new step.")
@with_step_settings("create", ActionInput)
class StepInput:
    name: str = field("Its name, unique in the workflow.")


@strawberry.input(description=_UPDATE)
@with_step_settings("update", ActionInput)
class StepUpdateInput:
    name: str | None = optional("Its name, unique in the workflow.")
    position: int | None = optional("Its position on the board, from 0.")


@strawberry.input(description="A new workflow.")
class WorkflowCreateInput:
    workspace_id: ID = field("Its workspace.")
    name: str = field("Its name.")
    steps: list[StepInput] = field("Its steps, in board order.")
    repository_id: ID | None = optional("The repository for new tasks that name none.")


@strawberry.input(description="A new workflow, from a template.")
class WorkflowFromTemplateInput:
    workspace_id: ID = field("Its workspace.")
    template: str = field("One of workflowTemplates.")
    name: str | None = optional("Otherwise the template's own.")
    repository_id: ID | None = optional("The repository for new tasks that name none.")
    github_repository: str | None = optional("The one repository that its watches look at, as owner/name.")
    connection_id: ID | None = optional("For GitHub Enterprise. Otherwise github.com, with GITHUB_TOKEN.")
    check_command: str | None = optional("Becomes the checkCommand of its repository. Owner only.")


@strawberry.input(description=_UPDATE)
class WorkflowUpdateInput:
    name: str | None = optional("Its name.")
    repository_id: ID | None = optional("The repository for new tasks that name none.")


@strawberry.input(description="A file for the agent.")
class AttachmentInput:
    name: str = field("Its file name.")
    mime_type: str = field("Its media type.", default="application/octet-stream")
    base64: str = field("Its content.")


@strawberry.input(description="A message for a session's agent.")
class MessageEnqueueInput:
    session_id: ID = field("The session.")
    text: str = field("What to say.")
    idempotency_key: str | None = optional(
        "Sending the same key again adds nothing, even after the entry has run."
    )
    attachments: list[AttachmentInput] | None = optional("Files to go with it.")


@strawberry.input(description="A new draft comment.")
class CommentCreateInput:
    task_id: ID = field("The task.")
    path: str = field("One of its changed files.")
    text: str = field("What to say.")
    line: int | None = optional("A line that the file's patch shows. Otherwise it is about the whole file.")
    side: Side = field("Which number that is.", default=Side.NEW)
    quote: str | None = optional("The line as you saw it. With this, it need not be in the latest diff.")


@strawberry.input(description="A request to start an agent.")
class LaunchInput:
    agent_profile_id: ID | None = optional("Otherwise the step's profile, else the workspace's default.")
    prompt: str | None = optional("In place of the task's title and description.")
    instructions: str | None = optional("Added after the task's title and description, or after `prompt`.")
    plan_mode: bool = field("Ask the agent for plan mode, until the task leaves its step.", default=False)
    executor_profile_id: ID | None = optional("Otherwise the agent profile's.")
    attachments: list[AttachmentInput] = field("Files to go with the prompt.", default_factory=list)


@fast_input
@strawberry.input(description="A new task.")
class TaskCreateInput:
    workflow_id: ID = field("Its workflow.")
    step_id: ID | None = optional("The step that it is for. Otherwise the start step.")
    title: str = field("Its title.")
    description: str = field("What is to be done.", default="")
    priority: Priority = field("Orders cards that have the same position.", default=Priority.NONE)
    position: int = field("Orders cards before priority does, lowest first.", default=0)
    external_id: str | None = optional(
        "Unique in the workspace. Sending it again returns the task that has it."
    )
    url: str | None = optional("Where it came from.")
    parent_id: ID | None = optional("The task that it is a part of.")
    blocked_by: list[ID] = field("The tasks that it depends on.", default_factory=list)
    ephemeral: bool = field("Give it no column and no slot, and start its agent at once.", default=False)
    repository_id: ID | None = optional("The repository to work in. Otherwise the workflow's.")
    base_branch: str | None = optional("Where to branch from. Otherwise the repository's base.")
    launch: LaunchInput | None = optional("Start an agent: now if admitted, otherwise on promotion.")


@strawberry.input(description=_UPDATE)
class TaskUpdateInput:
    title: str | None = optional("Its title.")
    description: str | None = optional("What is to be done.")
    priority: Priority | None = optional("Orders cards that have the same position.")
    held: bool | None = optional("Keep it from being pulled out of its column.")
    plan_mode: bool | None = optional(
        "Ask its agent for plan mode, from its next turn until it leaves its step."
    )
    repository_id: ID | None = optional("Its repository, until it has started. Null for none.")
    base_branch: str | None = optional("Its own base, until it has started. Null for the repository's.")


@strawberry.input(description="A move, or a new position in the same column.")
class TaskMoveInput:
    task_id: ID = field("The task.")
    step_id: ID = field("A step of any workflow in its workspace.")
    before_task_id: ID | None = optional(
        "The active card that it was dropped above. Ignored if it ends queued."
    )
    expected_step_id: ID | None = optional("Refuse with STALE if the task is no longer there.")


@strawberry.input(description=_UPDATE)
class ConnectionUpdateInput:
    name: str | None = optional("Its name.")
    url: str | None = optional("The service's address.")
    secret_variable: str | None = optional("The name of the server's variable that holds the secret.")
    sign_in: SignIn | None = optional("How the secret is sent. BEARER at first.")
    username: str | None = optional("For BASIC, the user that the secret belongs to.")
    header: str | None = optional("For HEADER, the header's name.")


@strawberry.input(description="A new connection.")
class ConnectionCreateInput(ConnectionUpdateInput):
    workspace_id: ID = field("Its workspace.")
    name: str = field("Its name.")
    url: str = field("The service's address.")


@strawberry.input(description=_UPDATE)
class WatchUpdateInput:
    name: str | None = optional("Its name. Otherwise its kind and what it watches.")
    step_id: ID | None = optional("The step that its tasks go to. Otherwise the start step.")
    settings: JSON | None = optional("An object that fits its kind's settingsSchema.")
    interval_seconds: int | None = optional("The time between polls.")
    connection_id: ID | None = optional("The service to sign in to. Otherwise its kind's usual one.")
    max_inflight: int | None = optional("The most unfinished tasks that it may have. 0 is unlimited.")
    trusted_authors: list[str] | None = optional("Authors whose items need no approval, from forks too.")
    trust_all: bool | None = optional("Let every item start an agent without approval.")
    launch: LaunchInput | None = optional("Start an agent for each task, whether or not the step does.")
    priority: Priority | None = optional("The priority of its tasks.")
    prompt_template: str | None = optional(
        "Each task's description, with {{title}}, {{description}}, {{url}}, {{author}} and its kind's facts."
    )
    webhook_secret_variable: str | None = optional(
        "The name of the server's variable that its webhooks are signed with. It must be set. Owner only."
    )
    paused: bool | None = optional("Take nothing in. On resuming, it is polled at once.")


@strawberry.input(description="A new watch.")
class WatchCreateInput(WatchUpdateInput):
    workflow_id: ID = field("The workflow that its tasks go to.")
    kind: str = field("One of watcherKinds.")
    settings: JSON = field("An object that fits its kind's settingsSchema.")
    interval_seconds: int = field("The time between polls.", default=60)


@strawberry.input(description=_UPDATE)
class ListenerUpdateInput:
    settings: JSON | None = optional("An object that fits its kind's settingsSchema.")
    event_kinds: list[EventKind] | None = optional("The events to give it. With none named, all.")
    secret_variable: str | None = optional("The name of the server's variable that holds its secret.")
    paused: bool | None = optional("Let its events wait.")
    after: Cursor | None = optional("Go on after this event, to skip some or to be given some again.")


@strawberry.input(description="A new listener. Without `after`, it begins with the next event.")
class ListenerCreateInput(ListenerUpdateInput):
    workspace_id: ID = field("Its workspace.")
    kind: str = field("One of listenerKinds.", default="webhook")
    settings: JSON = field("An object that fits its kind's settingsSchema.")


@strawberry.input(description=_UPDATE)
class RepositoryUpdateInput:
    name: str | None = optional("Its name. For GitHub's items, owner/name.")
    path: str | None = optional("A repository on the server's host, or a subfolder of one. Or give a url.")
    url: str | None = optional("A remote to clone at first need.")
    connection_id: ID | None = optional("A connection to the url's host, whose secret is the password.")
    base_branch: str | None = optional("Where tasks branch from. Otherwise the repository's default.")
    local_base: bool | None = optional("Start from the local branch at the path, and never fetch or push.")
    copy_files: list[str] | None = optional(
        "Patterns of ignored files at the path, such as .env, for each task."
    )
    branch_template: str | None = optional("How branches are named. Otherwise wipline/{{title}}-{{id}}.")
    check_command: str | None = optional("The shell command that the actions check and merge run.")
    check_timeout_seconds: int | None = optional("How long that may run. Otherwise 1,800.")


@strawberry.input(description="A new repository.")
class RepositoryCreateInput(RepositoryUpdateInput):
    workspace_id: ID = field("Its workspace.")
    name: str = field("Its name. For GitHub's items, owner/name.")


@strawberry.input(description=_UPDATE)
class ExecutorProfileUpdateInput:
    name: str | None = optional("Its name.")
    settings: JSON | None = optional("An object that fits its kind's settingsSchema.")


@strawberry.input(description="A new executor profile.")
class ExecutorProfileCreateInput:
    workspace_id: ID = field("Its workspace.")
    name: str = field("Its name.")
    kind: str = field("One of executorKinds.", default=DEFAULT_EXECUTOR)
    settings: JSON = field("An object that fits its kind's settingsSchema.")
