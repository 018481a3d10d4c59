"""Defines the GraphQL types for agent profiles."""

import strawberry
from strawberry import ID

from wipline.domain.core.actors import Role
from wipline.domain.model.profiles import (
    AgentProfile as AgentProfileRow,
    BoardAccess,
    OtherTools,
    SandboxMode,
    ToolKind,
)
from wipline.runtime.agents.checks import AgentStatus
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.scalars import DateTime


@strawberry.type(description="A well-known agent that a profile can name.")
class AgentPreset:
    name: str = field("What to give as a profile's preset.")
    command: list[str] = field("The program and its arguments.")
    environment: list[str] = field("The server's variables that it inherits. A name may hold a `*`.")


@strawberry.type(description="What a profile's agent did when it was started with no prompt.")
class AgentCheck:
    status: AgentStatus = field("Whether it could take a turn.")
    message: str = field("The same in words, with what to do about a problem.")
    version: str | None = field("The version that it gave.")
    account: str | None = field("How it is signed in, if it says.")
    models: list[str] = field("What it offers for a profile's model.")
    efforts: list[str] = field("What it offers for a profile's effort, with that profile's model.")


@strawberry.type(description="How to start an agent.")
class AgentProfile:
    id: ID = field("Its id.")
    name: str = field("Its name.")
    preset: str | None = field("The preset that it uses in place of a command.")
    model: str | None = field("The agent's name for the model to use. Null for its own choice.")
    effort: str | None = field("The agent's name for how hard the model thinks. Null for its own choice.")
    environment: list[str] = field("The names of the server's variables that the agent inherits.")
    executor_profile_id: ID | None = field("What gives the agent its workplace. Null for the local executor.")
    max_concurrent_sessions: int = field("The most turns in progress at once. 0 is unlimited.")
    allowed_tools: list[ToolKind] = field("Allowed unasked, besides reading inside the task's folder.")
    other_tools: OtherTools = field("What happens to every other request, and to the agent's questions.")
    sandbox: SandboxMode = field("When its agent is confined.")
    sandbox_read_paths: list[str] = field("More paths that its sandbox can read.")
    sandbox_write_paths: list[str] = field("More paths that its sandbox can write.")
    sandbox_hosts: list[str] = field("More addresses that its sandbox can reach, each as host:port.")
    sandbox_internet: bool = field("Whether its sandbox can reach public hosts.")
    board_access: BoardAccess = field("Which tasks its agent can change.")
    max_turns: int = field("The turns that a task and all that its agents make can take with no person.")
    max_tokens_per_task: int | None = field("The tokens that they can use in all. Null for no limit.")
    max_cost_per_task: float | None = field("What they can cost, in the agent's currency. Null for no limit.")
    max_tokens_per_day: int | None = field("The tokens after which it pauses until midnight UTC.")
    max_cost_per_day: float | None = field("The cost after which it pauses until midnight UTC.")
    paused_because: str | None = field("Why it is paused: a quota, a budget, sign-in or an outage.")
    resumes_at: DateTime | None = field("When the pause ends by itself. Null if only a person can end it.")

    @resolved(
        list[str] | None,
        "The program and its arguments. Null for a preset, and unless the caller is an admin.",
    )
    def command(root: AgentProfileRow, info: Info) -> tuple[str, ...] | None:
        return root.command if info.context.actor.role is Role.ADMIN else None
