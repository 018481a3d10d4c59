"""Turns a file that Kandev exported into our own tree, and names what is left out."""

import re
from collections.abc import Collection, Iterator, Sequence

from wipline.domain.core import limits
from wipline.domain.core.refusals import Code
from wipline.domain.model.profiles import PRESET_NAMES
from wipline.domain.model.step_settings import ACTION_LISTS
from wipline.domain.model.workflow_files import kandev_prompts
from wipline.domain.model.workflow_files.nodes import MOST_EXPANDED, Node
from wipline.domain.model.workflows import MOVES, ActionKind

VERSIONS = (1, 2, 3)
MOST_LISTED = 200
"""How many unsupported things are named for one workflow."""

_RENAMED = {
    "wip_limit": "wip_limit",
    "is_start_step": "is_start",
    "auto_advance_requires_signal": "requires_signal",
    "cancel_triggers_turn_complete": "cancel_completes_turn",
    "complete_task_on_enter": "completes_task",
}
_TRANSLATED = (
    "name",
    "position",
    "prompt",
    "events",
    "pull_from_step_position",
    "auto_archive_after_hours",
    "agent_profile",
)
_TRUE_OF_EVERY_STEP = ("allow_manual_move", "show_in_command_panel")
_LAST_STEPS_THAT_COMPLETE = ("done", "complete", "completed", "approved")


def translated(root: Node) -> tuple[Node, list[str]]:
    """Returns the list of workflows, and a line for each thing that had to be left out."""
    envelope = ("type", "version", "workflows")
    fields = root.fields(needed=envelope)
    if fields["type"].text() != "kandev_workflow":
        raise fields["type"].refusal("The only type that can be imported is kandev_workflow.")
    if (version := fields["version"].number()) not in VERSIONS:
        raise fields["version"].refusal(f"Only versions {VERSIONS[0]} to {VERSIONS[-1]} can be imported.")
    if sum(map(_characters_copied, fields["workflows"].items())) > MOST_EXPANDED:
        message = "The file is too large once each workflow's prompt is put in its steps. Shorten those."
        raise fields["workflows"].refusal(message, Code.LIMIT_EXCEEDED)
    workflows = [_Workflow(each, version) for each in fields["workflows"].items()]
    unsupported = [limits.cut(f"The file: {key}", limits.ERROR) for key in _unknown(fields, envelope)]
    unsupported += [line for each in workflows for line in each.unsupported()]
    return fields["workflows"].holding([each.node for each in workflows]), unsupported


def _characters_copied(workflow: Node) -> int:
    fields = workflow.fields(needed=("name", "steps"))
    return len(fields["prompt"].text()) * len(fields["steps"].items()) if "prompt" in fields else 0


class _Workflow:
    def __init__(self, node: Node, version: int) -> None:
        fields = node.fields(needed=("name", "steps"))
        self._name = limits.cut(fields["name"].text(), limits.NAME)
        self._left_out: dict[str, dict[str, None]] = {}
        for key in _unknown(fields, ("name", "steps", "agent_profile", "prompt")):
            self._leave_out(key, None)
        self._names: dict[int, Node] = {}
        given = [(each, each.fields(needed=("name", "position"))) for each in fields["steps"].items()]
        given.sort(key=lambda pair: pair[1]["position"].number())
        for _, step in given:
            self._add_name(step)
        self._shared_prompt = self._prompt(fields, None)
        shared = self._agent(fields, None)
        steps = [shared | self._step(step) for _, step in given]
        self._keep_one_start_and_end(steps)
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
        if what not in self._left_out and len(self._left_out) >= MOST_LISTED:
            what = "more than can be listed"
        self._left_out.setdefault(what, {}).update({step.text()[: limits.NAME]: None} if step else {})

    def _keep_one_start_and_end(self, steps: Sequence[dict[str, Node]]) -> None:
        """Drops the marks that Kandev ignores: its last start counts, and only its last step completes."""
        for step in [each for each in steps if _is_true(each, "is_start")][:-1]:
            del step["is_start"]
            self._leave_out("is_start_step, which a later step has too", step["name"])
        for step in steps[:-1]:
            if _is_true(step, "completes_task"):
                del step["completes_task"]
                self._leave_out("complete_task_on_enter before the last step", step["name"])

    def _prompt(self, owner: dict[str, Node], step: Node | None) -> str:
        """The prompt of a workflow or a step, with our tools' names."""
        prompt = owner["prompt"].text() if "prompt" in owner else ""
        whose = "a step's" if step else "the workflow's"
        for what in kandev_prompts.lacked_in(prompt):
            self._leave_out(f"{what} in {whose} prompt, where it stays text", step)
        return kandev_prompts.with_our_tools(prompt)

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
        for key in _unknown(fields, ("agent_name", "model")):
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
        for key in _unknown(fields, (*_RENAMED, *_TRANSLATED)):
            if not (key in _TRUE_OF_EVERY_STEP and _is_true(fields, key)):
                self._leave_out(key, name)
        own = self._prompt(fields, name)
        if prompt := "\n\n".join(filter(None, (self._shared_prompt.rstrip(), own))):
            step["prompt"] = fields.get("prompt", name).holding(prompt)
        if feeder := fields.get("pull_from_step_position"):
            step["pull_from"] = self._name_at(feeder)
        if (hours := fields.get("auto_archive_after_hours")) and hours.number():
            step["archive_after_seconds"] = hours.holding(str(hours.number() * 3600))
        for event, actions in fields["events"].fields().items() if "events" in fields else ():
            if event in ACTION_LISTS:
                step[event] = actions.holding(list(self._actions(step, event, actions.items())))
            elif event == "on_agent_error":
                for move in self._actions(step, event, actions.items()):
                    step["failure_step"] = move.fields()["move_to_step"]
            elif actions.value:
                self._leave_out(f"the event {event}", name)
        return step

    def _actions(self, step: dict[str, Node], event: str, actions: list[Node]) -> Iterator[Node]:
        """Yields an event's actions. A move that waits for approval also makes the step a gate."""
        name, kinds = step["name"], ACTION_LISTS.get(event, (ActionKind.MOVE_TO_STEP,))
        possible = {kind.lower(): kind for kind in kinds if kind is not ActionKind.PLUGIN}
        # Kandev makes no move on entry.
        has_moved = event == "on_enter"
        for action in actions:
            fields = action.fields(needed=("type",))
            kind = possible.get(word := fields["type"].text())
            if kind is None or (kind in MOVES and has_moved):
                self._leave_out(f"the action {word} in {event}", name)
                continue
            config = fields["config"].fields() if "config" in fields else {}
            if _is_set(config, "if") or _is_set(config, "wait_for_quorum"):
                # Without its condition, it would take every task past a review.
                self._leave_out(f"the action {word} in {event}, which has a condition", name)
                continue
            if kind is not ActionKind.MOVE_TO_STEP:
                yield fields["type"]
            elif "step_position" not in config:
                # A step_id means nothing outside the installation that it came from.
                self._leave_out(f"a move_to_step in {event} that has no step_position", name)
                continue
            elif (destination := self._name_at(config.pop("step_position"))).value != name.value:
                yield action.holding({"move_to_step": destination})
            else:
                self._leave_out("a move_to_step to the step itself", name)
            has_moved |= kind in MOVES
            if kind in MOVES and event == "on_turn_complete" and "requires_approval" in config:
                step["requires_approval"] = config.pop("requires_approval")
            for key in _unknown(fields, ("type", "config")):
                self._leave_out(f"{key} in the action {word}", name)
            for key in config:
                self._leave_out(f"{key} in the config of {word}", name)


def _unknown(fields: dict[str, Node], known: Collection[str]) -> list[str]:
    """The keys that have a value, and no meaning here."""
    return [key for key in fields if key not in known and _is_set(fields, key)]


def _is_set(fields: dict[str, Node], key: str) -> bool:
    return key in fields and bool(fields[key].value)


def _is_true(fields: dict[str, Node], key: str) -> bool:
    return _is_set(fields, key) and fields[key].truth()
