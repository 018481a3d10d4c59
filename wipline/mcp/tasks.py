"""Defines the tools that create and change tasks."""

from typing import Annotated

from wipline.domain.commands import dependencies, moves, task_trees, tasks
from wipline.domain.commands.task_controls import SignalTask
from wipline.domain.core.command import UNSET, Unset
from wipline.domain.core.dry_runs import WrappingCommand
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.tasks import Priority
from wipline.domain.operations.prompts import SIGNAL_TOOL
from wipline.domain.queries.waits import wait_in
from wipline.mcp.tools import Arguments, Caller, Json, TaskId, Tool, WorkflowId, about
from wipline.mcp.views import task_view


class WithTaskView(WrappingCommand[Json], frozen=True):
    """Runs a command, and returns its task and why it waits. Outside the writer, that would cost a read."""

    def run(self, tx: Transaction) -> Json:
        match self.inner.run(tx):
            case tasks.Creation(task, created):
                return task_view(task, wait_in(tx, task)) | {"created": created}
            case task:
                return task_view(task, wait_in(tx, task))


class Launch(Arguments, frozen=True):
    prompt: Annotated[str | None, about("In place of the title and description.")] = None
    instructions: Annotated[str | None, about("Added after the title and description.")] = None
    agent_profile_id: Annotated[str | None, about("An agent cannot choose one.")] = None
    plan_mode: bool = False


class CreateTask(Tool, frozen=True):
    """Create a task. If its step is full, the task is still created, and waits: queued_for_step_id and
    queued_at are then set, and it is admitted by itself when a slot is free, so do not create it again.
    It is refused with CAPACITY_CONFLICT only if the step's feeder is full too. An agent's task shares its
    budget, and waits for a person's approval if it would have more rights than the agent."""

    tool_name = "create_task"
    title: str
    workflow_id: WorkflowId = None
    description: Annotated[str, about("What is to be done, in Markdown.")] = ""
    step_id: Annotated[str | None, about("The workflow's start step if left out.")] = None
    priority: Priority = Priority.NONE
    parent_id: Annotated[
        str | Unset | None, about("Makes it a subtask. An agent's own task if left out, and none if null.")
    ] = UNSET
    external_id: Annotated[
        str | None, about("Makes a retry safe: a repeat returns the first task, with created false.")
    ] = None
    blocked_by: Annotated[tuple[str, ...], about("The ids of tasks that must be finished first.")] = ()
    url: Annotated[str | None, about("The issue or ticket that it came from.")] = None
    launch: Annotated[
        Launch | None, about("Start an agent once the task is admitted, even if its step starts none.")
    ] = None

    async def call(self, caller: Caller) -> Json:
        fields: Json = {"parent_id": caller.context.actor.task_id} | self.given()
        fields["workflow_id"] = await caller.workflow_id(self.workflow_id)
        fields["launch"] = LaunchRequest(**self.launch.given()) if self.launch else None
        return await caller.run(WithTaskView(tasks.CreateTask(**fields)))


class MoveTask(Tool, frozen=True):
    """Move a task to a step. If the step is full, the task queues there. An agent's move of a task that is
    at work waits for the turn to end, and shows as pending_step_id until then."""

    tool_name = "move_task"
    step_id: Annotated[str, about("Where it goes. get_board has the steps' ids.")]
    task_id: TaskId = None
    before_task_id: Annotated[str | None, about("Place it above this card.")] = None
    expected_step_id: Annotated[str | None, about("Refuse with STALE unless it is in this step now.")] = None

    async def call(self, caller: Caller) -> Json:
        move = moves.MoveTask(caller.task_id(self.task_id), **self.given("task_id"))
        return await caller.run(WithTaskView(move))


class UpdateTask(Tool, frozen=True):
    """Change a task. What you leave out stays as it is."""

    tool_name = "update_task"
    task_id: TaskId = None
    title: str | Unset = UNSET
    description: str | Unset = UNSET
    priority: Priority | Unset = UNSET
    held: Annotated[bool | Unset, about("A held task is not pulled out of its column.")] = UNSET
    repository_id: Annotated[
        str | Unset | None, about("Only before it has started. An agent cannot change it.")
    ] = UNSET

    async def call(self, caller: Caller) -> Json:
        update = tasks.UpdateTask(caller.task_id(self.task_id), **self.given("task_id"))
        return await caller.run(WithTaskView(update))


class SetDependency(Tool, frozen=True):
    """Make a task wait until another is completed, archived or deleted, or undo that. A blocked task gives up
    its slot when its turn ends, and is admitted again once it is free. A cycle is refused."""

    tool_name = "set_dependency"
    depends_on_id: Annotated[str, about("The task that it waits for.")]
    task_id: TaskId = None
    depends: Annotated[bool, about("False removes the dependency.")] = True

    async def call(self, caller: Caller) -> Json:
        command = dependencies.AddDependency if self.depends else dependencies.RemoveDependency
        return await caller.run(WithTaskView(command(caller.task_id(self.task_id), self.depends_on_id)))


class ArchiveTask(Tool, frozen=True):
    """Take a task off the board, free its slot and stop its agent at once. A person can bring it back."""

    tool_name = "archive_task"
    is_destructive = True
    task_id: TaskId = None
    cascade: Annotated[bool, about("Take its subtasks too.")] = False

    async def call(self, caller: Caller) -> Json:
        taken = await caller.run(task_trees.ArchiveTask(caller.task_id(self.task_id), self.cascade))
        return {"archived_task_ids": [task.id for task in taken]}


class SignalStepComplete(Tool, frozen=True):
    """Say that the work of your task's present step is complete. Call it only when it is. Then end your turn
    with your full result, because your last message is what is kept and passed on."""

    tool_name = SIGNAL_TOOL
    task_id: TaskId = None

    async def call(self, caller: Caller) -> Json:
        return await caller.run(WithTaskView(SignalTask(caller.task_id(self.task_id))))
