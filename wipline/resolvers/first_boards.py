"""Defines the mutation that sets up a first board."""

import strawberry

from wipline.domain.commands.first_boards import SetUpBoard, workspace_id_for
from wipline.domain.commands.workspaces import CreateWorkspace
from wipline.domain.core import limits
from wipline.domain.core.refusals import Refusal, invalid, within
from wipline.resolvers.translation import given, mutation
from wipline.schema.context import Info
from wipline.schema.first_boards import BoardSetUpInput, BoardSetUpPayload, NewWorkspaceInput


@strawberry.type
class FirstBoardMutations:
    @mutation(
        "Give a new or empty workspace a profile, a repository, a workflow and a task, all or none. "
        "If it has a workflow already, nothing is made."
    )
    async def board_set_up(info: Info, input: BoardSetUpInput) -> BoardSetUpPayload:
        if bool(input.workspace_id) == bool(input.workspace):
            raise invalid("Give either the id of a workspace or the input for one.", "workspace_id")
        new_workspace = _creation_of(input.workspace) if input.workspace else None
        try:
            await info.context.installation.repository_paths.check(info.context.actor, input.repository_path)
        except Refusal as refusal:
            refusal.field = ("repository_path",)
            raise
        command = SetUpBoard(
            new_workspace.id if new_workspace else str(input.workspace_id),
            given(input.workflow),
            new_workspace,
            given(input.profile),
            input.repository_path,
            input.task_title,
        )
        workflow, task, created = await info.context.run(command)
        return BoardSetUpPayload(workflow=workflow, task=task, created=created)


def _creation_of(workspace: NewWorkspaceInput) -> CreateWorkspace:
    if workspace.idempotency_key is None:
        return CreateWorkspace.named(workspace.name)
    with within("workspace"):
        key = limits.check_name(workspace.idempotency_key, limits.NAME, "idempotency_key")
    return CreateWorkspace(workspace_id_for(key), workspace.name)
