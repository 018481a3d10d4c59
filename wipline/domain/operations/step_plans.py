"""Checks a step's settings, alone and beside the other steps of its workflow."""

from collections.abc import Sequence
from typing import Any

from wipline.domain.core import limits
from wipline.domain.core.catalog import Family, check_plugin
from wipline.domain.core.refusals import invalid, within
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model import placement
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.step_settings import ACTION_LISTS, STEP_SETTINGS, ActionPlan, StepPlan
from wipline.domain.model.workflows import MOVES, Action, ActionKind, Step


def draft(tx: Transaction, workflow_id: str, plan: StepPlan) -> Step:
    """A new step with the plan's settings, apart from those that `with_names_resolved` fills in."""
    settings = {each.field: getattr(plan, each.field) for each in STEP_SETTINGS if not each.names_a_step}
    return Step(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        workflow_id=workflow_id,
        name=plan.name,
        position=0,
        **settings,
    )


def check_plans(tx: Transaction, drafts: Sequence[Step], plans: Sequence[StepPlan]) -> list[Step]:
    """Returns a whole workflow's steps from their drafts and plans, or refuses them."""
    if not plans:
        raise invalid("A workflow needs a step. Add one.", "steps")
    limits.check_count(plans, limits.STEPS, "steps")
    steps = list(drafts)
    for index, plan in enumerate(plans):
        with within("steps", index):
            steps[index] = with_names_resolved(tx, steps[index], plan, steps)
            steps[index] = check_among(tx, steps[index], steps, "pull_from")
            check_back_pressure(steps[index], steps[index + 1 :], "back_pressure_step")
            if plan.is_start and any(earlier.is_start for earlier in steps[:index]):
                raise invalid("Another step is already the start. Mark only one.", "is_start")
    return steps


def with_names_resolved(tx: Transaction, step: Step, plan: StepPlan, steps: Sequence[Step]) -> Step:
    """Returns the step with its actions, and with ids for the steps that its plan names."""
    resolved: dict[str, Any] = {
        each.field: _id_of(getattr(plan, each.plan_key), steps, each.plan_key)
        for each in STEP_SETTINGS
        if each.names_a_step
    }
    resolved |= {field: actions_from(tx, getattr(plan, field), field, steps) for field in ACTION_LISTS}
    return replace(step, **resolved)


def actions_from(
    tx: Transaction, plans: Sequence[ActionPlan], field: str, steps: Sequence[Step]
) -> tuple[Action, ...]:
    """Returns one of a step's lists of actions from its plans, or refuses them."""
    limits.check_count(plans, limits.LIST, field)
    if sum(plan.kind in MOVES for plan in plans) > 1:
        raise invalid("A task can go to only one step. Keep one of the moves.", field)
    actions = []
    for index, plan in enumerate(plans):
        with within(field, index):
            actions.append(_action_from(tx, plan, ACTION_LISTS[field], steps))
    kinds = {plan.kind for plan in plans}
    if ActionKind.AUTO_START_AGENT in kinds and not kinds.isdisjoint(MOVES):
        raise invalid(
            "The task would leave before its agent started. Move it when the turn completes.", field
        )
    return tuple(actions)


def _action_from(
    tx: Transaction, plan: ActionPlan, allowed: Sequence[ActionKind], steps: Sequence[Step]
) -> Action:
    if plan.kind not in allowed:
        known = ", ".join(map(limits.spoken, allowed))
        raise invalid(f"That action cannot run at this point. Use one of: {known}.", "kind")
    if (plan.step is None) == (plan.kind is ActionKind.MOVE_TO_STEP):
        raise invalid("Name a step for a move to a step, and for no other action.", "step")
    if plan.kind is not ActionKind.PLUGIN:
        if (plan.plugin, plan.settings) != (None, None):
            raise invalid("Only a plugin's action has a plugin and settings.", "plugin")
        return Action(plan.kind, _id_of(plan.step, steps, "step"))
    settings = {} if plan.settings is None else plan.settings
    check_plugin(tx.catalog, Family.ACTION, plan.plugin, settings, "plugin")
    return Action(plan.kind, plugin=plan.plugin, settings=settings)


def _id_of(name: str | None, steps: Sequence[Step], field: str) -> str | None:
    if name is None:
        return None
    for step in steps:
        if same_name(step.name, name):
            return step.id
    known = ", ".join(step.name for step in steps)
    raise invalid(f"No step is named {limits.cut(name, limits.NAME)!r}. The steps are: {known}.", field)


def check_among(tx: Transaction, step: Step, steps: Sequence[Step], feeder_field: str) -> Step:
    """Returns the step with its settings tidied, or refuses it. `steps` is its workflow, with it in."""
    step = replace(step, name=limits.check_name(step.name))
    for other in steps:
        # The later of two steps is the one to blame, unless the other is already on the board.
        is_settled = other.id < step.id or tx.find(Step, step.id) is not None
        if other.id != step.id and same_name(other.name, step.name) and is_settled:
            raise invalid(f"Another step is named {other.name}. Choose a different name.", "name")
    if step.wip_limit < 0:
        raise invalid("A limit cannot be negative. Use 0 for no limit.", "wip_limit")
    if step.agent_profile_id is not None:
        tx.get(AgentProfile, step.agent_profile_id, "agent_profile_id")
    limits.check_text(step.prompt or "", limits.LONG_TEXT, "prompt")
    if step.archive_after_seconds is not None:
        limits.check_range(step.archive_after_seconds, 1, limits.SECONDS, "archive_after_seconds")
    if step.failure_step_id not in (None, *(other.id for other in steps if other.id != step.id)):
        field = "failure_step_id" if feeder_field.endswith("_id") else "failure_step"
        raise invalid("Failed tasks must go to another step of this workflow. Name one.", field)
    _check_moves(step)
    _check_feeder(step, {other.id: other for other in steps}, feeder_field)
    if step.back_pressure_at is None:
        return (
            replace(step, back_pressure_at=1)
            if step.back_pressure_step_id
            else replace(step, backed_up=False)
        )
    if step.back_pressure_step_id is None:
        raise invalid("Back-pressure needs a later step whose queue it counts. Name one.", "back_pressure_at")
    limits.check_range(step.back_pressure_at, 1, limits.POSITION, "back_pressure_at")
    return step


def check_back_pressure(step: Step, later: Sequence[Step], field: str) -> None:
    """Refuses back-pressure from any but a later step, so that two can never wait for each other."""
    if step.back_pressure_step_id not in (None, *(other.id for other in later)):
        raise invalid(f"Back-pressure on {step.name} must come from a later step of its workflow.", field)


def _check_moves(step: Step) -> None:
    for field in ACTION_LISTS:
        for index, action in enumerate(getattr(step, field)):
            if action.step_id == step.id:
                raise invalid("The task is in that step already. Name another.", field, str(index), "step")


def _check_feeder(step: Step, steps: dict[str, Step], field: str) -> None:
    if step.pull_from_step_id is None:
        return
    if step.pull_from_step_id not in steps:
        raise invalid("The feeder is not a step of this workflow. Name one that is.", field)
    if cycle := placement.feeder_cycle(step, steps):
        chain = " pulls from ".join(member.name for member in cycle)
        raise invalid(f"The feeders would form a cycle: {chain}. Choose another feeder.", field)


def same_name(one: str, other: str) -> bool:
    return one.strip().casefold() == other.strip().casefold()
