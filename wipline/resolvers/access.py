"""Defines the mutations of workspaces, tokens and agent profiles."""

from typing import Annotated

import strawberry

from wipline.domain.commands.edits import as_edit
from wipline.domain.commands.profiles import CreateProfile, DeleteProfile, ResumeProfile, UpdateProfile
from wipline.domain.commands.restores import ResumeWorkspace
from wipline.domain.commands.tokens import CreateToken, RevokeToken, UpdateToken
from wipline.domain.commands.workspaces import CreateWorkspace, DeleteWorkspace, UpdateWorkspace
from wipline.domain.core.actors import Role
from wipline.domain.core.workspaces import MESSAGE_QUEUE_LIMIT
from wipline.domain.model.profiles import MAX_TURNS, BoardAccess, OtherTools, SandboxMode
from wipline.resolvers.translation import ORIGINAL, Id, given, mutation
from wipline.schema import inputs
from wipline.schema.context import Info
from wipline.schema.payloads import AgentCheckPayload, AgentProfilePayload, TokenPayload, WorkspacePayload


@strawberry.type
class AccessMutations:
    @mutation("Create a workspace. Owner only.")
    async def workspace_create(info: Info, input: inputs.WorkspaceCreateInput) -> WorkspacePayload:
        return WorkspacePayload(workspace=await info.context.run(CreateWorkspace.named(input.name)))

    @mutation("Change a workspace.")
    async def workspace_update(info: Info, id: Id, input: inputs.WorkspaceUpdateInput) -> WorkspacePayload:
        return WorkspacePayload(
            workspace=await info.context.run(
                UpdateWorkspace(id, **given(input, name="", message_queue_limit=MESSAGE_QUEUE_LIMIT))
            )
        )

    @mutation("End the pause of a restore: waiting work goes on, and restored tokens work. Owner only.")
    async def workspace_resume(info: Info, id: Id) -> WorkspacePayload:
        return WorkspacePayload(workspace=await info.context.run(ResumeWorkspace(id)))

    @mutation("Delete a workspace and everything in it, for good. See keptFolders then. Owner only.")
    async def workspace_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteWorkspace(id))

    @mutation("Make a token, and show its secret this once.")
    async def token_create(info: Info, input: inputs.TokenCreateInput) -> TokenPayload:
        token, secret = await info.context.run(CreateToken(**given(input)))
        return TokenPayload(token=token, id=token.id, secret=secret)

    @mutation("Change a token's name or role.")
    async def token_update(info: Info, id: Id, input: inputs.TokenUpdateInput) -> TokenPayload:
        token = await info.context.run(UpdateToken(id, **given(input, name="", role=Role.VIEWER)))
        return TokenPayload(token=token, id=token.id)

    @mutation("Revoke a token, and end its subscriptions.")
    async def token_revoke(info: Info, id: Id) -> None:
        await info.context.run(RevokeToken(id))

    @mutation("Create an agent profile.")
    async def agent_profile_create(info: Info, input: inputs.AgentProfileCreateInput) -> AgentProfilePayload:
        return await _saved(info, CreateProfile(**given(input)))

    @mutation("Change an agent profile. Turns in progress are not affected.")
    async def agent_profile_update(
        info: Info,
        id: Id,
        input: inputs.AgentProfileUpdateInput,
        original: Annotated[inputs.AgentProfileUpdateInput | None, ORIGINAL] = None,
    ) -> AgentProfilePayload:
        changes = given(
            input,
            name="",
            environment=(),
            max_concurrent_sessions=0,
            allowed_tools=(),
            other_tools=OtherTools.ASK,
            sandbox=SandboxMode.AUTO,
            sandbox_read_paths=(),
            sandbox_write_paths=(),
            sandbox_hosts=(),
            sandbox_internet=True,
            board_access=BoardAccess.OWN,
            max_turns=MAX_TURNS,
        )
        return await _saved(info, UpdateProfile(id, **changes), original)

    @mutation("Start a profile's agent in an empty folder, and report on it. It is sent no prompt.")
    async def agent_profile_check(info: Info, id: Id) -> AgentCheckPayload:
        return AgentCheckPayload(check=await info.context.installation.profiles.check(info.context.actor, id))

    @mutation("End a profile's pause now.")
    async def agent_profile_resume(info: Info, id: Id) -> AgentProfilePayload:
        return AgentProfilePayload(agent_profile=await info.context.run(ResumeProfile(id)))

    @mutation("Delete an agent profile that is not the default, and that no step, watch or launch names.")
    async def agent_profile_delete(info: Info, id: Id) -> None:
        await info.context.run(DeleteProfile(id))


async def _saved(
    info: Info, command: CreateProfile | UpdateProfile, original: inputs.AgentProfileUpdateInput | None = None
) -> AgentProfilePayload:
    await info.context.installation.profiles.require_offered(info.context.actor, command)
    edit = as_edit(command, given(original))
    return AgentProfilePayload(agent_profile=await info.context.run(edit))
