"""Tasks, their dependencies, and the events that tell of them."""

from enum import Enum, StrEnum, auto
from typing import Annotated, Any, TypeVar, get_args

import msgspec
import sqlalchemy as sa
from msgspec.structs import fields

from wipline.domain.core.events import Cause, Change, StoredActor
from wipline.domain.core.ids import Micros, Stamp
from wipline.domain.core.rows import Row, partial_index, replace, table_of
from wipline.domain.model.budgets import SpentBudget, Tally
from wipline.domain.model.checks import Check
from wipline.domain.model.workflows import Action


class Priority(StrEnum):
    CRITICAL = "CRITICAL"
    HIGH = "HIGH"
    MEDIUM = "MEDIUM"
    LOW = "LOW"
    NONE = "NONE"


PRIORITY_RANK = {priority: rank for rank, priority in enumerate(Priority)}


class Area(StrEnum):
    """The part of a column that a card is in."""

    ACTIVE = "ACTIVE"
    QUEUED = "QUEUED"


class LaunchState(StrEnum):
    """How far a task's launch has got. It is deferred until admission fires it, and then ready."""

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
    """Says that a task's session has messages waiting, and whether they will start by themselves."""

    FLOWING = "FLOWING"
    PAUSED = "PAUSED"
    EDITING = "EDITING"
    """They will, once the first is no longer being edited."""


class TurnSource(StrEnum):
    """What a turn's prompt comes from."""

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
    MESSAGE_BEING_EDITED = "MESSAGE_BEING_EDITED"
    LAUNCH_FAILED = "LAUNCH_FAILED"
    TURN_FAILED = "TURN_FAILED"
    TURN_CANCELLED = "TURN_CANCELLED"
    ACTION_FAILED = "ACTION_FAILED"
    ACTION_WAITING = "ACTION_WAITING"
    HOST_OFFLINE = "HOST_OFFLINE"
    LOOP_GUARD = "LOOP_GUARD"
    BUDGET_SPENT = "BUDGET_SPENT"
    WORKSPACE_PAUSED = "WORKSPACE_PAUSED"


class Attention(StrEnum):
    """What a task needs from a person."""

    QUESTION = "QUESTION"
    APPROVAL = "APPROVAL"
    FAILURE = "FAILURE"
    STALLED = "STALLED"
    RESULT = "RESULT"


class PendingMove(msgspec.Struct, frozen=True, omit_defaults=True):
    """An automatic move that waits for a turn's end, for plugins' actions, or for a person."""

    step_id: str
    cause: Cause
    needs_approval: bool = False


class StoppedActions(msgspec.Struct, frozen=True, omit_defaults=True):
    """The plugin actions that an archive cut short, and the move that was to follow them."""

    actions: tuple[Action, ...]
    pending_move: PendingMove | None = None
    has_failed: bool = False
    """Whether the first had failed, and was waiting for a person."""


class BeforeArchive(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an archive took from a task, so that it can be given back."""

    step_id: str | None = None
    """Its column then. If that step is deleted, nothing is given back."""
    queued_at: Micros | None = None
    launch_id: str | None = None
    """The launch that had fired, or whose turn was running."""
    launch_had_run: bool = False
    launch_failed: bool = False
    turn_begun: TurnSource | None = None
    cut_turn_id: str | None = None
    """The turn that was running for a message."""
    claimed_ids: tuple[str, ...] = ()
    """The messages that were to run next, whatever Auto-run said."""
    had_worked: bool = False
    """Whether its session had had a turn in this step."""
    was_flowing: bool = False
    """Whether its Auto-run was on, and no failure had stopped its messages."""


class Ceiling(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The rights of an agent that made a task or steered it. The task gets no more until it is approved."""

    profile_id: str
    executor_profile_id: str | None = None
    """The executor that its launch chose in place of the profile's."""
    workflow_id: str
    step_id: str | None = None
    """The step that it had reached. It had passed the gates before that."""
    plan_mode: bool = False
    is_from_another_repository: bool = False


class ApprovalReason(StrEnum):
    """What a task would get that an agent which made it or steered it did not have."""

    WIDER_PROFILE = "WIDER_PROFILE"
    BEYOND_A_GATE = "BEYOND_A_GATE"
    OTHER_WORKFLOW = "OTHER_WORKFLOW"
    OTHER_REPOSITORY = "OTHER_REPOSITORY"
    OUTSIDE_A_LIMIT = "OUTSIDE_A_LIMIT"
    OUT_OF_PLAN_MODE = "OUT_OF_PLAN_MODE"


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    """The code that a task works on."""

    repository_id: str | None = None
    repository_name: str | None = None
    """The name that a watched item gave. It is looked up at each start, as it may be added later."""
    base_branch: str | None = None
    ref: str | None = None
    revision: str = ""
    is_chosen: bool = False
    """True if a person chose or renamed the repository, so that a watched item's name for it is not used."""

    def names(self, repository_id: str, name: str) -> bool:
        """Whether it stands for the repository that has this id and this name."""
        given = self.repository_name
        return self.repository_id == repository_id or (given or "").strip().casefold() == name.casefold()


class PullRequestState(StrEnum):
    OPEN = "OPEN"
    MERGED = "MERGED"
    CLOSED = "CLOSED"


class PullRequest(msgspec.Struct, frozen=True, omit_defaults=True):
    external_id: str
    number: int
    url: str
    state: PullRequestState = PullRequestState.OPEN


class Lifetime(Enum):
    """How long a field of a task lasts, if not for as long as the task. `Task.reset` ends it."""

    STAY = auto()
    """Until the task leaves its column. A blocked task that gives up its slot has not left it."""
    LAUNCH = auto()
    """Until the launch's prompt is handed over, or the launch is cancelled."""
    TURN = auto()
    """Until the next turn begins, or the task leaves its column or is archived."""


T = TypeVar("T")
PerStay = Annotated[T, Lifetime.STAY]
PerLaunch = Annotated[T, Lifetime.LAUNCH]
PerTurn = Annotated[T, Lifetime.TURN]


class Task(Row, frozen=True, kw_only=True):
    """A piece of work. `task_state` says what its fields mean together, and only `cards` writes it."""

    # What it is.
    workspace_id: str
    workflow_id: str
    title: str
    created_at: Micros
    created_by: StoredActor | None = None
    short_description: str = ""
    long_description_id: str | None = None
    priority: Priority = Priority.NONE
    external_id: str | None = None
    url: str | None = None
    parent_id: str | None = None
    maker_id: str | None = None
    """The task whose agent made it."""
    source: Source | None = None
    source_closed: bool = False
    pull_request: PullRequest | None = None

    # What bars it from starting.
    needs_approval: bool = False
    """True until a person approves it, if its source is not trusted or it has an `approval_reason`."""
    approval_reason: ApprovalReason | None = None
    ceilings: tuple[Ceiling, ...] | None = None
    spent_budget: PerStay[SpentBudget | None] = None
    depends_on_ids: tuple[str, ...] | None = None
    blocked_by_ids: tuple[str, ...] | None = None
    """The unfinished tasks among `depends_on_ids`."""
    may_have_dependents: bool = False
    """True once another task has depended on this one. While it is false, completing skips the look-up."""

    # Where it is. `admission` sets these.
    step_id: str | None = None
    """Its column. None for an ephemeral task."""
    wip_admitted: bool = False
    """Whether it counts towards its column's limit, as a parked task also does."""
    queued_for_step_id: str | None = None
    queued_at: Micros | None = None
    queue_stamp: Stamp | None = None
    """The stamp of the last time that it was queued. It orders the queue, whatever the clock said."""
    admitted_at: Micros | None = None
    """When its present stay began. A launch or a turn names its stay by this time."""
    waited_since: Micros | None = None
    """When it was queued for the present stay."""
    begun_at: Micros | None = None
    """When it first entered a step that has a limit or starts an agent."""
    completed_at: Micros | None = None
    archived_at: Micros | None = None
    return_step_id: str | None = None
    """The step that an archived task was queued for."""
    before_archive: PerStay[BeforeArchive | None] = None

    # Its stay.
    position: PerStay[int] = 0
    entered: PerStay[bool] = False
    """Whether the entry actions of its column have run."""
    held: PerStay[bool] = False
    held_by_agent: PerStay[bool] = False
    plan_mode: PerStay[bool] = False
    awaits_signal: PerStay[bool] = False
    reminded: PerStay[bool] = False
    """Whether its agent has been reminded to give the signal."""

    # Its launch.
    launch_id: PerLaunch[str | None] = None
    launch_state: PerLaunch[LaunchState | None] = None
    launch_attempts: PerLaunch[int] = 0
    launch_error: PerLaunch[str | None] = None

    # Its latest turn.
    turn_begun: PerTurn[TurnSource | None] = None
    """Set once the turn-start actions have run, until the turn is reserved."""
    work: PerTurn[Work | None] = None
    stopped_turn_id: PerTurn[str | None] = None
    """The turn that failed or was cancelled, until Start has sent its prompt again."""
    cancelled_launch_id: PerTurn[str | None] = None
    """The same for a launch that was cancelled before its hand-over."""
    turn_complete_due: PerTurn[bool] = False
    """True when the turn has ended well, until the turn-complete actions have run."""
    pending_move: PerTurn[PendingMove | None] = None
    stalled: PerTurn[bool] = False
    """True while it rests in a slot, and only a person can set it going."""

    # Its agent, and what that has produced.
    session_id: str | None = None
    started: bool = False
    """Whether an agent has been given its prompt."""
    backlog: Backlog | None = None
    resets_context: bool = False
    """Whether its next turn begins a new conversation."""
    profile_wait: WaitReason | None = None
    """Set, with the next two fields, while its profile is full or paused. A paused workspace names none."""
    waits_for_profile_id: str | None = None
    waits_since: Stamp | None = None
    result_id: str | None = None
    result_unread: bool = False
    diff_id: str | None = None
    version: str | None = None
    """A name for the exact files that its diff was made from."""
    worked_in_step_id: str | None = None
    """Where it is sent back to: the last step in which its agent worked, and that goes on after a turn."""
    error: str | None = None

    # Whether its work can be merged.
    check: Check | None = None
    conflicts: tuple[str, ...] | None = None
    """The first of the files that conflict with its base."""
    merged_commit: str | None = None

    # Its budget. `budgets` reads and writes the tally, which is here until the budget is shared.
    tally: Tally | None = None
    shared_budget_id: str | None = None

    # What its workflow is doing for it.
    action_job_ids: tuple[str, ...] | None = None
    """The plugin actions that are still to run, in order. They go on after a move, unless they are long."""
    action_failed: bool = False
    stopped_actions: PerStay[StoppedActions | None] = None
    """They run again once it is back from the archive and admitted."""
    action_wait: str | None = None
    """What its running action waits for a person to do."""
    sent_back_by: tuple[str, ...] | None = None
    """The actions that have sent it back since they last succeeded, each as often as it has."""
    automatic_moves: int = 0
    """How many automatic moves it has made since a person last acted on it."""
    loop_guarded: bool = False

    # These follow from the fields above. `cards` stores them, so that they can be indexed.
    order_key: str = ""
    area: Area | None = None
    pool_key: str | None = None
    attention: Attention | None = None
    open_pull_request_id: str | None = None

    def reset(self, lifetime: Lifetime) -> "Task":
        """Returns the task with every field of that lifetime at its default."""
        return replace(self, **_DEFAULTS[lifetime])

    @property
    def ephemeral(self) -> bool:
        return self.step_id is None

    @property
    def is_parked(self) -> bool:
        """Whether it is queued for one step while it stands in that step's feeder."""
        return self.queued_for_step_id is not None and self.queued_for_step_id != self.step_id

    @property
    def is_finished(self) -> bool:
        return self.completed_at is not None or self.archived_at is not None

    @property
    def is_open(self) -> bool:
        """Whether its work may still come to be merged."""
        return not (self.is_finished or self.merged_commit)

    @property
    def open_conflicts(self) -> tuple[str, ...]:
        """The files that conflict with its base, or none once its work is no longer to be merged."""
        return self.conflicts if self.conflicts and self.is_open else ()

    @property
    def is_barred(self) -> bool:
        """Whether it is blocked, unapproved or out of budget, and so may take no slot and start no agent."""
        return self.needs_approval or self.blocked_by_ids is not None or self.spent_budget is not None

    @property
    def awaits_approval(self) -> bool:
        return bool(self.needs_approval or (self.pending_move and self.pending_move.needs_approval))


_DEFAULTS: dict[Lifetime, dict[str, Any]] = {
    lifetime: {field.name: field.default for field in fields(Task) if lifetime in get_args(field.type)}
    for lifetime in Lifetime
}


class Dependency(Row, frozen=True, kw_only=True):
    """Repeats an entry of `Task.depends_on_ids`, so that a task's dependents can be found."""

    is_bulky = True
    workspace_id: str
    task_id: str
    depends_on_id: str
    by_agent: bool = False


class StepCounts(msgspec.Struct, frozen=True, array_like=True):
    """A step's counts after a change, as an event carries them."""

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
    partial_index(
        "tasks_completed", "step_id", "completed_at", where="completed_at IS NOT NULL AND archived_at IS NULL"
    ),
    partial_index("tasks_archived", "id", where="archived_at IS NOT NULL"),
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
    partial_index("tasks_sharing_budgets", "shared_budget_id", where="shared_budget_id IS NOT NULL"),
    partial_index("tasks_out_of_budget", "workspace_id", where="spent_budget IS NOT NULL"),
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
