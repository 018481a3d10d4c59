"""Reads a workflow file into plans. It needs no database, and is too slow for a transaction."""

from collections.abc import Callable
from typing import NamedTuple

from wipline.domain.model.step_settings import STEP_SETTINGS, ActionPlan, StepPlan
from wipline.domain.model.workflow_files import kandev
from wipline.domain.model.workflow_files.nodes import Node, advice_for, tree_of
from wipline.domain.model.workflows import ActionKind, Actions

FORMAT = 1
MOST_WORKFLOWS = 100

FILE_SETTINGS = [each for each in STEP_SETTINGS if each.field != "agent_profile_id"]
"""The settings that a file gives as a plan does. It gives a profile by name, as `agent_profile`."""

_WORDS = [kind.lower() for kind in ActionKind if kind not in (ActionKind.MOVE_TO_STEP, ActionKind.PLUGIN)]


class FileStep(NamedTuple):
    plan: StepPlan
    agent_profile: Node | None
    former_name: str | None
    agent: Node | None
    """With `model`, what a Kandev file gives in place of a profile's name."""
    model: str | None


class FileWorkflow(NamedTuple):
    node: Node
    name: str
    repository: Node | None
    steps: list[FileStep]


class WorkflowFile(NamedTuple):
    workflows: list[FileWorkflow]
    unsupported: list[str]


def read_file(document: str) -> WorkflowFile:
    root, unsupported = tree_of(document), list[str]()
    if is_kandevs := "type" in root.fields() and "wipline" not in root.fields():
        listed, unsupported = kandev.translated(root)
    else:
        fields = root.fields(("wipline", "workflows"), ("wipline", "workflows"))
        if fields["wipline"].number() != FORMAT:
            raise fields["wipline"].refusal(f"This server reads only format {FORMAT}.")
        listed = fields["workflows"]
    if not 0 < len(listed.items()) <= MOST_WORKFLOWS:
        raise listed.refusal(f"Give from 1 to {MOST_WORKFLOWS} workflows.")
    return WorkflowFile([_workflow(each, is_kandevs) for each in listed.items()], unsupported)


def _workflow(node: Node, is_kandevs: bool) -> FileWorkflow:
    fields = node.fields(("name", "repository", "steps"), ("name", "steps"))
    steps = [_step(each, is_kandevs) for each in fields["steps"].items()]
    return FileWorkflow(node, fields["name"].text(), fields.get("repository"), steps)


def _step(node: Node, is_kandevs: bool) -> FileStep:
    others = ("agent", "model") if is_kandevs else ("agent_profile", "was")
    fields = node.fields(["name", *(each.plan_key for each in FILE_SETTINGS), *others], ("name",))
    settings = {
        each.plan_key: _READERS[each.type](fields[each.plan_key])
        for each in FILE_SETTINGS
        if each.plan_key in fields
    }
    plan = StepPlan(fields["name"].text(), **settings)
    was, model = (fields[key].text() if key in fields else None for key in ("was", "model"))
    return FileStep(plan, fields.get("agent_profile"), was, fields.get("agent"), model or None)


def _action(node: Node) -> ActionPlan:
    if isinstance(node.value, str):
        if (word := node.value.strip().lower()) not in _WORDS:
            advice = advice_for(word, [*_WORDS, "move_to_step: STEP", "plugin: NAME"])
            raise node.refusal(f"There is no such action. {advice}")
        return ActionPlan(ActionKind(word.upper()))
    if "move_to_step" in node.fields(("move_to_step", "plugin", "settings")):
        return ActionPlan(ActionKind.MOVE_TO_STEP, node.fields(("move_to_step",))["move_to_step"].text())
    fields = node.fields(needed=("plugin",))
    settings = fields["settings"].data() if "settings" in fields else {}
    return ActionPlan(ActionKind.PLUGIN, plugin=fields["plugin"].text(), settings=settings)


_READERS: dict[object, Callable[[Node], object]] = {
    bool: Node.truth,
    int: Node.number,
    str: Node.text,
    Actions: lambda node: tuple(map(_action, node.items())),
}
