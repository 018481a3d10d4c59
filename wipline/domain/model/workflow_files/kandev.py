"""Turns a file that Kandev exported into our own tree, and names what is left out."""

import re
from collections.abc import Iterator

from wipline.domain.core import limits
from wipline.domain.model.profiles import PRESET_NAMES
from wipline.domain.model.step_settings import ACTION_LISTS
from wipline.domain.model.workflow_files.nodes import Node
from wipline.domain.model.workflows import MOVES, ActionKind

VERSIONS = (1, 2, 3)

_RENAMED = {
    "prompt": "prompt",
    "wip_limit": "wip_limit",
    "is_start_step": "is_start",
    "auto_advance_requires_signal": "requires_signal",
    "cancel_triggers_turn_complete": "cancel_completes_turn",
    "complete_task_on_enter": "completes_task",
}
_TRANSLATED = (
    "name",
    "position",
    "events",
    "pull_from_step_position",
    "auto_archive_after_hours",
    "agent_profile",
)
_LACKED_IN_A_WORKFLOW = ("description", "prompt")
_LACKED_IN_A_STEP = (
    *("color", "allow_manual_move", "show_in_command_panel", "session_target"),
    *("profile_session_start_policy", "profile_session_end_policy", "disable_unclassified_fallback"),
)
_LAST_STEPS_THAT_COMPLETE = ("done", "complete", "completed", "approved")


def translated(root: Node) -> tuple[Node, list[str]]:
    """Returns the list of workflows, and a line for each thing that had to be left out."""
    fields = root.fields(("type", "version", "workflows"), ("type", "version", "workflows"))
    if fields["type"].text() != "kandev_workflow":
        raise fields["type"].refusal("The only type that can be imported is kandev_workflow.")
    if (version := fields["version"].number()) not in VERSIONS:
        raise fields["version"].refusal(f"Only versions {VERSIONS[0]} to {VERSIONS[-1]} can be imported.")
    workflows = [_Workflow(each, version) for each in fields["workflows"].items()]
    unsupported = [line for each in workflows for line in each.unsupported()]
    return fields["workflows"].holding([each.node for each in workflows]), unsupported


class _Workflow:
    def __init__(self, node: Node, version: int) -> None:
        fields = node.fields(("name", "steps", "agent_profile", *_LACKED_IN_A_WORKFLOW), ("name", "steps"))
        self._name = fields["name"].text()
        self._left_out: dict[str, dict[str, None]] = {
            key: {} for key in _LACKED_IN_A_WORKFLOW if _is_set(fields, key)
        }
        self._names: dict[int, Node] = {}
        known = (*_RENAMED, *_TRANSLATED, *_LACKED_IN_A_STEP)
        given = [(each, each.fields(known, ("name", "position"))) for each in fields["steps"].items()]
        given.sort(key=lambda pair: pair[1]["position"].number())
        for _, step in given:
            self._add_name(step)
        shared = self._agent(fields, None)
        steps = [shared | self._step(step) for _, step in given]
        if (
            version == 1
            and steps
            and steps[-1]["name"].text().strip().casefold() in _LAST_STEPS_THAT_COMPLETE
        ):
            steps[-1].setdefault("completes_task", node.holding("true"))
        located = [where.holding(step) for (where, _), step in zip(given, steps, strict=True)]
        self.node = node.holding({"name": fields["name"], "steps": fields["steps"].holding(located)})

    def unsupported(self) -> Iterator[str]:
        for what, steps in self._left_out.items():
            line = f"{self._name}: {what}" + (f" (in {', '.join(steps)})" if steps else "")
            yield limits.cut(line, limits.ERROR)

    def _leave_out(self, what: str, step: Node | None) -> None:
        self._left_out.setdefault(what, {}).update({step.text(): None} if step else {})

    def _agent(self, owner: dict[str, Node], step: Node | None) -> dict[str, Node]:
        """A step's keys for the agent and the model that a workflow or a step names."""
        if not _is_set(owner, "agent_profile"):
            return {}
        fields = owner["agent_profile"].fields()
        agent = re.sub(r"\W", "", fields["agent_name"].text().casefold()) if "agent_name" in fields else ""
        preset = next((each for each in PRESET_NAMES if agent.startswith(each.partition("-")[0])), None)
        if preset is None:
            self._leave_out("agent_profile, whose agent has no preset", step)
            return {}
        for key in sorted(fields.keys() - {"agent_name", "model"}):
            if _is_set(fields, key):
                self._leave_out(f"{key} in agent_profile", step)
        model = fields["model"].text().strip() if _is_set(fields, "model") else ""
        return {"agent": fields["agent_name"].holding(preset), "model": fields["agent_name"].holding(model)}

    def _add_name(self, step: dict[str, Node]) -> None:
        name, position = step["name"], step["position"].number()
        if position in self._names:
            raise step["position"].refusal(f"{self._names[position].text()} has this position too.")
        if len(self._names) >= limits.STEPS:
            raise name.refusal(f"A workflow can have {limits.STEPS} steps.")
        if name.text().strip().casefold() in (
            each.text().strip().casefold() for each in self._names.values()
        ):
            name = name.holding(f"{name.text()} ({position})")
            self._leave_out("a name that two steps share, so its position was added", name)
        self._names[position] = name

    def _name_at(self, position: Node) -> Node:
        if position.number() not in self._names:
            raise position.refusal(f"No step has the position {position.number()}.")
        return position.holding(self._names[position.number()].text())

    def _step(self, fields: dict[str, Node]) -> dict[str, Node]:
        name = self._names[fields["position"].number()]
        step = {"name": name} | {
            ours: fields[theirs] for theirs, ours in _RENAMED.items() if _is_set(fields, theirs)
        }
        step |= self._agent(fields, name)
        for key in _LACKED_IN_A_STEP:
            if _is_set(fields, key):
                self._leave_out(key, name)
        for placeholder in re.findall(r"\{\{[\w.]+\}\}", step["prompt"].text() if "prompt" in step else ""):
            if placeholder != "{{task_prompt}}":
                self._leave_out(f"{placeholder} in a step's prompt, where it stays text", name)
        if feeder := fields.get("pull_from_step_position"):
            step["pull_from"] = self._name_at(feeder)
        if (hours := fields.get("auto_archive_after_hours")) and hours.number():
            step["archive_after_seconds"] = hours.holding(str(hours.number() * 3600))
        for event, actions in fields["events"].fields().items() if "events" in fields else ():
            if event in ACTION_LISTS:
                step[event] = actions.holding(list(self._actions(name, event, actions.items())))
            elif actions.value:
                self._leave_out(f"the event {event}", name)
        return step

    def _actions(self, name: Node, event: str, actions: list[Node]) -> Iterator[Node]:
        possible = {kind.lower(): kind for kind in ACTION_LISTS[event] if kind is not ActionKind.PLUGIN}
        # Kandev makes no move on entry.
        has_moved = event == "on_enter"
        for action in actions:
            fields = action.fields(("type", "config"), ("type",))
            kind = possible.get(word := fields["type"].text())
            config = fields["config"].fields() if "config" in fields else {}
            if kind is None or (kind in MOVES and has_moved):
                self._leave_out(f"the action {word} in {event}", name)
                continue
            if kind is not ActionKind.MOVE_TO_STEP:
                yield fields["type"]
            elif "step_position" not in config:
                raise action.refusal("A move_to_step needs a step_position in its config.")
            elif (destination := self._name_at(config.pop("step_position"))).value != name.value:
                yield action.holding({"move_to_step": destination})
            else:
                self._leave_out("a move_to_step to the step itself", name)
            has_moved |= kind in MOVES
            for key in config:
                self._leave_out(f"{key} in the config of {word}", name)


def _is_set(fields: dict[str, Node], key: str) -> bool:
    return key in fields and bool(fields[key].value)
