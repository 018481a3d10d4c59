"""Defines the GraphQL types for the descendants of tasks."""

from collections.abc import Awaitable

import strawberry

from wipline.domain.model.workflows import Step as StepRow
from wipline.domain.queries import trees
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.tasks import Task
from wipline.schema.workflows import Step


@strawberry.type(description="A subtask, at any depth.")
class Descendant:
    task: Task = field("The task.")
    holds_slot: bool = field("Whether it is admitted to a step that has a limit.")

    @resolved(Step | None, "Its column. Null for an ephemeral task.")
    def step(root: trees.Descendant, info: Info) -> Awaitable[StepRow | None] | None:
        return info.context.load.row(StepRow, root.task.step_id) if root.task.step_id else None


@strawberry.type(description="What a cascade would take, beyond the tasks that it is given.")
class Descendants:
    nodes: list[Descendant] = field("Those that hold a slot first, and then the oldest.")
    total_count: int = field("How many there are.")
    slot_count: int = field("How many of them hold a slot.")
