"""Ids, stamps and times.

An id begins with its workspace's, so no look-up is needed to route a command or to check who may see a
row. The rest is a stamp, so ids sort in order of creation.
"""

import re
import secrets
import time

Micros = int
"""Microseconds since 1970, in UTC."""

Stamp = int
"""A number that says only what came first. Each that a workspace issues is larger than the last."""

SECOND = 1_000_000
DAY = 86_400 * SECOND

CLOCK_TOLERANCE = 60 * SECOND
"""How far clocks may differ. A time that is further ahead came from a clock that was wrong."""

AT_ONCE = 0
"""A due time that has passed by every server's clock."""

NO_WORKSPACE = "0" * 12
"""Stands for a workspace in the ids of rows that belong to the whole installation, such as sign-outs."""

_ID = re.compile(r"([0-9a-f]{12})(?:-[0-9a-f]{1,32})?")


def wall_clock() -> Micros:
    return time.time_ns() // 1000


def new_workspace_id() -> str:
    return secrets.token_hex(6)


def id_at(workspace_id: str, stamp: Stamp) -> str:
    return f"{workspace_id}-{stamp:014x}"


def stamp_of(row_id: str) -> Stamp:
    """Returns the stamp from which `id_at` made this id."""
    return int(row_id.rpartition("-")[2], 16)


def workspace_of(row_id: str) -> str | None:
    """Returns the id of the workspace that a row's id belongs to, or None if the text is not an id."""
    match = _ID.fullmatch(row_id)
    return match[1] if match else None
