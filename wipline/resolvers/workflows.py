"""Mutations of workflows and steps."""

from typing import Annotated

import strawberry
from strawberry import ID

from wipline.domain.commands.steps import CreateStep, DeleteStep, UpdateStep
from wipline.domain.commands.workflows import CreateWorkflow, DeleteWorkflow, UpdateWorkflow
from wipline.domain.model.step_settings import STEP_SETTINGS
from wipline.resolvers.translation import Id, given, mutation, translated
from wipline.schema import inputs
from wipline.schema.context import Info
from wipline.schema.fields import argument
from wipline.schema.payloads import StepPayload, WorkflowPayload

_STEP_WHEN_NULL = {"name": "", **{each.field: each.default for each in STEP_SETTINGS}}


@strawberry.type
class WorkflowMutations:
    @mutation("Create a workflow with its steps.")
    async def workflow_create(info: Info, input: inputs.WorkflowCreateInput) -> WorkflowPayload:
        return WorkflowPayload(workflow=await info.context.run(CreateWorkflow(**given(input))))

    @mutation("Change a workflow.")
    async def workflow_update(info: Info, id: Id, input: inputs.WorkflowUpdateInput) -> WorkflowPayload:
        return WorkflowPayload(workflow=await info.context.run(UpdateWorkflow(id, **given(input, name=""))))

    @mutation("Delete a workflow with its steps and watches. A later watch brings their open items back.")
    async def workflow_delete(
        info: Info,
        id: Id,
        delete_tasks: Annotated[bool, argument("Delete its tasks too. Otherwise it must have none.")] = False,
    ) -> None:
        await info.context.run(DeleteWorkflow(id, delete_tasks))

    @mutation("Add a step to a workflow.")
    async def step_create(
        info: Info,
        workflow_id: Annotated[ID, argument("Its workflow.")],
        input: inputs.StepInput,
        position: Annotated[
            int | None, argument("Its position on the board, from 0. Otherwise last.")
        ] = None,
    ) -> StepPayload:
        return StepPayload(step=await info.context.run(CreateStep(workflow_id, translated(input), position)))

    @mutation("Change a step, and promote whoever that makes room for.")
    async def step_update(info: Info, id: Id, input: inputs.StepUpdateInput) -> StepPayload:
        changes = given(input, **_STEP_WHEN_NULL)
        if input.position is None:
            del changes["position"]
        return StepPayload(step=await info.context.run(UpdateStep(id, changes)))

    @mutation("Delete a step. Tasks parked for it in its feeder stay there, held.")
    async def step_delete(
        info: Info,
        id: Id,
        move_tasks_to_step_id: Annotated[
            ID | None,
            argument("Where its cards go, and where the watches and moves that led to it will lead."),
        ] = None,
    ) -> None:
        await info.context.run(DeleteStep(id, move_tasks_to_step_id))
