"""Workflows, steps and tasks, and the events that tell of them."""

from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Cause, Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, partial_index, table_of


class Priority(StrEnum):
    CRITICAL = "CRITICAL"
    HIGH = "HIGH"
    MEDIUM = "MEDIUM"
    LOW = "LOW"
    NONE = "NONE"


PRIORITY_RANK = {priority: rank for rank, priority in enumerate(Priority)}


class Area(StrEnum):
    ACTIVE = "ACTIVE"
    QUEUED = "QUEUED"


class LaunchState(StrEnum):
    DEFERRED = "DEFERRED"
    READY = "READY"
    STARTING = "STARTING"
    FAILED = "FAILED"


class Work(StrEnum):
    """What a task's agent is doing, or how its last turn in this stay went wrong."""

    DUE = "DUE"
    RUNNING = "RUNNING"
    ASKING = "ASKING"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"


IN_PROGRESS = (Work.DUE, Work.RUNNING, Work.ASKING)


class Backlog(StrEnum):
    FLOWING = "FLOWING"
    PAUSED = "PAUSED"


class TurnSource(StrEnum):
    LAUNCH = "LAUNCH"
    MESSAGE = "MESSAGE"


class WaitReason(StrEnum):
    STEP_FULL = "STEP_FULL"
    BACK_PRESSURE = "BACK_PRESSURE"
    HELD = "HELD"
    BLOCKED = "BLOCKED"
    PROFILE_FULL = "PROFILE_FULL"
    PROFILE_PAUSED = "PROFILE_PAUSED"
    NEEDS_APPROVAL = "NEEDS_APPROVAL"
    NEEDS_ANSWER = "NEEDS_ANSWER"
    NEEDS_SIGNAL = "NEEDS_SIGNAL"
    AUTO_RUN_OFF = "AUTO_RUN_OFF"
    LAUNCH_FAILED = "LAUNCH_FAILED"
    TURN_FAILED = "TURN_FAILED"
    TURN_CANCELLED = "TURN_CANCELLED"
    ACTION_FAILED = "ACTION_FAILED"
    HOST_OFFLINE = "HOST_OFFLINE"
    LOOP_GUARD = "LOOP_GUARD"


class Attention(StrEnum):
    QUESTION = "QUESTION"
    APPROVAL = "APPROVAL"
    FAILURE = "FAILURE"
    RESULT = "RESULT"


class PendingMove(msgspec.Struct, frozen=True, omit_defaults=True):
    """An automatic move that waits for a turn's end, for plugins' actions, or for a person."""

    step_id: str
    cause: Cause
    needs_approval: bool = False


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """The code that a task works on."""

    repository_id: str | None = None
    repository_name: str | None = None
    """From a watched item. It is looked up at each start, since the repository may be added later."""
    base_branch: str | None = None
    ref: str | None = None
    revision: str = ""


class PullRequestState(StrEnum):
    OPEN = "OPEN"
    MERGED = "MERGED"
    CLOSED = "CLOSED"


class PullRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    external_id: str
    number: int
    url: str
    state: PullRequestState = PullRequestState.OPEN


class Task(Row, frozen=True, kw_only=True):
    workspace_id: str
    workflow_id: str
    title: str
    created_at: Micros
    short_description: str = ""
    long_description_id: str | None = None
    priority: Priority = Priority.NONE
    position: int = 0
    external_id: str | None = None
    url: str | None = None
    parent_id: str | None = None
    source: Source | None = None
    pull_request: PullRequest | None = None
    depends_on_ids: tuple[str, ...] | None = None
    blocked_by_ids: tuple[str, ...] | None = None
    """Those of them that are unfinished."""
    may_have_dependents: bool = False
    """Without it, finishing needs no read."""

    step_id: str | None = None
    wip_admitted: bool = False
    queued_for_step_id: str | None = None
    queued_at: Micros | None = None
    admitted_at: Micros | None = None
    """Names the present stay."""
    waited_since: Micros | None = None
    """When it was queued for the present stay."""
    begun_at: Micros | None = None
    """When it first entered a step that has a limit or starts an agent."""
    entered: bool = False
    """Whether the entry actions of its column have run."""
    held: bool = False
    needs_approval: bool = False
    source_closed: bool = False
    completed_at: Micros | None = None
    archived_at: Micros | None = None
    return_step_id: str | None = None
    """The step that an archived task was queued for."""

    plan_mode: bool = False
    launch_id: str | None = None
    launch_state: LaunchState | None = None
    launch_attempts: int = 0
    launch_error: str | None = None
    session_id: str | None = None
    work: Work | None = None
    started: bool = False
    """Whether an agent has been given its prompt."""
    backlog: Backlog | None = None
    profile_wait: WaitReason | None = None
    waits_for_profile_id: str | None = None
    waits_since: Micros | None = None
    result_id: str | None = None
    result_unread: bool = False
    diff_id: str | None = None
    error: str | None = None

    turn_begun: TurnSource | None = None
    """The turn-start actions have run for a turn that is not reserved yet."""
    turn_complete_due: bool = False
    awaits_signal: bool = False
    reminded: bool = False
    resets_context: bool = False
    action_job_ids: tuple[str, ...] | None = None
    action_failed: bool = False
    pending_move: PendingMove | None = None
    automatic_moves: int = 0
    """Since a person last acted on it."""
    loop_guarded: bool = False

    # These follow from the fields above. They are stored so that they can be indexed.
    order_key: str = ""
    area: Area | None = None
    pool_key: str | None = None
    attention: Attention | None = None
    open_pull_request_id: str | None = None

    @property
    def ephemeral(self) -> bool:
        return self.step_id is None

    @property
    def is_parked(self) -> bool:
        return self.queued_for_step_id is not None and self.queued_for_step_id != self.step_id

    @property
    def is_finished(self) -> bool:
        return self.completed_at is not None or self.archived_at is not None

    @property
    def is_barred(self) -> bool:
        """It may take no slot and start no agent."""
        return self.needs_approval or self.blocked_by_ids is not None

    @property
    def awaits_approval(self) -> bool:
        return bool(self.needs_approval or (self.pending_move and self.pending_move.needs_approval))

    @property
    def own_wait_reason(self) -> WaitReason | None:
        """As far as the task itself tells. `flow.waits` adds what steps and hosts do."""
        is_idle = self.work not in IN_PROGRESS
        has_nothing_due = is_idle and not (self.launch_state or self.action_job_ids or self.backlog)
        has_something_to_do = (
            self.completed_at is None or self.backlog or self.launch_state or self.turn_complete_due
        )
        reasons = (
            (self.needs_approval and self.completed_at is None, WaitReason.NEEDS_APPROVAL),
            (self.work is Work.ASKING, WaitReason.NEEDS_ANSWER),
            (is_idle and self.pending_move and self.pending_move.needs_approval, WaitReason.NEEDS_APPROVAL),
            (self.blocked_by_ids and has_something_to_do and (is_idle or self.queued_at), WaitReason.BLOCKED),
            (self.held and is_idle, WaitReason.HELD),
            (self.queued_for_step_id, WaitReason.STEP_FULL),
            (self.loop_guarded, WaitReason.LOOP_GUARD),
            (self.profile_wait, self.profile_wait),
            (self.launch_state is LaunchState.FAILED, WaitReason.LAUNCH_FAILED),
            (self.action_failed, WaitReason.ACTION_FAILED),
            (self.work is Work.FAILED, WaitReason.TURN_FAILED),
            (is_idle and self.backlog is Backlog.PAUSED, WaitReason.AUTO_RUN_OFF),
            (self.work is Work.CANCELLED, WaitReason.TURN_CANCELLED),
            (self.awaits_signal and has_nothing_due, WaitReason.NEEDS_SIGNAL),
        )
        return None if self.archived_at else next((reason for applies, reason in reasons if applies), None)


class Dependency(Row, frozen=True, kw_only=True):
    """Repeats an entry of `Task.depends_on_ids`, so that a task's dependents can be found."""

    is_bulky = True
    workspace_id: str
    task_id: str
    depends_on_id: str


class StepCounts(msgspec.Struct, frozen=True, array_like=True):
    step_id: str
    admitted_count: int
    queued_count: int


class TaskChange(Change, frozen=True, kw_only=True):
    task: Task
    cause: Cause
    step_counts: tuple[StepCounts, ...] = ()
    from_step_id: str | None = None
    from_workflow_id: str | None = None

    def concerns(self, workflow_id: str) -> bool:
        return workflow_id in (self.task.workflow_id, self.from_workflow_id)


tasks = table_of(
    Task,
    "tasks",
    "task",
    partial_index(
        "one_task_per_external_id",
        # First, or while its statistics lag PostgreSQL reads the whole workspace for each look-up.
        "external_id",
        "workspace_id",
        where="external_id IS NOT NULL",
        unique=True,
    ),
    partial_index("tasks_in_columns", "step_id", "area", "order_key", where="area IS NOT NULL"),
    partial_index("tasks_in_pools", "pool_key", "order_key", where="pool_key IS NOT NULL"),
    partial_index("tasks_parked", "queued_for_step_id", "order_key", where="queued_for_step_id != step_id"),
    partial_index(
        "tasks_waiting_for_profiles",
        "waits_for_profile_id",
        "waits_since",
        where="waits_for_profile_id IS NOT NULL",
    ),
    partial_index("tasks_needing_attention", "attention", "id", where="attention IS NOT NULL"),
    partial_index("tasks_with_open_pull_requests", "workflow_id", where="open_pull_request_id IS NOT NULL"),
    partial_index("tasks_by_parent", "parent_id", "id", where="parent_id IS NOT NULL"),
    sa.CheckConstraint("(queued_for_step_id IS NULL) = (queued_at IS NULL)", name="queued_since_a_time"),
    sa.CheckConstraint(
        "NOT (wip_admitted AND queued_for_step_id = step_id)", name="queued_here_holds_no_slot"
    ),
    sa.CheckConstraint(
        "(step_id IS NOT NULL AND archived_at IS NULL) OR (NOT wip_admitted AND queued_at IS NULL)",
        name="off_the_board_holds_no_place",
    ),
    sa.CheckConstraint(
        "queued_at IS NULL OR launch_state IS NULL OR launch_state = 'DEFERRED'", name="queued_starts_nothing"
    ),
)
dependencies = table_of(
    Dependency, "dependencies", "dependency", sa.Index("dependencies_on_tasks", "depends_on_id")
)

IS_PARKED = tasks.c.queued_for_step_id != tasks.c.step_id
