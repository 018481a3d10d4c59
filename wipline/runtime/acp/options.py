"""Tracks what can be chosen for an agent's session: its mode, its model and its effort."""

import re
from dataclasses import dataclass
from typing import Any

from wipline.runtime.acp.messages import Settings
from wipline.runtime.agents.processes import AgentFailed

MODEL, EFFORT = "model", "thought_level"
"""The protocol's categories for the options that choose a model and an effort."""

_PLANS = re.compile(r"(.*#)?(plan|architect)", re.I)
_USUAL = re.compile(r"(.*#)?(default|build|code|agent)", re.I)
_NEVER_ASKS = re.compile(r"bypass|yolo|full.?access", re.I)


@dataclass
class SessionOption:
    """One setting of a session, with its choices and the request that changes it."""

    category: str | None
    labels: dict[str, str]
    """The label of each choice, by its value."""
    current: str
    method: str
    parameter: str
    """The name of the request's parameter that carries the value."""
    config_id: str | None = None

    @property
    def plan(self) -> str | None:
        """The value that turns plan mode on."""
        return None if self.category == MODEL else next(filter(_PLANS.fullmatch, self.labels), None)

    def value_named(self, name: str) -> str | None:
        names = {each.casefold(): value for value, label in self.labels.items() for each in (label, value)}
        return name if name in self.labels else names.get(name.casefold())

    def parameters_for(self, value: str) -> dict[str, Any]:
        return {self.parameter: value} | ({"configId": self.config_id} if self.config_id else {})


class SessionOptions:
    """All the settings that an agent offers, as config options or in the older lists of modes and models."""

    def __init__(self) -> None:
        self._config: list[SessionOption] = []
        self._older: dict[str, SessionOption] = {}
        self._before_planning: str | None = None

    def update(self, settings: Settings) -> None:
        """Takes in the settings that an agent has reported."""
        if settings.config_options is not None:
            self._config = []
        for option in settings.config_options or ():
            choices = [each for choice in option.options or () for each in choice.options or (choice,)]
            labels = {choice.value: choice.name or choice.value for choice in choices if choice.value}
            category, current = option.category or option.id, str(option.current_value)
            self._config.append(
                SessionOption(category, labels, current, "session/set_config_option", "value", option.id)
            )
        if modes := settings.modes:
            labels = {mode.id: mode.id for mode in modes.available_modes}
            self._older["mode"] = SessionOption(
                "mode", labels, modes.current_mode_id, "session/set_mode", "modeId"
            )
        if models := settings.models:
            labels = {model.model_id: model.name or model.model_id for model in models.available_models}
            self._older[MODEL] = SessionOption(
                MODEL, labels, models.current_model_id, "session/set_model", "modelId"
            )

    def of(self, category: str) -> SessionOption | None:
        return next((option for option in self._all() if option.category == category), None)

    @property
    def with_plan_mode(self) -> SessionOption | None:
        return next((option for option in self._all() if option.plan), None)

    def set_current_mode(self, mode: str) -> None:
        for option in (self.of("mode"), self.with_plan_mode):
            if option and mode in option.labels:
                option.current = mode

    def choose_mode(self, option: SessionOption, plan_is_wanted: bool) -> str:
        """Returns the value that turns plan mode on or off, and remembers the mode to go back to."""
        if option.current != option.plan:
            self._before_planning = option.current
        return str(option.plan) if plan_is_wanted else self._before_planning or _working_mode(option)

    def _all(self) -> list[SessionOption]:
        return [*self._config, *self._older.values()]


def _working_mode(option: SessionOption) -> str:
    """Guesses the mode to work in, for a session that began in plan mode.

    It never picks one that does not ask.
    """
    others = [mode for mode in option.labels if mode != option.plan and not _NEVER_ASKS.search(mode)]
    if not others:
        raise AgentFailed("The agent is in plan mode, and has no other mode in which it asks permission.")
    return next(filter(_USUAL.fullmatch, others), others[0])
