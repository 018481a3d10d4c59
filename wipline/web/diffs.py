"""Splits the diff of a tool call in a transcript into files and lines."""

from dataclasses import dataclass, field

MOST_LINES = 5_000

_KINDS = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass
class File:
    name: str
    lines: list[tuple[str, str]] = field(default_factory=list)
    """Each line's kind, such as `added`, and its text."""

    def count(self, kind: str) -> int:
        return sum(each == kind for each, _ in self.lines)


@dataclass
class Diff:
    files: list[File]
    is_cut: bool


def kind_of(line: str) -> str:
    """Returns the kind of a line in a hunk, such as `added`."""
    return _KINDS.get(line[:1], "same")


def files_in(diff: str) -> Diff:
    """Parses the first `MOST_LINES` lines of a unified diff."""
    lines = diff.removesuffix("\n").split("\n", MOST_LINES)
    files = [File("")]
    in_hunks = False
    for line in lines[:MOST_LINES]:
        if line.startswith("diff --git "):
            files.append(File(line.rpartition(" b/")[2].removeprefix("diff --git ")))
            in_hunks = False
        elif in_hunks := in_hunks or line.startswith("@@"):
            files[-1].lines.append((kind_of(line), line))
        elif line.startswith(("--- ", "+++ ")):
            files[-1].name = files[-1].name or line[4:].removeprefix("/dev/null")
        elif not line.startswith("index "):
            files[-1].lines.append(("hunk", line))
    return Diff([file for file in files if file.lines], is_cut=len(lines) > MOST_LINES)
