"""Makes unified diffs from the old and new text that an agent reports."""

import difflib
from collections.abc import Iterator, Sequence

CONTEXT = 3
MAX_COMPARED_LINES = 1_000
"""The longest change that is compared line by line.

Comparing takes quadratic time on the event loop, so a longer change is shown as one replacement.
"""

Change = tuple[str, int, int, int, int]


def unified_diff(path: str, old_text: str | None, new_text: str) -> str:
    old, new = _lines(old_text or ""), _lines(new_text)
    header = f"--- {'/dev/null' if old_text is None else path}\n+++ {path}\n"
    if old == new:
        return header
    start = max(_shared_length(old, new) - CONTEXT, 0)
    old, new = old[start:], new[start:]
    if (unchanged_end := _shared_length(old[CONTEXT:][::-1], new[CONTEXT:][::-1]) - CONTEXT) > 0:
        old, new = old[:-unchanged_end], new[:-unchanged_end]
    return header + "".join(line for hunk in _hunks(old, new) for line in _show(hunk, old, new, start))


def _lines(text: str) -> list[str]:
    *whole, rest = text.split("\n")
    return [*whole, f"{rest}\n\\ No newline at end of file"] if rest else whole


def _shared_length(old: list[str], new: list[str]) -> int:
    differences = (index for index, (was, now) in enumerate(zip(old, new, strict=False)) if was != now)
    return next(differences, min(len(old), len(new)))


def _hunks(old: list[str], new: list[str]) -> Sequence[Sequence[Change]]:
    if max(len(old), len(new)) > MAX_COMPARED_LINES:
        before = _shared_length(old, new)
        after = _shared_length(old[before:][::-1], new[before:][::-1])
        old_to, new_to = len(old) - after, len(new) - after
        replaced = ("replace", before, old_to, before, new_to)
        return [[("equal", 0, before, 0, before), replaced, ("equal", old_to, len(old), new_to, len(new))]]
    return list(difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT))


def _show(hunk: Sequence[Change], old: list[str], new: list[str], start: int) -> Iterator[str]:
    (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
    was, now = _span(start + old_from, old_to - old_from), _span(start + new_from, new_to - new_from)
    yield f"@@ -{was} +{now} @@\n"
    for action, old_from, old_to, new_from, new_to in hunk:
        yield _marked(" " if action == "equal" else "-", old[old_from:old_to])
        if action != "equal":
            yield _marked("+", new[new_from:new_to])


def _marked(mark: str, lines: list[str]) -> str:
    return mark + f"\n{mark}".join(lines) + "\n" if lines else ""


def _span(lines_before: int, length: int) -> str:
    return f"{lines_before + 1 if length else lines_before},{length}"
