"""Refusals: the errors that a caller can act on."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum


class Code(StrEnum):
    INVALID = "INVALID"
    NOT_FOUND = "NOT_FOUND"
    FORBIDDEN = "FORBIDDEN"
    STALE = "STALE"
    LIMIT_EXCEEDED = "LIMIT_EXCEEDED"
    CAPACITY_CONFLICT = "CAPACITY_CONFLICT"
    STEP_NOT_EMPTY = "STEP_NOT_EMPTY"
    TASK_QUEUED = "TASK_QUEUED"
    QUEUE_FULL = "QUEUE_FULL"
    QUEUE_EMPTY = "QUEUE_EMPTY"
    QUEUE_CHANGED = "QUEUE_CHANGED"
    ENTRY_NOT_FOUND = "ENTRY_NOT_FOUND"
    SEND_NOW_CONFLICT = "SEND_NOW_CONFLICT"
    SESSION_NOT_PROMPTABLE = "SESSION_NOT_PROMPTABLE"
    CURSOR_EXPIRED = "CURSOR_EXPIRED"


class Refusal(Exception):
    """Says why a command cannot be done, and which field is at fault. The command changes nothing."""

    def __init__(self, code: Code, message: str, *field: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.field = field


def invalid(message: str, *field: str) -> Refusal:
    return Refusal(Code.INVALID, message, *field)


def not_found(noun: str, *field: str) -> Refusal:
    """Returns the refusal for a missing row. A row that the caller may not see gets the same words."""
    return Refusal(
        Code.NOT_FOUND,
        f"There is no such {noun}. It may have been deleted, or be in another workspace.",
        *field,
    )


@contextmanager
def within(*path: str | int) -> Iterator[None]:
    """Puts `path` before the field of a refusal raised inside."""
    try:
        yield
    except Refusal as refusal:
        refusal.field = (*map(str, path), *refusal.field)
        raise
