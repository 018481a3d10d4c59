"""Tools that configure workflows and their steps."""

from typing import Annotated, Any

from wipline.domain.commands import steps, workflows
from wipline.domain.core.actors import Role
from wipline.domain.core.command import UNSET, Unset
from wipline.domain.core.refusals import invalid
from wipline.domain.model.workflows import ACTION_LISTS, ActionKind, ActionPlan, Step, StepPlan, Workflow
from wipline.mcp.tools import Arguments, Caller, Integer, Json, Tool, about
from wipline.mcp.views import step_view, workflow_view


class Action(Arguments, frozen=True):
    kind: ActionKind
    step: Annotated[str | None, about("For MOVE_TO_STEP, the step's name.")] = None
    plugin: Annotated[str | None, about("For PLUGIN, its name, such as commit-and-push.")] = None
    settings: Annotated[dict[str, Any] | None, about("For PLUGIN.")] = None


Actions = tuple[Action, ...] | Unset
FeederId = Annotated[
    str | Unset | None, about("Its feeder: the step that it pulls from, and overflows into. Null for none.")
]
FailureStepId = Annotated[str | Unset | None, about("Where a task goes when it fails here. Null for none.")]
BackPressureStepId = Annotated[
    str | Unset | None, about("A later step whose queue stops admission here. Null for none.")
]
Position = Annotated[Integer | Unset, about("Its place on the board, from 0.")]


class StepSettings(Arguments, frozen=True, kw_only=True):
    wip_limit: Annotated[Integer | Unset, about("The most admitted tasks. 0 is unlimited.")] = UNSET
    is_start: Annotated[bool | Unset, about("Tasks that name no step go here.")] = UNSET
    completes_task: Annotated[bool | Unset, about("A task that is admitted here is complete.")] = UNSET
    agent_profile_id: Annotated[str | Unset | None, about("Null for the workspace's default.")] = UNSET
    prompt: Annotated[str | Unset | None, about("For its agent. {{task_prompt}} is the task.")] = UNSET
    on_enter: Annotated[Actions, about("Run at admission. AUTO_START_AGENT goes here.")] = UNSET
    on_exit: Annotated[Actions, about("Run when a task leaves.")] = UNSET
    on_turn_start: Annotated[Actions, about("Run before each turn.")] = UNSET
    on_turn_complete: Annotated[Actions, about("Run when a turn ends well, such as MOVE_TO_NEXT.")] = UNSET
    requires_approval: Annotated[bool | Unset, about("Automatic moves out wait for a person.")] = UNSET
    requires_signal: Annotated[bool | Unset, about("on_turn_complete waits for the agent's signal.")] = UNSET
    cancel_completes_turn: Annotated[bool | Unset, about("Cancel runs on_turn_complete.")] = UNSET
    archive_after_seconds: Annotated[Integer | Unset | None, about("From admission. Null for never.")] = UNSET
    back_pressure_at: Annotated[Integer | Unset, about("How many queued in the later step stop it.")] = UNSET

    def settings(self, *leaving_out: str) -> Json:
        return {
            name: tuple(ActionPlan(**action.given()) for action in value) if name in ACTION_LISTS else value
            for name, value in self.given(*leaving_out).items()
        }


class NewStep(StepSettings, frozen=True):
    name: str
    pull_from: Annotated[str | None, about("The name of its feeder, which it pulls from.")] = None
    failure_step: Annotated[str | None, about("The name of the step for tasks that fail here.")] = None
    back_pressure_step: Annotated[str | None, about("A later step whose queue stops admission here.")] = None


class CreateWorkflow(Tool, frozen=True):
    """Create a workflow with its steps, in board order. They have no ids yet, so they name each other."""

    tool_name = "create_workflow"
    needs = Role.ADMIN
    workspace_id: str
    name: str
    steps: tuple[NewStep, ...]
    repository_id: Annotated[str | None, about("For new tasks that name none.")] = None

    async def call(self, caller: Caller) -> Json:
        plans = [StepPlan(**step.settings()) for step in self.steps]
        workflow = await caller.context.run(workflows.CreateWorkflow(steps=plans, **self.given("steps")))
        return workflow_view(workflow) | {
            "steps": [*map(step_view, await caller.context.load.steps(workflow.id))]
        }


class CreateStep(StepSettings, Tool, frozen=True):
    """Add a step to a workflow. It goes last unless you give a position."""

    tool_name = "create_step"
    needs = Role.ADMIN
    workflow_id: str
    name: str
    position: Position = UNSET
    pull_from_step_id: FeederId = UNSET
    failure_step_id: FailureStepId = UNSET
    back_pressure_step_id: BackPressureStepId = UNSET

    async def call(self, caller: Caller) -> Json:
        workflow = await caller.get(Workflow, self.workflow_id, "workflow_id")
        others = await caller.context.load.steps(workflow.id)
        plan = StepPlan(
            pull_from=_name_of(self.pull_from_step_id, others, "pull_from_step_id"),
            failure_step=_name_of(self.failure_step_id, others, "failure_step_id"),
            back_pressure_step=_name_of(self.back_pressure_step_id, others, "back_pressure_step_id"),
            **self.settings(
                "workflow_id", "position", "pull_from_step_id", "failure_step_id", "back_pressure_step_id"
            ),
        )
        position = None if self.position is UNSET else self.position
        return step_view(await caller.context.run(steps.CreateStep(self.workflow_id, plan, position)))


class UpdateStep(StepSettings, Tool, frozen=True):
    """Change a step. What you leave out stays as it is, and a list of actions replaces the old one. Raising
    the limit admits waiting tasks at once. Lowering it demotes none."""

    tool_name = "update_step"
    needs = Role.ADMIN
    step_id: str
    name: str | Unset = UNSET
    position: Position = UNSET
    pull_from_step_id: FeederId = UNSET
    failure_step_id: FailureStepId = UNSET
    back_pressure_step_id: BackPressureStepId = UNSET

    async def call(self, caller: Caller) -> Json:
        return step_view(await caller.context.run(steps.UpdateStep(self.step_id, **self.settings("step_id"))))


class DeleteStep(Tool, frozen=True):
    """Delete a step. If it has cards, name a step for them."""

    tool_name = "delete_step"
    needs = Role.ADMIN
    is_destructive = True
    step_id: str
    move_tasks_to_step_id: str | None = None

    async def call(self, caller: Caller) -> Json:
        await caller.context.run(steps.DeleteStep(self.step_id, self.move_tasks_to_step_id))
        return {"deleted_step_id": self.step_id}


def _name_of(step_id: str | Unset | None, among: list[Step], field: str) -> str | None:
    """A plan gives other steps by name."""
    if not isinstance(step_id, str):
        return None
    for step in among:
        if step.id == step_id:
            return step.name
    raise invalid("That is not a step of this workflow. Name one that is.", field)
