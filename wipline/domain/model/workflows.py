"""Workflows and their steps, and the events that tell of them."""

from enum import StrEnum
from typing import Annotated, Any, NamedTuple

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class ActionKind(StrEnum):
    AUTO_START_AGENT = "AUTO_START_AGENT"
    ENABLE_PLAN_MODE = "ENABLE_PLAN_MODE"
    DISABLE_PLAN_MODE = "DISABLE_PLAN_MODE"
    RESET_AGENT_CONTEXT = "RESET_AGENT_CONTEXT"
    MOVE_TO_NEXT = "MOVE_TO_NEXT"
    MOVE_TO_PREVIOUS = "MOVE_TO_PREVIOUS"
    MOVE_TO_STEP = "MOVE_TO_STEP"
    PLUGIN = "PLUGIN"


MOVES = (ActionKind.MOVE_TO_NEXT, ActionKind.MOVE_TO_PREVIOUS, ActionKind.MOVE_TO_STEP)


class Action(msgspec.Struct, frozen=True, omit_defaults=True):
    """Something that a step does to a task when it enters or leaves, or when a turn starts or ends."""

    kind: ActionKind
    step_id: str | None = None
    plugin: str | None = None
    settings: Any = None


_AUTO_START = Action(ActionKind.AUTO_START_AGENT)


class Workflow(Row, frozen=True, kw_only=True):
    workspace_id: str
    name: str
    repository_id: str | None = None
    created_at: Micros = 0


class Setting(NamedTuple):
    """Marks a field of `Step` as a setting. Plans, files, GraphQL and MCP take their fields from these."""

    description: str
    """Shown in the GraphQL schema and in MCP's tools."""
    by_name: str | None = None
    """For a field that holds another step's id, the key under which a plan gives that step's name."""


Actions = tuple[Action, ...]


class Step(Row, frozen=True, kw_only=True):
    """A column of a workflow."""

    workspace_id: str
    workflow_id: str
    name: str
    position: int

    wip_limit: Annotated[
        int, Setting("The most admitted tasks. 0 is unlimited. Lowering it demotes none.")
    ] = 0
    pull_from_step_id: Annotated[
        str | None, Setting("Its feeder: the step that it pulls from, and overflows into.", "pull_from")
    ] = None
    is_start: Annotated[bool, Setting("Tasks that name no step go here. Otherwise to the first.")] = False
    completes_task: Annotated[bool, Setting("A task that is admitted here is complete.")] = False
    requires_approval: Annotated[bool, Setting("Automatic moves out wait for a person's approval.")] = False
    requires_signal: Annotated[bool, Setting("Its turn-complete actions wait for a signal.")] = False
    cancel_completes_turn: Annotated[bool, Setting("Cancel runs its turn-complete actions.")] = False
    failure_step_id: Annotated[str | None, Setting("The step for tasks that fail here.", "failure_step")] = (
        None
    )
    archive_after_seconds: Annotated[
        int | None, Setting("How long after its admission a task with no work left is archived.")
    ] = None
    back_pressure_step_id: Annotated[
        str | None, Setting("A later step whose queue stops admission here.", "back_pressure_step")
    ] = None
    back_pressure_at: Annotated[int | None, Setting("How many queued there stop it. Otherwise 1.")] = None
    prompt: Annotated[
        str | None, Setting("Wraps each launch's prompt, which replaces {{task_prompt}} or else follows it.")
    ] = None
    agent_profile_id: Annotated[str | None, Setting("The profile for launches here that name none.")] = None
    on_enter: Annotated[
        Actions, Setting("Run once, when a task is admitted. AUTO_START_AGENT or a move can go here.")
    ]
    on_exit: Annotated[Actions, Setting("Run once, when a task that ran the entry actions leaves.")]
    on_turn_start: Annotated[Actions, Setting("Run before each turn that a launch or a message begins.")]
    on_turn_complete: Annotated[Actions, Setting("Run when a turn ends well and no message is waiting.")]

    backed_up: bool = False
    """Whether back-pressure is stopping admission now. `admission.promote` keeps it up to date."""
    admitted_count: int = 0
    active_count: int = 0
    """How many cards in this column are not queued for it."""
    queued_here_count: int = 0
    parked_count: int = 0
    """How many tasks that are queued for this step wait in its feeder."""
    own_pool_count: int = 0
    """How many of the tasks queued here can be promoted. The rest are barred."""
    parked_pool_count: int = 0
    """How many of the tasks parked for this step can be promoted."""
    free_pool_count: int = 0
    """How many of this column's admitted tasks another step could pull."""

    @property
    def is_limited(self) -> bool:
        return self.wip_limit > 0

    @property
    def can_have_a_queue(self) -> bool:
        return self.is_limited or self.back_pressure_step_id is not None

    @property
    def is_full(self) -> bool:
        return 0 < self.wip_limit <= self.admitted_count

    @property
    def has_room(self) -> bool:
        return not (self.backed_up or self.is_full)

    @property
    def queued_count(self) -> int:
        return self.queued_here_count + self.parked_count

    def waiters_in(self, feeder: "Step | None") -> int:
        """Returns how many tasks this step could take from its feeder."""
        return self.parked_pool_count + (feeder.free_pool_count if feeder and self.is_limited else 0)

    def waiter_count(self, feeder: "Step | None") -> int:
        """Returns how many tasks are in line for this step's slots."""
        return self.own_pool_count + self.waiters_in(feeder)

    @property
    def starts_an_agent(self) -> bool:
        return _AUTO_START in self.on_enter

    @property
    def is_automatic(self) -> bool:
        """Whether it starts an agent on each task that enters, or moves each on, with no person."""
        return self.starts_an_agent or any(action.kind in MOVES for action in self.on_enter)


STEP_COUNTS = (
    "admitted_count",
    "active_count",
    "queued_here_count",
    "parked_count",
    "own_pool_count",
    "parked_pool_count",
    "free_pool_count",
)
"""The fields of a step that `cards` keeps up to date."""


class StepChange(Change, frozen=True, kw_only=True):
    step: Step

    def concerns(self, workflow_id: str) -> bool:
        return workflow_id == self.step.workflow_id


class WorkflowChange(Change, frozen=True, kw_only=True):
    workflow: Workflow

    def concerns(self, workflow_id: str) -> bool:
        return workflow_id == self.workflow.id


workflows = table_of(Workflow, "workflows", "workflow", sa.Index("workflows_by_workspace", "workspace_id"))
steps = table_of(Step, "steps", "step", sa.Index("steps_by_workflow", "workflow_id"))
