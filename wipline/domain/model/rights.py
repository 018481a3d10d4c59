"""Compares what agents may do: by their profiles, and by the gates that they have passed. No I/O."""

from collections.abc import Sequence
from math import inf

from wipline.domain.model.budgets import BUDGETS
from wipline.domain.model.confinement import widened_settings
from wipline.domain.model.profiles import AgentProfile, BoardAccess, OtherTools
from wipline.domain.model.workflows import Step


def is_wider(profile: AgentProfile, than: AgentProfile) -> bool:
    """Whether the profile lets an agent do or spend anything that the other does not."""
    return any(
        (
            set(profile.allowed_tools) - set(than.allowed_tools),
            profile.other_tools is OtherTools.ASK and than.other_tools is OtherTools.DENY,
            profile.board_access is BoardAccess.WORKSPACE and than.board_access is BoardAccess.OWN,
            any((getattr(profile, field) or inf) > (getattr(than, field) or inf) for field in BUDGETS),
            set(profile.environment) - set(than.environment),
            # Nothing says which of two executors confines more.
            profile.executor_profile_id != than.executor_profile_id,
            widened_settings(than, profile),
        )
    )


def is_beyond_a_gate(step: Step, steps: Sequence[Step], reached_id: str | None) -> bool:
    """Whether a gate lies before `step` that a task in the step `reached_id` has not passed.

    A task that is in none of these steps has passed none of their gates.
    """
    reached = _earliest_way_into(reached_id, steps) if reached_id else 0
    wanted = _earliest_way_into(step.id, steps)
    return any(each.requires_approval and reached <= each.position < wanted for each in steps)


def _earliest_way_into(step_id: str, steps: Sequence[Step]) -> int:
    """Returns the step's position, or that of an earlier step whose failures lead there past any gate."""
    ids = {step_id}
    while failing := {each.id for each in steps if each.failure_step_id in ids} - ids:
        ids |= failing
    return min((each.position for each in steps if each.id in ids), default=0)


def escapes_a_limit(step: Step | None, agents_step: Step | None) -> bool:
    """Whether a turn in `step` would be outside the limit that holds the agent which asked for it.

    A step that starts agents by itself and has no limit was meant to run any number.
    """
    is_held_by_nothing = not (step and (step.is_limited or step.starts_an_agent))
    return is_held_by_nothing and agents_step is not None and agents_step.is_limited
