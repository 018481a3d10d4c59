"""Divides a review, written in Markdown, into its findings and the rest."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from textwrap import dedent

from markdown_it import MarkdownIt

_ITEM_MARKER = re.compile(r"\A *([-+*]|\d+[.)]) +")
_NAME = r"(`(?P<quoted>[^`\s:][^`:]{0,499}?)|(?<![\w./@+:-])(?P<bare>[\w./@+-]{1,500}))"
_LINES = r"(:|#L|[`*]*,? \(?lines? )(?P<first>[1-9]\d{0,6})([-\N{EN DASH}]L?(?P<last>\d{1,7}))?(?!\d)"
_FILE_AND_LINES = re.compile(_NAME + _LINES)
_FILE_ALONE = re.compile(rf"[#*\s]*{_NAME}[`*]*(:| [-\N{{EN DASH}}\N{{EM DASH}}] |$)")


@dataclass(frozen=True)
class Place:
    """A file, or some of its lines."""

    path: str
    first_line: int | None = None
    last_line: int | None = None


@dataclass(frozen=True)
class Finding:
    """A part of a review. One with no place is about the whole change."""

    text: str
    place: Place | None = None


@dataclass(frozen=True)
class _Block:
    kind: str
    text: str


def findings_in(review: str, paths: Collection[str]) -> list[Finding]:
    """Returns all of a review's text: first what is about no one place, and then each finding.

    A finding begins with a heading, a paragraph or a list's item whose first line names a place. `paths` are
    the changed files, whose names it may shorten.
    """
    general: list[str] = []
    findings: list[Finding] = []
    for heading, blocks in _sections_in(review):
        place = _place_in(heading, paths)
        rest: list[str] = []
        parts = [(place, rest)]
        current = rest
        for block in blocks:
            if block.kind in ("paragraph", "list_item") and (own := _place_in(block.text, paths)):
                text = _without_marker(block.text) if block.kind == "list_item" else block.text
                parts.append((own, [text]))
                # An item holds all that belongs to it, and a paragraph is explained by what follows.
                current = rest if block.kind == "list_item" else parts[-1][1]
            elif block.kind == "hr":
                current = rest
            else:
                current.append(block.text)
        for where, texts in parts if rest or len(parts) == 1 else parts[1:]:
            # The heading can be a finding's title, or say how serious it is.
            text = "\n\n".join(filter(None, [heading, *texts]))
            if where:
                findings.append(Finding(text, where))
            elif text:
                general.append(text)
    return [Finding("\n\n".join(general)), *findings] if general else findings


def _sections_in(review: str) -> Iterator[tuple[str, list[_Block]]]:
    """Yields each heading with the blocks under it. The first has an empty heading."""
    lines = re.split(r"\r\n?|\n", review)
    starts = {0: "text"} | {
        token.map[0]: token.type.removesuffix("_open")
        for token in MarkdownIt().parse(review)
        if token.map and token.level == (token.type == "list_item_open")
    }
    heading, blocks = "", list[_Block]()
    for (start, kind), end in zip(starts.items(), [*list(starts)[1:], len(lines)], strict=True):
        text = "\n".join(lines[start:end]).rstrip()
        if kind == "heading":
            yield heading, blocks
            heading, blocks = text, []
        elif text:
            blocks.append(_Block(kind, text))
    yield heading, blocks


def _without_marker(item: str) -> str:
    first, _, rest = _ITEM_MARKER.sub("", item).partition("\n")
    return f"{first}\n{dedent(rest)}".rstrip()


def _place_in(text: str, paths: Collection[str]) -> Place | None:
    line = _ITEM_MARKER.sub("", text).partition("\n")[0]
    for found in _FILE_AND_LINES.finditer(line):
        name, first = found["quoted"] or found["bare"], int(found["first"])
        place = Place(name, first, max(first, int(found["last"] or first)))
        if path := _meant_by(name, paths):
            return replace(place, path=path)
        # A file that was not changed is told from an address or a time by its form, and by coming first.
        if not line[: found.start()].strip("#* ") and re.search(r"[./][A-Za-z]", name):
            return place
    alone = _FILE_ALONE.match(line)
    path = alone and _meant_by(alone["quoted"] or alone["bare"], paths)
    return Place(path) if path else None


def _meant_by(name: str, paths: Collection[str]) -> str | None:
    """Returns the one changed file that a name fits: whole, by its end, or as part of an absolute path."""
    if (name := name.removeprefix("./")) in paths:
        return name
    if name.startswith("/"):
        return max((path for path in paths if name.endswith(f"/{path}")), key=len, default=None)
    fitting = [path for path in paths if path.endswith(f"/{name}")]
    return fitting[0] if len(fitting) == 1 else None
