"""Turns patches into the numbered and coloured lines that the Changes view draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from markupsafe import Markup

from wipline.domain.model.invisible import INVISIBLE
from wipline.domain.model.patches import Hunk, Line, LineKind, hunks_in
from wipline.web.colours import COLOURIST, Runs

LINES_AT_ONCE = 1_000
LINE_CHARACTERS = 5_000
"""The most that is drawn of one line."""

_SIDES = (LineKind.REMOVED, LineKind.ADDED)


@dataclass(slots=True)
class DrawnLine:
    kind: str
    old: int | None
    new: int | None
    code: Markup
    left_out: int
    """How many of its characters are not drawn."""
    lacks_newline: bool


@dataclass(frozen=True)
class DrawnPatch:
    hunks: list[tuple[str, list[DrawnLine]]]
    """Each hunk's heading and lines. The heading is empty if the hunk began in an earlier part."""
    next_skip: int | None
    """How many lines to skip for the next part, if there is one."""


def draw(patches: Sequence[tuple[str, str]], skip: int = 0) -> list[DrawnPatch]:
    """Draws up to `LINES_AT_ONCE` lines of each path's patch. It blocks, so call it in a thread."""
    parts = [_part(hunks_in(patch), skip) for _, patch in patches]
    texts = [[_side_of(hunk, side) for hunk in hunks for side in _SIDES] for hunks, _ in parts]
    names = [path.rpartition("/")[2] for path, _ in patches]
    colours = COLOURIST.runs_in(list(zip(names, texts, strict=True)))
    return [
        DrawnPatch(list(_drawn(hunks, sides, runs)), next_skip)
        for (hunks, next_skip), sides, runs in zip(parts, texts, colours, strict=True)
    ]


def visible(text: str) -> Markup:
    """Returns text as HTML, in which each invisible character is named by a mark."""
    return Markup(_html(text))


def _html(text: str) -> str:
    return INVISIBLE.sub(lambda found: f'<i data-code="{ord(found[0]):04X}"></i>', escape(text))


def _part(hunks: Sequence[Hunk], skip: int) -> tuple[list[Hunk], int | None]:
    part, start, end = [], 0, skip + LINES_AT_ONCE
    for hunk in hunks:
        if lines := hunk.lines[max(skip - start, 0) : max(end - start, 0)]:
            part.append(Hunk(hunk.heading if start >= skip else "", lines))
        start += len(hunk.lines)
    return part, end if start > end else None


def _side_of(hunk: Hunk, side: LineKind) -> str:
    """Returns a hunk's text before or after the change, which a lexer can follow as it cannot a diff."""
    if side is LineKind.REMOVED and not any(line.kind is side for line in hunk.lines):
        return ""
    return "".join(
        f"{_bare(line)[:LINE_CHARACTERS]}\n" for line in hunk.lines if line.kind in (side, LineKind.SAME)
    )


def _bare(line: Line) -> str:
    return line.text.removesuffix("\n")


def _drawn(
    hunks: Sequence[Hunk], sides: Sequence[str], runs: Sequence[Runs] | None
) -> Iterator[tuple[str, list[DrawnLine]]]:
    coloured = map(_coloured_lines, sides, runs or [()] * len(sides))
    for hunk in hunks:
        before, after, lines = next(coloured), next(coloured), []
        for line in hunk.lines:
            old = next(before, "") if line.kind is not LineKind.ADDED else ""
            code = next(after) if line.kind is not LineKind.REMOVED else old
            drawn = DrawnLine(
                kind=line.kind.name.lower(),
                old=None if line.kind is LineKind.ADDED else line.old,
                new=None if line.kind is LineKind.REMOVED else line.new,
                code=Markup(code),
                left_out=max(len(_bare(line)) - LINE_CHARACTERS, 0),
                lacks_newline=not line.text.endswith("\n"),
            )
            lines.append(drawn)
        yield hunk.heading, lines


def _coloured_lines(text: str, runs: Runs) -> Iterator[str]:
    """Returns each line as HTML. The runs give only lengths, so a lexer cannot change what is shown."""
    pieces, start = [], 0
    for name, length in (*runs, ("", len(text))):
        html, start = _html(text[start : start + length]), start + length
        opening = f'<span class="{name}">'
        pieces.append(opening + html.replace("\n", f"</span>\n{opening}") + "</span>" if name else html)
    return iter("".join(pieces).split("\n"))
