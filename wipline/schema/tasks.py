"""Defines the GraphQL types for tasks, and pages of them."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated

import strawberry
from strawberry import ID

from wipline.domain.model.budgets import Tally
from wipline.domain.model.checks import CheckOutput, CheckState
from wipline.domain.model.jobs import Job
from wipline.domain.model.sessions import Session as SessionRow, Turn
from wipline.domain.model.task_state import Phase, check_state_of, phase_of
from wipline.domain.model.tasks import (
    Attention,
    LaunchState,
    Priority,
    PullRequestState,
    Task as TaskRow,
    WaitReason,
)
from wipline.domain.model.workplaces import Workplace as WorkplaceRow
from wipline.domain.queries import spending
from wipline.domain.queries.forecasts import Estimate
from wipline.domain.queries.queue_places import Place
from wipline.domain.queries.waits import evident_reason, may_wait
from wipline.schema.budgets import BudgetUsed, Spent
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.history import ActConnection, Actor, history_page
from wipline.schema.pages import After, First, Page, PageInfo
from wipline.schema.reviews import Changes
from wipline.schema.scalars import DateTime
from wipline.schema.sessions import Session
from wipline.schema.workplaces import Workplace


@strawberry.type(description="A task's turn among a step's waiters: its own queue, then its feeder's tasks.")
class QueuePlace:
    position: int = field("From 1, which is admitted next.")
    size: int = field("How many waiters the step has. Those that a promotion would pass over do not count.")


@strawberry.type(description="When a queued task is likely to be admitted, if no one passes it.")
class EstimatedStart:
    median: DateTime = field("As likely before this as after.")
    p85: DateTime = field("Before this, 85 times in 100.")


@strawberry.type(description="A start of an agent that has not been given its prompt yet.")
class Launch:
    launch_state: LaunchState = field("How far it has got.", name="state")
    launch_attempts: int = field("The tries so far.", name="attempts")
    launch_error: str | None = field("Why the last try failed.", name="error")


@strawberry.type(description="The code that a task works on.")
class TaskSource:
    repository_id: ID | None = field("The repository that it was given.")
    repository_name: str | None = field("The repository that its watched item names, or a deleted one.")
    base_branch: str | None = field("Its own base, in place of the repository's.")
    ref: str | None = field("Where its work begins if not at the base, such as a pull request's head.")


@strawberry.type(description="The pull request that a step's action opened for a task's branch.")
class PullRequest:
    number: int = field("Its number in its repository.")
    url: str = field("Its page.")
    state: PullRequestState = field("What has become of it.")


@strawberry.type(description="The latest run of the repository's checkCommand for a task.")
class Check:
    @resolved(CheckState, "How it stands, for the task's files as they are.")
    def state(root: TaskRow) -> CheckState | None:
        return check_state_of(root)

    @resolved(str, "The end of what it has printed by now, even inside an event.")
    async def output(root: TaskRow, info: Info) -> str:
        output = await info.context.load.row(CheckOutput, root.id)
        return output.text if output else ""


@strawberry.type(description="A piece of work, shown as a card.")
class Task:
    id: ID = field("Its id.")
    workflow_id: ID = field("Its workflow.")
    title: str = field("Its title.")
    priority: Priority = field("Orders cards that have the same position.")
    position: int = field("Orders cards before priority does, lowest first.")
    external_id: str | None = field("Its id at its source, unique in the workspace.")
    url: str | None = field("The pull request, issue or ticket that it came from.")
    source_closed: bool = field("Whether its source has reported it closed.")
    parent_id: ID | None = field("The task that it is a part of.")
    maker_id: ID | None = field("The task whose agent made it. It may have been deleted since.")
    step_id: ID | None = field(
        "The column that the card is in. Null for an ephemeral task.", name="workflowStepId"
    )
    ephemeral: bool = field("Whether it runs off the board, outside every limit.")
    wip_admitted: bool = field("Whether it counts in its column's admittedCount.")
    queued_for_step_id: ID | None = field("The step that it waits for, in that column or in its feeder.")
    queued_at: DateTime | None = field("When it began to wait.")
    order_key: str = field(
        "Sorts as text in the order of its area, so a client can keep a queue in order from events alone."
    )
    held: bool = field("Not pulled out of its column until it is released or moved.")
    plan_mode: bool = field("Whether its agent is asked for plan mode. Leaving the step ends it.")
    source: TaskSource | None = field("The code that it works on.")
    pull_request: PullRequest | None = field("The latest one for its branch.")
    session_id: ID | None = field("Its latest session, which is the one that takes messages.")
    awaits_signal: bool = field("Whether its step is still owed the signal that the work is complete.")
    error: str | None = field(
        "Why its last launch, turn or action failed. It stays after a move to a failure step."
    )
    attention: Attention | None = field("What it needs from a person.")
    merged_commit: str | None = field("The commit that put its work in its base.")
    result_unread: bool = field("Whether its result is newer than the last taskMarkRead.")
    created_at: DateTime = field("When it was created.")
    created_by: Actor | None = field("Who created it. Null if that was before Wipline recorded it.")
    completed_at: DateTime | None = field("When it was admitted to the completing step that it is in.")
    archived_at: DateTime | None = field("When it was archived.")

    @resolved(str, "What is to be done.")
    def description(root: TaskRow, info: Info) -> str | Awaitable[str] | None:
        return info.context.load.text(root.long_description_id, root.short_description)

    @resolved(str | None, "The last message of the agent in the step that it last finished.")
    def result(root: TaskRow, info: Info) -> str | Awaitable[str] | None:
        return info.context.load.text(root.result_id)

    @resolved(str | None, "Its changes as one unified diff, up to 8 MB.")
    def diff(root: TaskRow, info: Info) -> Awaitable[str] | None:
        return info.context.load.diff_text.load(root.diff_id) if root.diff_id else None

    @resolved(
        Changes | None, "All that has changed in its folder since the base, as of its last turn or refresh."
    )
    def changes(root: TaskRow, info: Info) -> Awaitable[object] | None:
        return info.context.load.changes(root.diff_id) if root.diff_id else None

    @resolved(Check | None, "Its latest check. Null if none has run, or the last was stopped.")
    def check(root: TaskRow) -> TaskRow | None:
        return root if root.check else None

    @resolved(list[str], "The first 20 files that conflicted with its base, when they were last compared.")
    def conflicts(root: TaskRow) -> Sequence[str]:
        return root.open_conflicts

    @resolved(str | None, "The plugin action that its step is running for it now, such as merge.")
    async def running_action(root: TaskRow, info: Info) -> str | None:
        if not root.action_job_ids or phase_of(root) is not Phase.RUNNING_ACTIONS:
            return None
        job = await info.context.load.row(Job, root.action_job_ids[0])
        return job.plugin if job else None

    @resolved(ID | None, "Where an automatic move will take it, once nothing holds that move up.")
    def pending_step_id(root: TaskRow) -> str | None:
        return root.pending_move.step_id if root.pending_move else None

    @resolved(Workplace | None, "Where its agent works now, even inside an event.")
    def workplace(root: TaskRow, info: Info) -> Awaitable[WorkplaceRow | None] | None:
        return info.context.load.row(WorkplaceRow, root.id) if root.session_id else None

    @resolved(
        QueuePlace | None,
        "Its place now, even inside an event. Null unless it is queued and can be promoted.",
    )
    def queue_place(root: TaskRow, info: Info) -> Awaitable[Place | None] | None:
        return info.context.load.queue_place.load(root) if root.queued_for_step_id else None

    @resolved(
        WaitReason | None,
        "Why nothing is happening to the task. Null when it is not waiting. "
        "Steps and hosts are taken as they are now, even inside an event.",
    )
    def wait_reason(root: TaskRow, info: Info) -> object:
        return evident_reason(root) or _of_its_wait(root, info, "reason")

    @resolved(str | None, "In English, what it waits for and what would release it.")
    def wait_message(root: TaskRow, info: Info) -> object:
        return _of_its_wait(root, info, "message")

    @resolved(
        EstimatedStart | None,
        "As of now. Null unless it is queued and waits only for a slot, in a step where 10 stays have ended.",
    )
    def estimated_start(root: TaskRow, info: Info) -> Awaitable[Estimate | None] | None:
        return info.context.load.estimate.load(root) if root.queued_for_step_id else None

    @resolved(list[ID], "The tasks that it depends on, finished or not.")
    def depends_on_ids(root: TaskRow) -> Sequence[str]:
        return root.depends_on_ids or ()

    @resolved(list[ID], "Those of them that are not completed or archived.")
    def blocked_by(root: TaskRow) -> Sequence[str]:
        return root.blocked_by_ids or ()

    @resolved(
        list[Annotated["Task", strawberry.lazy(__name__)]], "The tasks that it depends on, as they are now."
    )
    async def depends_on(root: TaskRow, info: Info) -> list[TaskRow]:
        loading = [info.context.load.row(TaskRow, task_id) for task_id in root.depends_on_ids or ()]
        return list(filter(None, await asyncio.gather(*loading)))

    @resolved(Spent, "What its own turns have used so far, even inside an event.")
    async def spent(root: TaskRow, info: Info) -> spending.Spent:
        turns = await info.context.load.rows(Turn, "task_id", root.id) if root.session_id else []
        return spending.spent_in(turns)

    @resolved(BudgetUsed, "What is used of its budget. A shared one is as of now, even inside an event.")
    def budget_used(root: TaskRow, info: Info) -> Awaitable[Tally]:
        return info.context.load.tally(root)

    @resolved(ActConnection, "What has been done to it and by whom, newest first, even inside an event.")
    def history(root: TaskRow, info: Info, first: First = 100, after: After = None) -> Awaitable[object]:
        return history_page(info.context.load, root.id, first, after)

    @resolved(Launch | None, "The start that is deferred, under way or failed.")
    def launch(root: TaskRow) -> TaskRow | None:
        return root if root.launch_state else None

    @resolved(list[Session], "Its sessions now, even inside an event, oldest first.")
    def sessions(root: TaskRow, info: Info) -> Awaitable[list[SessionRow]]:
        return info.context.load.rows(SessionRow, "task_id", root.id)


def _of_its_wait(task: TaskRow, info: Info, part: str) -> Awaitable[object] | None:
    return info.context.load.part_of_wait.load((task, part)) if may_wait(task) else None


class TaskPage(Page[TaskRow]):
    """A page of tasks, with a function that counts those on all pages only if that is asked for."""

    def __init__(
        self,
        found: Sequence[TaskRow],
        first: int,
        cursor_of: Callable[[TaskRow], str],
        count: Callable[[], int | Awaitable[int]],
    ) -> None:
        super().__init__(found, first, cursor_of)
        self.count = count


@strawberry.type(description="A page of tasks.")
class TaskConnection:
    nodes: list[Task] = field("The tasks on this page.")
    page_info: PageInfo = field("Where the page ends.")

    @resolved(int, "How many there are on all pages.")
    def total_count(root: TaskPage) -> int | Awaitable[int]:
        return root.count()
