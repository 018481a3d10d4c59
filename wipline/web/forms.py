"""Reads a JSON Schema into a form's fields. An agent's schema can be anything, so nothing is assumed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Control = Literal["text", "number", "switch", "choice", "choices", "lines", "json"]

_CONTROLS: dict[str, Control] = {
    "string": "text",
    "integer": "number",
    "number": "number",
    "boolean": "switch",
}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    help: str
    control: Control
    is_required: bool
    value: object
    choices: list[tuple[object, str]]


def fields_of(schema: object, values: Mapping[str, object] | None = None) -> list[Field]:
    """Returns a form field for each property of a schema, filled in from `values` or its default."""
    root = _object(schema)
    fields = []
    for name, declared in _object(root.get("properties")).items():
        field = _resolved(declared, root)
        items = _resolved(field.get("items"), root)
        control, choices = _control(field, items)
        fields.append(
            Field(
                name=name,
                label=_label(name, _object(declared).get("title")),
                help=str(field.get("description") or ""),
                control=control,
                is_required=name in _list(root.get("required")),
                value=(values or {}).get(name, field.get("default")),
                choices=choices,
            )
        )
    return fields


def _label(name: str, title: object) -> str:
    """Returns a field's title. One that pydantic made of its name loses its inner capitals."""
    words = name.replace("_", " ")
    return str(title) if title and title != words.title() else words.capitalize()


def _control(field: dict[str, Any], items: dict[str, Any]) -> tuple[Control, list[tuple[object, str]]]:
    if choices := _choices(field):
        return "choice", choices
    if choices := _choices(items):
        return "choices", choices
    return "lines" if items.get("type") == "string" else _CONTROLS.get(str(field.get("type")), "json"), []


def _choices(field: dict[str, Any]) -> list[tuple[object, str]]:
    titled = map(_object, _list(field.get("oneOf")) + _list(field.get("anyOf")))
    return [(each, str(each)) for each in _list(field.get("enum"))] or [
        (each["const"], str(each.get("title") or each["const"])) for each in titled if "const" in each
    ]


def _resolved(declared: object, root: dict[str, Any]) -> dict[str, Any]:
    """Returns a field's schema without the two wrappers that pydantic writes: "or null", and a reference."""
    field = _object(declared)
    others = [each for each in _list(field.get("anyOf")) if each != {"type": "null"}]
    field = _object(others[0]) | field if len(others) == 1 else field
    return _object(_object(root.get("$defs")).get(str(field.get("$ref")).removeprefix("#/$defs/"))) | field


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
