"""Translates the fields of the built-in plugins, and lists their texts for the catalogues."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from wipline.plugins.registry import FAMILIES, Plugins, Provided
from wipline.web.forms import Field, fields_of


def settings_fields(
    translate: Callable[[str], str], provided: Provided[Any], values: Mapping[str, object] | None = None
) -> list[Field]:
    """Returns the form fields of a plugin's settings. Only a built-in plugin's are translated."""
    fields = fields_of(provided.settings_schema, values)
    if not provided.is_built_in:
        return fields
    return [
        replace(
            field,
            label=translate(field.label),
            help=field.help and translate(field.help),
            choices=[(value, translate(text)) for value, text in field.choices],
        )
        for field in fields
    ]


def extract(*_arguments: object, **_options: object) -> Iterator[tuple[int, None, str, list[str]]]:
    """Yields every text that `settings_fields` translates. It is a Babel extractor, named in babel.cfg."""
    plugins, texts = Plugins(), list[str]()

    def note(text: str) -> str:
        texts.append(text)
        return text

    for family in FAMILIES:
        for provided in getattr(plugins, family).values():
            settings_fields(note, provided)
    for text in texts:
        yield 1, None, text, []
