"""Defines the mutations that take a workflow file or a template."""

import asyncio
from typing import Annotated

import strawberry
from strawberry import ID

from wipline.domain.commands.imports import ImportWorkflows
from wipline.domain.commands.templates import CreateFromTemplate
from wipline.domain.model.workflow_files.reading import read_file
from wipline.resolvers.translation import given, mutation
from wipline.schema.context import Context, Info
from wipline.schema.fields import argument
from wipline.schema.inputs import WorkflowFromTemplateInput
from wipline.schema.payloads import WorkflowPayload, WorkflowsPayload

WorkspaceId = Annotated[ID, argument("The workspace.")]
Document = Annotated[str, argument("YAML or JSON, as Workflow.export or Kandev writes it.")]


@strawberry.type
class WorkflowFileMutations:
    @mutation("Create the workflows of a file, all or none.")
    async def workflow_import(info: Info, workspace_id: WorkspaceId, document: Document) -> WorkflowsPayload:
        return await _import(info.context, workspace_id, document, in_place=False, dry_run=False)

    @mutation("Make the workflows of the same names match a file, and create the others. Their cards stay.")
    async def workflow_apply(
        info: Info,
        workspace_id: WorkspaceId,
        document: Document,
        dry_run: Annotated[
            bool, argument("Change nothing, and answer only with the diff or the refusal.")
        ] = False,
    ) -> WorkflowsPayload:
        return await _import(info.context, workspace_id, document, in_place=True, dry_run=dry_run)

    @mutation("Create a workflow from one of workflowTemplates, with the watches that feed it.")
    async def workflow_from_template(info: Info, input: WorkflowFromTemplateInput) -> WorkflowPayload:
        return WorkflowPayload(workflow=await info.context.run(CreateFromTemplate(**given(input))))


async def _import(
    context: Context, workspace_id: str, document: str, *, in_place: bool, dry_run: bool
) -> WorkflowsPayload:
    command = ImportWorkflows(workspace_id, [], in_place)
    # An empty import is refused as the real one would be, before any time goes into reading.
    await context.run(command)
    file = await asyncio.to_thread(read_file, document)
    command = ImportWorkflows(workspace_id, file.workflows, in_place)
    imported = await (
        context.installation.writer.dry_run(context.actor, command) if dry_run else context.run(command)
    )
    return WorkflowsPayload(
        workflows=[] if dry_run else [each.workflow for each in imported],
        unsupported=file.unsupported,
        diff=await asyncio.to_thread(lambda: "".join(each.diff() for each in imported)),
    )
