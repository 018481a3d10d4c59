"""Defines the mutations of tasks."""

from typing import Annotated

import strawberry
from strawberry import ID

from wipline.domain.commands.dependencies import AddDependency, RemoveDependency
from wipline.domain.commands.moves import MoveTask, MoveTasks
from wipline.domain.commands.task_controls import ApproveTask, SignalTask, StartTask
from wipline.domain.commands.task_trees import (
    ArchiveTask,
    ArchiveTasks,
    DeleteTask,
    UnarchiveTask,
    UndoArchive,
)
from wipline.domain.commands.tasks import CreateTask, CreateTasks, MarkResultRead, UpdateTask
from wipline.domain.model.tasks import Priority
from wipline.resolvers.translation import Id, IdempotencyKey, given, mutation, translated
from wipline.schema.context import Info
from wipline.schema.fields import argument
from wipline.schema.inputs import LaunchInput, TaskCreateInput, TaskMoveInput, TaskUpdateInput
from wipline.schema.payloads import TaskCreatePayload, TaskPayload, TasksPayload

Dependent = Annotated[ID, argument("The task that waits.")]
DependedOn = Annotated[ID, argument("The task that it waits for, in the same workspace.")]
Version = Annotated[
    str | None,
    argument(
        "The version of the changes that you saw, or empty for none. If there are others now, it is STALE."
    ),
]
Tasks = Annotated[list[ID], argument("The tasks.")]
Cascade = Annotated[bool, argument("Take its descendants too.")]


@strawberry.type
class TaskMutations:
    @mutation("Create a task. If its step is full, it is queued there or parked in the step's feeder.")
    async def task_create(
        info: Info, input: TaskCreateInput, idempotency_key: IdempotencyKey = None
    ) -> TaskCreatePayload:
        creation = await info.context.run(CreateTask(**given(input), idempotency_key=idempotency_key))
        return TaskCreatePayload(task=creation.task, created=creation.created)

    @mutation("Create tasks in one workspace. All or nothing, in list order.")
    async def task_bulk_create(info: Info, inputs: list[TaskCreateInput]) -> TasksPayload:
        creates = [CreateTask(**given(input)) for input in inputs]
        return TasksPayload(tasks=await info.context.run(CreateTasks(creates)) if creates else [])

    @mutation("Change a task.")
    async def task_update(info: Info, id: Id, input: TaskUpdateInput) -> TaskPayload:
        changes = given(input, title="", description="", priority=Priority.NONE, held=False, plan_mode=False)
        return TaskPayload(task=await info.context.run(UpdateTask(id, **changes)))

    @mutation("Block a task until another is completed, archived or deleted. A cycle is INVALID.")
    async def task_dependency_add(info: Info, task_id: Dependent, depends_on_id: DependedOn) -> TaskPayload:
        return TaskPayload(task=await info.context.run(AddDependency(task_id, depends_on_id)))

    @mutation("Let a task go on without another.")
    async def task_dependency_remove(
        info: Info, task_id: Dependent, depends_on_id: DependedOn
    ) -> TaskPayload:
        return TaskPayload(task=await info.context.run(RemoveDependency(task_id, depends_on_id)))

    @mutation("Say, for the whole workspace, that a person has read the task's result.")
    async def task_mark_read(info: Info, id: Id) -> TaskPayload:
        return TaskPayload(task=await info.context.run(MarkResultRead(id)))

    @mutation("Move a task. If the step is full, the task queues there.")
    async def task_move(info: Info, input: TaskMoveInput) -> TaskPayload:
        return TaskPayload(task=await info.context.run(MoveTask(**given(input))))

    @mutation("Move tasks to one step. All or nothing, in list order.")
    async def task_bulk_move(
        info: Info,
        task_ids: Tasks,
        step_id: Annotated[ID, argument("Where they go.")],
    ) -> TasksPayload:
        return TasksPayload(tasks=await info.context.run(MoveTasks(step_id, task_ids)))

    @mutation("Take a task off the board, and stop its agent. Answers with the tasks that it took.")
    async def task_archive(info: Info, id: Id, cascade: Cascade = False) -> TasksPayload:
        return TasksPayload(tasks=await info.context.run(ArchiveTask(id, cascade)))

    @mutation("Archive tasks of one workspace. All or nothing, and their slots are filled once all are out.")
    async def task_bulk_archive(info: Info, task_ids: Tasks, cascade: Cascade = False) -> TasksPayload:
        return TasksPayload(tasks=await info.context.run(ArchiveTasks(task_ids, cascade)) if task_ids else [])

    @mutation(
        "Like taskUnarchive, but each task gets its place back. "
        "One whose slot has been taken meanwhile waits at the front."
    )
    async def task_undo_archive(info: Info, task_ids: Tasks) -> TasksPayload:
        return TasksPayload(tasks=await info.context.run(UndoArchive(task_ids)) if task_ids else [])

    @mutation(
        "Bring back a task, and the descendants that were archived with it, as by a fresh move. "
        "A turn or an action that the archive cancelled starts again."
    )
    async def task_unarchive(info: Info, id: Id) -> TasksPayload:
        return TasksPayload(tasks=await info.context.run(UnarchiveTask(id)))

    @mutation("Delete a task and its sessions. Children that are not taken become roots.")
    async def task_delete(info: Info, id: Id, cascade: Cascade = False) -> None:
        await info.context.run(DeleteTask(id, cascade))

    @mutation(
        "Start by hand. With no launch, it sends a failed or cancelled turn's prompt again, retries a failed "
        "launch or action, or goes on after a spent budget. It never starts a second agent."
    )
    async def task_start(info: Info, id: Id, launch: LaunchInput | None = None) -> TaskPayload:
        return TaskPayload(task=await info.context.run(StartTask(id, translated(launch))))

    @mutation("Release a task or a move that waits for approval, and lift agents' ceilings from the task.")
    async def task_approve(info: Info, id: Id, version: Version = None) -> TaskPayload:
        return TaskPayload(task=await info.context.run(ApproveTask(id, version)))

    @mutation("Say that the work of the task's step is complete, for a step that requires the signal.")
    async def task_signal(info: Info, id: Id) -> TaskPayload:
        return TaskPayload(task=await info.context.run(SignalTask(id)))
