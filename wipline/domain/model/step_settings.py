"""A step's settings as callers give them, derived from the fields that `Step` marks with `Setting`."""

from types import SimpleNamespace
from typing import Any, NamedTuple, get_args

import msgspec

from wipline.domain.core.rows import held_type
from wipline.domain.model.workflows import MOVES, ActionKind, Setting, Step

_SWITCHES = (ActionKind.ENABLE_PLAN_MODE, ActionKind.DISABLE_PLAN_MODE, ActionKind.RESET_AGENT_CONTEXT)


ACTION_LISTS = {
    "on_enter": (*_SWITCHES, ActionKind.PLUGIN, ActionKind.AUTO_START_AGENT, *MOVES),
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


class StepSetting(NamedTuple):
    """One setting, with all that an API or a file needs to offer it."""

    field: str
    plan_key: str
    """Its name in a plan or a file. It differs from `field` where a step is given by name."""
    type: Any
    """`bool`, `int`, `str` or `Actions`."""
    default: object
    description: str

    @property
    def names_a_step(self) -> bool:
        return self.plan_key != self.field

    @property
    def plan_description(self) -> str:
        return f"{self.description} Give its name." if self.names_a_step else self.description


STEP_SETTINGS = [
    StepSetting(
        field.name,
        mark.by_name or field.name,
        held_type(field)[0],
        () if field.name in ACTION_LISTS else field.default,
        mark.description,
    )
    for field in msgspec.structs.fields(Step)
    for mark in get_args(field.type)
    if isinstance(mark, Setting)
]
_PLAN_DEFAULTS = {setting.plan_key: setting.default for setting in STEP_SETTINGS}


class StepPlan(SimpleNamespace):
    """A step to be made: its name, and an attribute for each setting's `plan_key`.

    It gives other steps by name, since they may have no id yet.
    """

    name: str

    def __init__(self, name: str, **settings: object) -> None:
        if unknown := settings.keys() - _PLAN_DEFAULTS.keys():
            raise TypeError(f"A step has no such settings: {unknown}.")
        super().__init__(name=name, **_PLAN_DEFAULTS | settings)
