"""Parses a unified diff: into a patch for each file, and a patch into numbered lines."""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import StrEnum

import msgspec

from wipline.domain.core.rows import replace

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_CUT = re.compile(r"\\ Cut here: (\d{1,12}) added and (\d{1,12}) removed")
_HEADER = re.compile(
    r"(diff --git|---|\+\+\+|index|(?:old|new|new file|deleted file) mode|(?:rename|copy) (?:from|to)"
    r"|Binary files|GIT binary) (.*)"
)
_QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb'\\([0-3][0-7][0-7]|[abtnvfr"\\])')
_ESCAPED = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))
_SUBMODULE = "160000"
_GENERATED = re.compile(
    r"(?:[.-]lock(?:\.json|\.yaml|\.hcl|file|b)?|[.-]min\.(?:m?js|css)|\.(?:js|css)\.map|_pb2\.py|\.pb\.go"
    r"|(?:^|/)(?:go\.sum|npm-shrinkwrap\.json|pylock\.toml|Package\.resolved))$"
)
_MINIFIED_LINE = 1_000


class FileStatus(StrEnum):
    ADDED = "ADDED"
    DELETED = "DELETED"
    MODIFIED = "MODIFIED"
    RENAMED = "RENAMED"


class ChangedFile(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """What a diff does to one file, without the lines."""

    path: str
    status: FileStatus = FileStatus.MODIFIED
    added: int = 0
    removed: int = 0
    old_path: str | None = None
    old_mode: str | None = None
    new_mode: str | None = None
    """Git's mode, such as 100755. Both are None if it has not changed, and one if that side has no file."""
    is_binary: bool = False
    is_submodule: bool = False
    is_generated: bool = False
    is_cut: bool = False
    """True if the patch lacks the file's later lines. The counts include them."""
    characters: int = 0
    """The length of its patch."""


class LineKind(StrEnum):
    SAME = " "
    ADDED = "+"
    REMOVED = "-"


class Line(msgspec.Struct, gc=False):
    kind: LineKind
    text: str
    """With its newline, unless it ends a file that has none."""
    old: int
    new: int
    """Its number on each side. On a side that lacks it, this is the number of the line that follows."""


class Hunk(msgspec.Struct, gc=False):
    heading: str
    lines: list[Line]


_KINDS = {kind.value: kind for kind in LineKind}


def lines_of(text: str) -> list[str]:
    """Splits a text after each newline. `str.splitlines` would also split at characters that git does not."""
    *ended, last = text.split("\n")
    return [f"{line}\n" for line in ended] + ([last] if last else [])


def sections_in(diff: str) -> Iterator[list[str]]:
    """Yields the lines of each file of a diff, whether or not it has git's headers."""
    section: list[str] = []
    lines, old_left, new_left, is_gits = lines_of(diff), 0, 0, False
    for index, line in enumerate(lines):
        if (old_left > 0 or new_left > 0) and line[0] in " +-\n":
            old_left -= line[0] != "+"
            new_left -= line[0] != "-"
        elif hunk := _HUNK.match(line):
            old_left, new_left = int(hunk[2] or 1), int(hunk[4] or 1)
        elif _CUT.match(line):
            old_left = new_left = 0
        elif line.startswith("diff --git ") or (not is_gits and _names_a_file(lines[index : index + 2])):
            if section:
                yield section
            section, old_left, new_left, is_gits = [], 0, 0, line.startswith("diff")
        section.append(line)
    if section:
        yield section


def files_in(diff: str, generated: Collection[str] = ()) -> list[tuple[ChangedFile, str]]:
    """Returns each file of a diff with its patch. Text that names no file has the empty path."""
    found: dict[str, tuple[ChangedFile, list[str]]] = {}
    for section in sections_in(diff):
        file = _describe(section, generated)
        first, lines = found.get(file.path, (None, []))
        lines += section
        found[file.path] = _joined(first, file) if first else file, lines
    return [(file, "".join(lines)) for file, lines in found.values()]


def hunks_in(patch: str) -> list[Hunk]:
    hunks: list[Hunk] = []
    old = new = old_end = new_end = 0
    for text in lines_of(patch):
        if (old < old_end or new < new_end) and text[0] in " +-\n":
            kind = _KINDS.get(text[0], LineKind.SAME)
            hunks[-1].lines.append(Line(kind, text[1:] or "\n", old, new))
            old += kind is not LineKind.ADDED
            new += kind is not LineKind.REMOVED
        elif found := _HUNK.match(text):
            old_count, new_count = int(found[2] or 1), int(found[4] or 1)
            # An empty range is named by the line before it.
            old, new = int(found[1]) + (not old_count), int(found[3]) + (not new_count)
            old_end, new_end = old + old_count, new + new_count
            hunks.append(Hunk(text.rstrip("\r\n"), []))
        elif _CUT.match(text):
            old_end = new_end = 0
        elif text.startswith("\\") and hunks and hunks[-1].lines:
            hunks[-1].lines[-1].text = hunks[-1].lines[-1].text.removesuffix("\n")
    return hunks


def blobs_in(patch: str) -> tuple[str, str] | None:
    """Returns the start of git's ids for the file before and after, if the patch has them."""
    found = re.search(r"^index (\w{7})\w*\.\.(\w{7})", patch.partition("\n@@ ")[0], re.MULTILINE)
    return (found[1], found[2]) if found else None


def _names_a_file(pair: Sequence[str]) -> bool:
    return [line[:4] for line in pair] == ["--- ", "+++ "]


def _describe(section: Sequence[str], generated: Collection[str]) -> ChangedFile:
    start = next((i for i, line in enumerate(section) if _HUNK.match(line) or _CUT.match(line)), len(section))
    header = {found[1]: found[2] for line in section[:start] if (found := _HEADER.match(line))}
    body = section[start:]
    cuts = [found for line in body if line[0] == "\\" and (found := _CUT.match(line))]
    old_path, path = _paths_in(header)
    status = _status_in(header)
    old_mode, new_mode = header.get("old mode"), header.get("new mode")
    modes = (header.get("new file mode"), header.get("deleted file mode"), header.get("index", "")[-6:])
    characters = sum(map(len, section))
    return ChangedFile(
        path=path,
        status=status,
        added=sum(line[0] == "+" for line in body) + sum(int(cut[1]) for cut in cuts),
        removed=sum(line[0] == "-" for line in body) + sum(int(cut[2]) for cut in cuts),
        old_path=old_path if status is FileStatus.RENAMED else None,
        old_mode=old_mode or header.get("deleted file mode"),
        new_mode=new_mode or header.get("new file mode"),
        is_binary="Binary files" in header or "GIT binary" in header,
        is_submodule=_SUBMODULE in modes,
        is_generated=path in generated
        or bool(_GENERATED.search(path))
        or (path.endswith((".js", ".css")) and characters > _MINIFIED_LINE * len(section) // 2),
        is_cut=bool(cuts),
        characters=characters,
    )


def _status_in(header: dict[str, str]) -> FileStatus:
    if "new file mode" in header or "copy to" in header or header.get("---", "").startswith("/dev/null"):
        return FileStatus.ADDED
    if "deleted file mode" in header or header.get("+++", "").startswith("/dev/null"):
        return FileStatus.DELETED
    return FileStatus.RENAMED if "rename to" in header else FileStatus.MODIFIED


def _paths_in(header: dict[str, str]) -> tuple[str, str]:
    """Returns a file's path before and after."""
    old, new = (
        _unquoted(header.get(f"rename {end}") or header.get(f"copy {end}", "")) for end in ("from", "to")
    )
    # A name can hold " b/", so the line is split by length. What the two names share is a whole path, or
    # for a rename the submodule that it is in.
    both = _unquoted(header.get("diff --git", ""))
    shared = both[2 : 2 + (len(both) - len(f"a/{old} b/{new}")) // 2]
    if both == f"a/{shared}{old} b/{shared}{new}":
        return shared + old, shared + new
    before, after = (_unquoted(header.get(sign, "").partition("\t")[0]) for sign in ("---", "+++"))
    named = before.removeprefix("a/") if after == "/dev/null" else after.removeprefix("b/")
    return old, new or named or both


def _unquoted(names: str) -> str:
    """Undoes git's quoting. A byte that is not UTF-8, or is NUL, stays an escape."""

    def byte(found: re.Match[bytes]) -> bytes:
        value = int(found[1], 8) if len(found[1]) == 3 else _ESCAPED[found[1][0]]
        return bytes([value]) if value else found[0]

    return _QUOTED.sub(
        lambda name: _ESCAPE.sub(byte, name[1].encode()).decode(errors="backslashreplace"), names
    )


def _joined(first: ChangedFile, second: ChangedFile) -> ChangedFile:
    """Joins two entries for one path. Git shows a file that became a link as one deleted and one added."""
    return replace(
        second,
        status=FileStatus.MODIFIED,
        added=first.added + second.added,
        removed=first.removed + second.removed,
        old_mode=first.old_mode,
        is_binary=first.is_binary or second.is_binary,
        is_submodule=first.is_submodule or second.is_submodule,
        is_cut=first.is_cut or second.is_cut,
        characters=first.characters + second.characters,
    )
