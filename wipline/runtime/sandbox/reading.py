"""Reads a file in a folder that an agent can write, even while the agent is changing it."""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath

NO_LINK = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK


def read_below(folder: Path, name: PurePath, limit: int) -> bytes | None:
    """Returns the start of an ordinary file, or None if there is none, or a link is on the way to it."""
    with suppress(OSError), ExitStack() as stack:
        stack.callback(os.close, opened := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        for part in name.parts:
            stack.callback(os.close, opened := os.open(part, NO_LINK, dir_fd=opened))
        if stat.S_ISREG(os.fstat(opened).st_mode):
            return os.read(opened, limit)
    return None


def read_inside(folder: Path, path: Path, limit: int) -> bytes | None:
    """The same of a path that may have links in it, if they stay in the folder."""
    try:
        name = Path(os.path.realpath(path)).relative_to(os.path.realpath(folder))
    except (ValueError, OSError, RecursionError):
        return None
    return read_below(folder, name, limit)
