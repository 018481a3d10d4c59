"""Writes a workflow as a file that reads back the same."""

import re
from collections.abc import Mapping, Sequence
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from wipline.domain.model.step_settings import STEP_SETTINGS
from wipline.domain.model.workflow_files.reading import FORMAT
from wipline.domain.model.workflows import Action, Actions, Step, Workflow

Outline = dict[str, Any]

# Other tools still read these as YAML 1.1 does.
_NOT_TEXT_ELSEWHERE = re.compile(r"y|n|yes|no|on|off|[-+0-9:._]+|<<|=", re.IGNORECASE)


def outline_of(workflow: Workflow, steps: Sequence[Step], names: Mapping[str, str]) -> Outline:
    """Returns a workflow as the data of its file, without defaults.

    `names` has the workspace's repositories and agent profiles, by id.
    """
    names = {**names, **{step.id: step.name for step in steps}}
    outlines = [_step_outline(step, names) for step in steps]
    repository = names.get(workflow.repository_id or "")
    return _without_defaults({"name": workflow.name, "repository": repository, "steps": outlines})


def text_of(outline: Outline) -> str:
    yaml, text = YAML(), StringIO()
    yaml.width = 2**30
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(_styled({"wipline": FORMAT, "workflows": [outline]}), text)
    return text.getvalue()


def _step_outline(step: Step, names: Mapping[str, str]) -> Outline:
    outline: Outline = {"name": step.name}
    for setting in STEP_SETTINGS:
        value = getattr(step, setting.field)
        if value in (setting.default, ""):
            continue
        if setting.field.endswith("_id"):
            outline |= _without_defaults({setting.plan_key.removesuffix("_id"): names.get(value)})
        else:
            is_a_list = setting.type == Actions
            outline[setting.field] = [_action(each, names) for each in value] if is_a_list else value
    return outline


def _action(action: Action, names: Mapping[str, str]) -> object:
    if action.plugin:
        return _without_defaults({"plugin": action.plugin, "settings": action.settings})
    return {"move_to_step": names[action.step_id]} if action.step_id else action.kind.lower()


def _without_defaults(outline: Outline) -> Outline:
    return {key: value for key, value in outline.items() if value}


def _styled(value: object) -> object:
    if isinstance(value, dict):
        return {_styled(key): _styled(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_styled, value))
    if not isinstance(value, str):
        return value
    if value.isprintable() and not _NOT_TEXT_ELSEWHERE.fullmatch(value):
        return value
    lines = value.removesuffix("\n").split("\n")
    # An editor that trims white space must not change what a file says.
    is_tidy = (
        all(line.isprintable() and line == line.rstrip() for line in lines) and value[0].strip() and lines[-1]
    )
    return LiteralScalarString(value) if is_tidy and "\n" in value else DoubleQuotedScalarString(value)
