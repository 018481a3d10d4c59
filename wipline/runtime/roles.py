"""The kinds of background work that a process can take on."""

from enum import Flag, auto


class ProcessRoles(Flag):
    """What a process does in the background. Each also runs the jobs that need no task's folder."""

    AGENTS = auto()
    """It is a host: it runs turns, and the jobs that need a task's folder."""
    BOARD = auto()
    """It polls watches, and gives listeners their events."""
    ALL = AGENTS | BOARD
