"""Works out what a task changed between two of its diffs, from their patches alone.

Each patch is the task's own work on its base. So what came in from the base meanwhile is in neither.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from wipline.domain.core.rows import replace
from wipline.domain.model.patches import ChangedFile, FileStatus, Hunk, LineKind, blobs_in, hunks_in

CONTEXT = 3
MOST_COMPARED = 4_000_000
"""The most pairs of lines that `difflib` is given. Its time can grow faster than their number."""

Patched = tuple[ChangedFile, str]


class Since(NamedTuple):
    file: ChangedFile
    patch: str
    is_whole: bool = False
    """True if the earlier work could not be told apart, so this is all of the task's change to the file."""


class _Edit(NamedTuple):
    """Lines that take the place of the base's lines from number `at`."""

    at: int
    removed: list[str]
    added: list[str]


def since(earlier: Iterable[Patched], later: Iterable[Patched]) -> Iterator[Since]:
    """Yields the files that differ between two diffs. Those that are the same in both can be left out."""
    before = {file.old_path or file.path: (file, patch) for file, patch in earlier}
    paths = set()
    for file, patch in later:
        paths.add(file.path)
        reviewed = before.pop(file.old_path or file.path, None)
        if reviewed is None:
            yield Since(file, patch)
        elif found := _between(reviewed, (file, patch)):
            yield found
    yield from (_undone(*each) for path, each in before.items() if path not in paths)


def _between(reviewed: Patched, present: Patched) -> Since | None:
    (old, old_patch), (new, new_patch) = reviewed, present
    old_blobs, new_blobs = blobs_in(old_patch), blobs_in(new_patch)
    whole = Since(new, new_patch, is_whole=True)
    is_same_file = (old.path, old.new_mode, old.status) == (new.path, new.new_mode, new.status)
    if is_same_file and (
        old_patch == new_patch or (old_blobs and new_blobs and old_blobs[1] == new_blobs[1])
    ):
        return None
    if any(file.is_binary or file.is_cut or file.is_submodule for file in (old, new)) or not is_same_file:
        return whole
    old_hunks, new_hunks = hunks_in(old_patch), hunks_in(new_patch)
    old_base, base, edits = _base_of(old_hunks), _base_of(new_hunks), _edits_in(old_hunks)
    is_same_base = not (old_blobs and new_blobs) or old_blobs[0] == new_blobs[0]
    if is_same_base and all(base.get(number, text) == text for number, text in old_base.items()):
        base |= old_base
    elif (moved := _rebased(edits, old_base, base, _edits_in(new_hunks))) is None:
        return whole
    else:
        edits = moved
    lines = _compare(base, edits, _edits_in(new_hunks))
    if lines is None:
        return whole
    same_place = replace(new, status=FileStatus.MODIFIED, old_path=None, old_mode=None, new_mode=None)
    return _with_lines(same_place, new.path, lines) if lines else None


def _undone(file: ChangedFile, patch: str) -> Since:
    """Returns the reverse of a change that the task no longer makes."""
    lines = []
    for hunk in filter(lambda each: each.lines, hunks_in(patch)):
        before = [line.text for line in hunk.lines if line.kind is not LineKind.REMOVED]
        after = [line.text for line in hunk.lines if line.kind is not LineKind.ADDED]
        lines.append(_heading(hunk.lines[0].new, len(before), hunk.lines[0].old, len(after)))
        for is_same, run in groupby(hunk.lines, lambda line: line.kind is LineKind.SAME):
            for line in sorted(run, key=lambda line: line.kind is LineKind.REMOVED):
                lines.append(
                    _line(" " if is_same else "-" if line.kind is LineKind.ADDED else "+", line.text)
                )
    opposites = {FileStatus.ADDED: FileStatus.DELETED, FileStatus.DELETED: FileStatus.ADDED}
    reverse = replace(
        file,
        path=file.old_path or file.path,
        old_path=file.old_path and file.path,
        status=opposites.get(file.status, file.status),
        old_mode=file.new_mode,
        new_mode=file.old_mode,
    )
    undone = _with_lines(reverse, file.path, lines)
    return undone._replace(file=replace(undone.file, added=file.removed, removed=file.added))


def _with_lines(file: ChangedFile, old_path: str, lines: Sequence[str]) -> Since:
    patch = "".join([f"--- {_quoted(f'a/{old_path}')}\n+++ {_quoted(f'b/{file.path}')}\n", *lines])
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    return Since(replace(file, added=added, removed=removed, characters=len(patch)), patch)


def _quoted(name: str) -> str:
    escaped = name.translate({9: "\\t", 10: "\\n", 34: '\\"', 92: "\\\\"})
    return name if escaped == name else f'"{escaped}"'


def _base_of(hunks: Iterable[Hunk]) -> dict[int, str]:
    """Returns the lines of the base that a patch shows, by their numbers."""
    return {line.old: line.text for hunk in hunks for line in hunk.lines if line.kind is not LineKind.ADDED}


def _edits_in(hunks: Iterable[Hunk]) -> list[_Edit]:
    edits = []
    for hunk in hunks:
        for is_same, run in groupby(hunk.lines, lambda line: line.kind is LineKind.SAME):
            if not is_same:
                lines = list(run)
                removed = [line.text for line in lines if line.kind is LineKind.REMOVED]
                added = [line.text for line in lines if line.kind is LineKind.ADDED]
                edits.append(_Edit(lines[0].old, removed, added))
    return edits


def _rebased(
    edits: Sequence[_Edit], old_base: Mapping[int, str], base: Mapping[int, str], present: Sequence[_Edit]
) -> list[_Edit] | None:
    """Finds each edit's place in a newer base, by its lines and their neighbours. None if one is lost."""
    if len(edits) * len(base) > MOST_COMPARED // 4:
        return None
    places = sorted({*base, *(edit.at for edit in present)})
    moved: list[_Edit] = []
    free_from = shift = 0
    for edit in edits:
        size = len(edit.removed)
        around = [*range(-CONTEXT, 0), *range(size, size + CONTEXT)]
        neighbours = {offset: old_base[edit.at + offset] for offset in around if edit.at + offset in old_base}
        fits = [
            (
                sum(base.get(at + offset) == text for offset, text in neighbours.items()),
                -abs(at - edit.at - shift),
                at,
            )
            for at in places
            if at >= free_from and all(base.get(at + i) == text for i, text in enumerate(edit.removed))
        ]
        if not fits or 2 * (best := max(fits))[0] < max(len(neighbours), 1):
            return None
        moved.append(edit._replace(at=best[2]))
        free_from, shift = best[2] + max(size, 1), best[2] - edit.at
    return moved


def _compare(
    base: Mapping[int, str], old_edits: Sequence[_Edit], new_edits: Sequence[_Edit]
) -> list[str] | None:
    """Returns the hunks between two sets of edits of one base, or None if they are too large to compare."""
    edits = [{edit.at: edit for edit in each} for each in (old_edits, new_edits)]
    lines: list[str] = []
    old_shift = new_shift = 0
    budget = MOST_COMPARED
    for numbers in _stretches(base, sorted({*base, *edits[0], *edits[1]})):
        old, new = (_applied(base, numbers, each) for each in edits)
        head = max(_common(old, new) - CONTEXT, 0)
        tail = max(_common(old[head:][::-1], new[head:][::-1]) - CONTEXT, 0)
        before, after = old[head : len(old) - tail], new[head : len(new) - tail]
        if (budget := budget - len(before) * len(after)) < 0:
            return None
        lines += _hunks(before, after, numbers[0] + old_shift + head, numbers[0] + new_shift + head)
        known = sum(number in base for number in numbers)
        old_shift, new_shift = old_shift + len(old) - known, new_shift + len(new) - known
    return lines


def _stretches(base: Mapping[int, str], numbers: Iterable[int]) -> list[list[int]]:
    """Groups line numbers so that no unknown line of the base lies within a group."""
    groups: list[list[int]] = []
    for number in numbers:
        if number - 1 not in base:
            groups.append([])
        groups[-1].append(number)
    return groups


def _applied(base: Mapping[int, str], numbers: Sequence[int], edits: Mapping[int, _Edit]) -> list[str]:
    lines, kept_from = [], 0
    for number in numbers:
        if edit := edits.get(number):
            lines += edit.added
            kept_from = number + len(edit.removed)
        if number >= kept_from and number in base:
            lines.append(base[number])
    return lines


def _common(one: Sequence[str], other: Sequence[str]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _hunks(old: Sequence[str], new: Sequence[str], old_start: int, new_start: int) -> Iterator[str]:
    if old == new:
        return
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = group[0], group[-1]
        yield _heading(old_start + old_from, old_to - old_from, new_start + new_from, new_to - new_from)
        for tag, i, i_end, j, j_end in group:
            yield from (_line(" " if tag == "equal" else "-", text) for text in old[i:i_end])
            yield from (_line("+", text) for text in new[j:j_end] if tag != "equal")


def _heading(old: int, old_count: int, new: int, new_count: int) -> str:
    return f"@@ -{old - (not old_count)},{old_count} +{new - (not new_count)},{new_count} @@\n"


def _line(sign: str, text: str) -> str:
    return sign + text if text.endswith("\n") else f"{sign}{text}\n\\ No newline at end of file\n"
