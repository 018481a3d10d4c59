"""Lays out a request for permission, as much of it as a page can draw."""

import json
from dataclasses import dataclass, replace

from wipline.domain.model.permission_requests import Part, is_in_input, parts_of

MOST_CHARACTERS = 200_000
MOST_LINES = 5_000


@dataclass(frozen=True)
class Request:
    title: str
    """The request's title, or nothing if a part repeats it."""
    parts: list[Part]
    is_cut: bool


def request_in(detail_json: str, title: str) -> Request:
    """Reads a tool call into the parts to draw."""
    call = json.loads(detail_json)
    parts, characters, lines, is_cut = [], MOST_CHARACTERS, MOST_LINES, False
    for part in parts_of(call, title):
        if is_cut := characters <= 0 or lines <= 0:
            break
        kept = part.text[:characters].split("\n")[:lines]
        parts.append(replace(part, text="\n".join(kept)))
        if is_cut := parts[-1] != part:
            break
        characters, lines = characters - len(part.text) - len(part.path or ""), lines - len(kept)
    return Request("" if is_in_input(title, call) else title, parts, is_cut)
