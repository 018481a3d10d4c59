"""What becomes of a step's links to another step that is deleted. No I/O.

`steps` is the whole workflow in board order, with the one that goes. `heir` is a step of it that takes
that one's place.
"""

from collections.abc import Sequence
from typing import Any

from wipline.domain.core.rows import replace
from wipline.domain.model.step_settings import ACTION_LISTS
from wipline.domain.model.workflows import Action, ActionKind, Step

_DIRECTIONS = {ActionKind.MOVE_TO_NEXT: 1, ActionKind.MOVE_TO_PREVIOUS: -1}


def is_stranded(step: Step, gone: Step, steps: Sequence[Step], heir: Step | None) -> bool:
    """Whether the step sends tasks to the one that goes, and would have nowhere to send them."""
    sends = step.failure_step_id == gone.id or any(_needs(step, each, gone, steps) for each in _actions(step))
    return sends and (heir is None or heir.id == step.id)


def will_skip(step: Step, gone: Step, steps: Sequence[Step]) -> bool:
    """Whether a move to its next or previous step will lead past the one that goes."""
    return any(
        _is_beside(step, each, gone) and not _needs(step, each, gone, steps) for each in _actions(step)
    )


def unlinked(step: Step, gone: Step, steps: Sequence[Step], heir: Step | None) -> Step:
    """Returns a step that is not stranded, without its links to the one that goes."""
    changes: dict[str, Any] = {}
    if heir:
        onwards = Action(ActionKind.MOVE_TO_STEP, heir.id)
        for field in ACTION_LISTS:
            actions = getattr(step, field)
            changes[field] = tuple(onwards if _needs(step, each, gone, steps) else each for each in actions)
        if step.failure_step_id == gone.id:
            changes["failure_step_id"] = heir.id
    if step.back_pressure_step_id == gone.id:
        changes |= {"back_pressure_step_id": None, "back_pressure_at": None, "backed_up": False}
    if step.pull_from_step_id == gone.id:
        changes["pull_from_step_id"] = None
    return replace(step, **changes)


def _actions(step: Step) -> list[Action]:
    return [action for field in ACTION_LISTS for action in getattr(step, field)]


def _is_beside(step: Step, action: Action, gone: Step) -> bool:
    return _DIRECTIONS.get(action.kind) == gone.position - step.position


def _needs(step: Step, action: Action, gone: Step, steps: Sequence[Step]) -> bool:
    """Whether the action moves tasks to the step that goes, and has no step beyond that to go to."""
    is_at_an_end = gone.id in (steps[0].id, steps[-1].id)
    return action.step_id == gone.id or (is_at_an_end and _is_beside(step, action, gone))
