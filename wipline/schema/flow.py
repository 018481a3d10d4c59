"""Defines the GraphQL types for a workflow's flow figures."""

from collections.abc import Awaitable
from typing import Annotated

import strawberry
from strawberry import ID

from wipline.domain.core.ids import SECOND
from wipline.domain.model.tasks import Task as TaskRow
from wipline.domain.queries import flow, flow_records
from wipline.schema.context import Info
from wipline.schema.fields import argument, field, resolved
from wipline.schema.pages import First, check_first
from wipline.schema.scalars import DateTime
from wipline.schema.tasks import Task

Since = Annotated[DateTime | None, argument("The period's start. Otherwise 30 days before its end.")]
Until = Annotated[DateTime | None, argument("The period's end. Otherwise now.")]


@strawberry.type(description="A summary of lengths of time.")
class Durations:
    size: int = field("How many there were.", name="count")
    median_seconds: float = field("Their median.")
    p85_seconds: float = field("85% of them were no longer than this.")
    mean_seconds: float = field("Their mean.")


@strawberry.type(description="A task's time in progress.")
class TaskSpan:
    task_id: ID = field("The task.")
    begun_at: DateTime = field("When it first entered a step with a limit or an agent, or else was created.")
    ended_at: DateTime = field("When it was completed. For work in progress, now.")

    @resolved(float, "The time between them.")
    def seconds(root: flow_records.TaskSpan) -> float:
        return (root.ended_at - root.begun_at) / SECOND

    @resolved(Task | None, "Null if it has been deleted.")
    def task(root: flow_records.TaskSpan, info: Info) -> Awaitable[TaskRow | None]:
        return info.context.load.row(TaskRow, root.task_id)


@strawberry.type(description="What agents reported for the turns that ended in a period. Null is unreported.")
class Spending:
    task_id: ID | None = field("The task. Null in a total.")
    input_tokens: float | None = field("Tokens read. A Float, since a sum can pass 32 bits.")
    output_tokens: float | None = field("Tokens written.")
    cost: float | None = field("In its currency.")
    currency: str | None = field("An ISO 4217 code. Currencies are never added together.")

    @resolved(Task | None, "Null in a total, and if it has been deleted.")
    def task(root: flow_records.TaskSpending, info: Info) -> Awaitable[TaskRow | None] | None:
        return info.context.load.row(TaskRow, root.task_id) if root.task_id else None


@strawberry.type(description="One step's figures for a period.")
class StepFlow:
    departures: int = field("The stays that ended.")
    time_queued: Durations | None = field(
        "How long those tasks had been queued for it, none at all included."
    )
    time_admitted: Durations | None = field("How long they were admitted.")
    mean_queued: float = field("How many were queued for it, on average.")
    mean_admitted: float = field("How many held a slot, on average.")
    utilisation: float | None = field("meanAdmitted over its present limit. Null with no limit.")
    share_full: float | None = field(
        "The share of the period, from 0 to 1, that it was at its limit of the time."
    )
    counts: list[int] = field("The tasks admitted or queued at each of the sampleTimes.")

    @resolved(ID, "The step.")
    def step_id(root: flow.StepFlow) -> str:
        return root.step.id

    @resolved(str, "The step's name.")
    def name(root: flow.StepFlow) -> str:
        return root.step.name


@strawberry.type(description="A workflow's figures for a period.")
class Flow:
    since: DateTime = field("The period's start, never before the workflow was made.")
    until: DateTime = field("The period's end, never after now.")
    completed: int = field("How many tasks were completed. One that was reopened counts once it is back.")
    throughput_per_day: float = field("The same, for each 24 hours.")
    cycle_time: Durations | None = field("From when those tasks were begun to their completion.")
    work_in_progress_age: Durations | None = field("Since the tasks that are in progress now were begun.")
    steps: list[StepFlow] = field("In board order, without the steps that complete a task.")
    sample_times: list[DateTime] = field("Evenly spaced over the period, for a cumulative flow chart.")
    completed_counts: list[int] = field("The completions up to each of the sampleTimes.")
    spending: list[Spending] = field("A total for each currency.")

    @resolved(ID | None, "The step that was at its limit the longest, and of equals the last. Null under 1%.")
    def bottleneck_step_id(root: flow.Flow) -> str | None:
        return root.bottleneck.id if root.bottleneck else None

    @resolved(list[TaskSpan], "The completions, latest first.")
    def completions(root: flow.Flow, first: First = 100) -> list[flow_records.TaskSpan]:
        return root.completions[: check_first(first)]

    @resolved(list[TaskSpan], "The tasks that are in progress now, oldest first.")
    def work_in_progress(root: flow.Flow, first: First = 100) -> list[flow_records.TaskSpan]:
        return root.work_in_progress[: check_first(first)]

    @resolved(list[Spending], "For each task and currency, dearest first.")
    def spending_by_task(root: flow.Flow, first: First = 100) -> list[flow_records.TaskSpending]:
        return root.spending_by_task[: check_first(first)]
