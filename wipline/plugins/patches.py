"""Keeps a diff to a size that can be stored, without losing a file or a count."""

from collections.abc import Iterable

FILE_CHARACTERS = 4_000_000
WHOLE_CHARACTERS = 40_000_000
_CUT = "\\ Cut here:"


def shortened_diff(files: Iterable[Iterable[str]]) -> str:
    """Joins the lines of each file of a unified diff, and ends a file that is too long with a notice.

    The notice counts the lines that are left out. A file takes at most a quarter of the room that is left,
    so that large files cannot crowd out the small ones after them.
    """
    texts, room = [], WHOLE_CHARACTERS
    for lines in files:
        text, used = _shortened(lines, min(FILE_CHARACTERS, room // 4))
        texts.append(text)
        room -= used
    return "".join(texts)


def _shortened(lines: Iterable[str], room: int) -> tuple[str, int]:
    """Returns what is kept of one file, and how much of the room that takes. Its header is always kept."""
    kept, used, added, removed = [], 0, 0, 0
    is_in_hunks = is_cut = False
    for line in lines:
        is_in_hunks = is_in_hunks or line.startswith("@@ ")
        if not is_in_hunks or line.startswith(_CUT):
            kept.append(line)
        elif is_cut := is_cut or used + len(line) > room:
            added += line.startswith("+")
            removed += line.startswith("-")
        else:
            kept.append(line)
            used += len(line)
    if is_cut:
        kept.append(f"{_CUT} {added} added and {removed} removed lines are left out.\n")
    return "".join(kept), used
