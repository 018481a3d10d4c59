"""Workflows and their steps, and the events that tell of them."""

from enum import StrEnum
from typing import Any

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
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
    kind: ActionKind
    step_id: str | None = None
    plugin: str | None = None
    settings: Any = None


_AUTO_START = Action(ActionKind.AUTO_START_AGENT)


class Workflow(Row, frozen=True, kw_only=True):
    workspace_id: str
    name: str
    repository_id: str | None = None


class Step(Row, frozen=True, kw_only=True):
    workspace_id: str
    workflow_id: str
    name: str
    position: int
    on_enter: tuple[Action, ...]
    on_exit: tuple[Action, ...]
    on_turn_start: tuple[Action, ...]
    on_turn_complete: tuple[Action, ...]
    wip_limit: int = 0
    pull_from_step_id: str | None = None
    is_start: bool = False
    completes_task: bool = False
    agent_profile_id: str | None = None
    prompt: str | None = None
    requires_approval: bool = False
    requires_signal: bool = False
    cancel_completes_turn: bool = False
    failure_step_id: str | None = None
    archive_after_seconds: int | None = None
    back_pressure_step_id: str | None = None
    back_pressure_at: int | None = None
    backed_up: bool = False
    """That later step has so many queued. `promote` keeps this true."""
    admitted_count: int = 0
    active_count: int = 0
    """Cards in this column that are not queued for it."""
    queued_here_count: int = 0
    parked_count: int = 0
    """Tasks queued for this step that wait in its feeder."""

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

    @property
    def starts_an_agent(self) -> bool:
        return _AUTO_START in self.on_enter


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


_SWITCHES = (ActionKind.ENABLE_PLAN_MODE, ActionKind.DISABLE_PLAN_MODE, ActionKind.RESET_AGENT_CONTEXT)


ACTION_LISTS = {
    "on_enter": (*_SWITCHES, ActionKind.PLUGIN, ActionKind.AUTO_START_AGENT),
    "on_exit": (*_SWITCHES, ActionKind.PLUGIN),
    "on_turn_start": (*_SWITCHES, ActionKind.PLUGIN, *MOVES),
    "on_turn_complete": (*_SWITCHES, ActionKind.PLUGIN, *MOVES),
}
"""The kinds of action that each of a step's lists can hold."""


class ActionPlan(msgspec.Struct, frozen=True):
    kind: ActionKind
    step: str | None = None
    plugin: str | None = None
    settings: Any = None


class StepPlan(msgspec.Struct, frozen=True):
    """It gives other steps by name, since they may have no id yet."""

    name: str
    wip_limit: int = 0
    pull_from: str | None = None
    is_start: bool = False
    completes_task: bool = False
    agent_profile_id: str | None = None
    prompt: str | None = None
    on_enter: tuple[ActionPlan, ...] = ()
    on_exit: tuple[ActionPlan, ...] = ()
    on_turn_start: tuple[ActionPlan, ...] = ()
    on_turn_complete: tuple[ActionPlan, ...] = ()
    requires_approval: bool = False
    requires_signal: bool = False
    cancel_completes_turn: bool = False
    failure_step: str | None = None
    archive_after_seconds: int | None = None
    back_pressure_step: str | None = None
    back_pressure_at: int | None = None
