"""Formats and prints the client commands' output.

It escapes control characters, because text comes from strangers and a terminal would obey them.
"""

import json
import re
import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

_CONTROLS = "\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff"
_DIRECTIONS = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[{_CONTROLS}{_DIRECTIONS}]")


def printable(line: str) -> str:
    """Replaces each character that a terminal would obey with its escape, so that nothing is hidden."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), line)


def lines_of(text: str, indent: str = "") -> list[str]:
    return [indent + line for line in re.split(r"\r?\n", text.rstrip("\r\n"))]


def in_words(constant: str | None) -> str:
    """Turns an enum's value, such as NEEDS_ANSWER, into lower-case words."""
    return (constant or "").lower().replace("_", " ")


def length_of_time(seconds: float) -> str:
    """Formats a duration in its largest fitting unit, such as `2.5 h`."""
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.{0 if seconds >= 10 * size else 1}f} {unit}"
    return f"{seconds:.0f} s"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Lays rows out in columns.

    A row is never wrapped or cut, so that an id can be copied and found by grep.
    """
    cells = [[_cell(value) for value in row] for row in ([headings, *rows] if headings else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(_padded, row, widths)).rstrip() for row in cells]


def _cell(value: object) -> str:
    return "" if value is None else printable(re.sub(r"[\t\r\n]+", " ", str(value)))


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - cell_len(cell))


def print_lines(lines: Iterable[str]) -> None:
    print("".join(f"{printable(line)}\n" for line in lines), end="", flush=True)


def print_json(data: object) -> None:
    # ASCII only, which escapes every control character and loses nothing.
    print(json.dumps(data, ensure_ascii=True), flush=True)


def print_yaml(text: str) -> None:
    """Prints a workflow file, always in UTF-8.

    Escaping is safe, because an export has unprintable text only in double quotes, where its escape means the
    same.
    """
    sys.stdout.buffer.write("\n".join(map(printable, text.split("\n"))).encode())
    sys.stdout.buffer.flush()


def print_to_stderr(*lines: str) -> None:
    """Prints lines on standard error, out of the way of a script that reads the result."""
    for line in lines:
        print(printable(line), file=sys.stderr, flush=True)
