"""Tools that configure workflows and their steps."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast

import msgspec

from wipline.domain.commands import steps, workflows
from wipline.domain.core.actors import Role
from wipline.domain.core.command import UNSET, Unset
from wipline.domain.core.refusals import invalid
from wipline.domain.model.step_settings import ACTION_LISTS, STEP_SETTINGS, ActionPlan, StepPlan
from wipline.domain.model.workflows import ActionKind, Actions, Step, Workflow
from wipline.mcp.tools import Arguments, Caller, Integer, Json, Tool, about
from wipline.mcp.views import step_view, workflow_view


class Action(Arguments, frozen=True):
    kind: ActionKind
    step: Annotated[str | None, about("For MOVE_TO_STEP, the step's name.")] = None
    plugin: Annotated[str | None, about("For PLUGIN, its name, such as commit-and-push.")] = None
    settings: Annotated[dict[str, Any] | None, about("For PLUGIN.")] = None


A = TypeVar("A", bound=Arguments)
Position = Annotated[Integer | Unset, about("Its position on the board, from 0.")]

_TYPES: dict[object, Any] = {int: Integer, Actions: tuple[Action, ...]}


def _with_step_settings(*, by_name: bool) -> Callable[[type[A]], type[A]]:
    """Decorates arguments, to add one for each of a step's settings. Other steps go by name or by id."""
    fields = []
    for setting in STEP_SETTINGS:
        name = setting.plan_key if by_name else setting.field
        held = _TYPES.get(setting.type, setting.type) | Unset
        description = about(setting.plan_description if by_name else setting.description)
        fields.append((name, Annotated[held | None if setting.default is None else held, description], UNSET))

    def extend(cls: type[A]) -> type[A]:
        extended = msgspec.defstruct(cls.__name__, fields, bases=(cls,), namespace={"__doc__": cls.__doc__})
        return cast(type[A], extended)

    return extend


def _settings(step: Arguments, *leaving_out: str) -> Json:
    return {
        name: tuple(ActionPlan(**action.given()) for action in value) if name in ACTION_LISTS else value
        for name, value in step.given(*leaving_out).items()
    }


@_with_step_settings(by_name=True)
class NewStep(Arguments, frozen=True):
    name: str


class CreateWorkflow(Tool, frozen=True):
    """Create a workflow with its steps, in board order. They have no ids yet, so they name each other."""

    tool_name = "create_workflow"
    needs = Role.ADMIN
    workspace_id: str
    name: str
    steps: tuple[NewStep, ...]
    repository_id: Annotated[str | None, about("For new tasks that name none.")] = None

    async def call(self, caller: Caller) -> Json:
        plans = [StepPlan(**_settings(step)) for step in self.steps]
        workflow = await caller.run(workflows.CreateWorkflow(steps=plans, **self.given("steps")))
        return workflow_view(workflow) | {
            "steps": [*map(step_view, await caller.context.load.steps(workflow.id))]
        }


@_with_step_settings(by_name=False)
class CreateStep(Tool, frozen=True):
    """Add a step to a workflow. It goes last unless you give a position."""

    tool_name = "create_step"
    needs = Role.ADMIN
    workflow_id: str
    name: str
    position: Position = UNSET

    async def call(self, caller: Caller) -> Json:
        workflow = await caller.get(Workflow, self.workflow_id, "workflow_id")
        others = await caller.context.load.steps(workflow.id)
        settings = _settings(self, "workflow_id", "position")
        for each in STEP_SETTINGS:
            if each.names_a_step:
                settings[each.plan_key] = _name_of(settings.pop(each.field, None), others, each.field)
        plan = StepPlan(**settings)
        position = None if self.position is UNSET else self.position
        return step_view(await caller.run(steps.CreateStep(self.workflow_id, plan, position)))


@_with_step_settings(by_name=False)
class UpdateStep(Tool, frozen=True):
    """Change a step. What you leave out stays as it is, and a list of actions replaces the old one. Raising
    the limit admits waiting tasks at once. Lowering it demotes none."""

    tool_name = "update_step"
    needs = Role.ADMIN
    step_id: str
    name: str | Unset = UNSET
    position: Position = UNSET

    async def call(self, caller: Caller) -> Json:
        return step_view(await caller.run(steps.UpdateStep(self.step_id, _settings(self, "step_id"))))


class DeleteStep(Tool, frozen=True):
    """Delete a step. If it has cards, or a watch or another step sends tasks to it, name a step to take its
    place. With dry_run, nothing is deleted, and the answer says what depends on it."""

    tool_name = "delete_step"
    needs = Role.ADMIN
    is_destructive = True
    step_id: str
    move_tasks_to_step_id: str | None = None
    dry_run: bool = False

    async def call(self, caller: Caller) -> Json:
        if self.dry_run:
            step = await caller.context.get(Step, self.step_id, "step_id")
            return {"dependents": [each.message for each in await caller.context.dependents(step.id)]}
        await caller.run(steps.DeleteStep(self.step_id, self.move_tasks_to_step_id))
        return {"deleted_step_id": self.step_id}


def _name_of(step_id: str | None, among: list[Step], field: str) -> str | None:
    """The name of the step with this id, since a plan gives other steps by name."""
    if step_id is None:
        return None
    for step in among:
        if step.id == step_id:
            return step.name
    raise invalid("That is not a step of this workflow. Name one that is.", field)
