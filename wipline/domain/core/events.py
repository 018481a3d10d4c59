"""What all events share, and the table that holds them. Each subject defines its own kinds."""

import re
from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.ids import Micros
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import Key, Row, metadata, table_of


class EventKind(StrEnum):
    TASK_CREATED = "TASK_CREATED"
    TASK_UPDATED = "TASK_UPDATED"
    TASK_MOVED = "TASK_MOVED"
    TASK_ARCHIVED = "TASK_ARCHIVED"
    TASK_DELETED = "TASK_DELETED"
    STEP_CHANGED = "STEP_CHANGED"
    WORKFLOW_CHANGED = "WORKFLOW_CHANGED"
    WORKSPACE_CHANGED = "WORKSPACE_CHANGED"
    SESSION_CHANGED = "SESSION_CHANGED"
    MESSAGE_QUEUE_CHANGED = "MESSAGE_QUEUE_CHANGED"
    REPOSITORY_CHANGED = "REPOSITORY_CHANGED"
    EXECUTOR_PROFILE_CHANGED = "EXECUTOR_PROFILE_CHANGED"
    PROFILE_CHANGED = "PROFILE_CHANGED"
    WATCH_CHANGED = "WATCH_CHANGED"
    CONNECTION_CHANGED = "CONNECTION_CHANGED"
    LISTENER_CHANGED = "LISTENER_CHANGED"


class Cause(StrEnum):
    USER = "USER"
    AGENT = "AGENT"
    WORKFLOW = "WORKFLOW"
    WATCHER = "WATCHER"
    WIP_PULL = "WIP_PULL"


class Change(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True, gc=False):
    """What an event carries. A subclass's name, fields and defaults are part of the stored format."""

    kind: EventKind
    deleted: bool = False

    def concerns(self, workflow_id: str) -> bool:
        return False


class Event(msgspec.Struct, frozen=True, gc=False):
    workspace_id: str
    number: int
    occurred_at: Micros
    change: Change

    @property
    def identity(self) -> tuple[str, int]:
        return self.workspace_id, self.number


class Head(Row, frozen=True, kw_only=True):
    """A workspace's lock. It outlives its workspace, so that a version is never used twice."""

    version: int
    last_event: int
    clock: Micros


heads = table_of(Head, "workspace_heads", "workspace")

events = sa.Table(
    "events",
    metadata,
    sa.Column("workspace_id", Key, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("occurred_at", sa.BigInteger, nullable=False),
    sa.Column("change", sa.Text, nullable=False),
)


class Topic(StrEnum):
    """What a commit gives the background to look at."""

    JOBS = "jobs"
    LEASES = "leases"
    LISTENERS = "listeners"
    TURNS = "turns"
    SESSIONS = "sessions"
    TOKENS = "tokens"
    WATCHES = "watches"


class Notice(msgspec.Struct, frozen=True):
    """Says that a workspace has changed. Only a hint: the database has the truth."""

    workspace_id: str | None
    """None when notices may have been missed, for any workspace."""
    topics: frozenset[Topic]
    events: tuple[Event, ...] = ()
    """Given only to the server that committed them."""
    transcript_of: str | None = None
    """A session whose transcript has grown. Nothing else has changed."""


EVERYTHING = Notice(None, frozenset(Topic))


def cursor_at(workspace_id: str, number: int) -> str:
    return f"{workspace_id}.{number}"


def number_in(cursor: str, workspace_id: str, last_event: int) -> int:
    match = re.fullmatch(rf"{workspace_id}\.([0-9]{{1,18}})", cursor)
    if not match or int(match[1]) > last_event:
        raise invalid("That cursor is not from this workspace's log. Query Workspace.cursor.", "after")
    return int(match[1])
