"""Ids and times.

An id begins with its workspace's, so no look-up is needed to route a command or to check who may see a
row. The rest is a time that the workspace issued once, so ids sort in order of creation.
"""

import re
import secrets
import time

Micros = int
"""Microseconds since 1970, in UTC."""

SECOND = 1_000_000

AT_ONCE = 0
"""A due time that has passed by every server's clock."""

NO_WORKSPACE = "0" * 12
"""Stands for a workspace in the ids of rows that belong to the whole installation, such as sign-outs."""

_ID = re.compile(r"([0-9a-f]{12})(?:-[0-9a-f]{1,32})?")


def wall_clock() -> Micros:
    return time.time_ns() // 1000


def new_workspace_id() -> str:
    return secrets.token_hex(6)


def id_at(workspace_id: str, moment: Micros) -> str:
    return f"{workspace_id}-{moment:014x}"


def moment_of(row_id: str) -> Micros:
    """Returns the time at which `id_at` made this id."""
    return int(row_id.rpartition("-")[2], 16)


def workspace_of(row_id: str) -> str | None:
    """Returns the id of the workspace that a row's id belongs to, or None if the text is not an id."""
    match = _ID.fullmatch(row_id)
    return match[1] if match else None


DAY = 86_400 * SECOND
