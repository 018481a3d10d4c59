"""What all events share, and the table that holds them. Each subject defines its own kinds."""

import re
from enum import StrEnum

import msgspec
import sqlalchemy as sa

from wipline.domain.core.ids import Micros, Stamp
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import Key, Row, metadata, partial_index, table_of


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
    """Who or what made a change to a task."""

    USER = "USER"
    AGENT = "AGENT"
    WORKFLOW = "WORKFLOW"
    WATCHER = "WATCHER"
    WIP_PULL = "WIP_PULL"


class StoredActor(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """Who did something. It has the token's name, so that it still says who after the token is revoked."""

    cause: Cause = Cause.USER
    token_id: str | None = None
    token_name: str | None = None
    task_id: str | None = None

    @property
    def is_owner(self) -> bool:
        return self.cause is Cause.USER and self.token_id is None


class AlertKind(StrEnum):
    QUESTION = "QUESTION"
    APPROVAL = "APPROVAL"
    FAILURE = "FAILURE"
    BUDGET_SPENT = "BUDGET_SPENT"
    STALLED = "STALLED"


class Alert(msgspec.Struct, frozen=True, gc=False):
    """Says that work has just stopped for a person, and why."""

    kind: AlertKind
    text: str


class Change(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True, gc=False):
    """What an event carries. A subclass's name, fields and defaults are part of the stored format."""

    kind: EventKind
    deleted: bool = False
    actor: StoredActor | None = None
    """Whose command made it. The transaction sets it. None in an event of stored format 1."""
    alert: Alert | None = None
    erased: bool = False
    """True once its task has been deleted, and its texts with it."""

    def concerns(self, workflow_id: str) -> bool:
        """Whether a subscriber to this one workflow should be given the event."""
        return False


class Event(msgspec.Struct, frozen=True, gc=False):
    """A committed change, with its number in its workspace's log."""

    workspace_id: str
    number: int
    occurred_at: Micros
    change: Change
    task_id: str | None = None
    """The task that it is about, or whose session or queue it is about."""

    @property
    def identity(self) -> tuple[str, int, bool]:
        """A key under which subscribers can share one rendering of the event."""
        return self.workspace_id, self.number, self.change.erased


class Head(Row, frozen=True, kw_only=True):
    """A workspace's version, and the last of what it has issued. Writing this row locks the workspace.

    It outlives its workspace, so that a version is never used twice.
    """

    version: int = 0
    last_event: int = 0
    last_stamp: Stamp = 0
    latest_time: Micros = 0
    """The latest time that any server's clock has shown at a commit, until `CorrectTimers` sets it back."""


heads = table_of(Head, "workspace_heads", "workspace")

events = sa.Table(
    "events",
    metadata,
    sa.Column("workspace_id", Key, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("occurred_at", sa.BigInteger, nullable=False),
    sa.Column("change", sa.Text, nullable=False),
    sa.Column("task_id", Key),
    partial_index("events_by_task", "task_id", where="task_id IS NOT NULL"),
)


class Topic(StrEnum):
    """A kind of background work that a commit can wake."""

    JOBS = "jobs"
    LEASES = "leases"
    LISTENERS = "listeners"
    PURGES = "purges"
    TURNS = "turns"
    SESSIONS = "sessions"
    TOKENS = "tokens"
    WATCHES = "watches"


class Notice(msgspec.Struct, frozen=True):
    """Tells servers that a workspace has changed. It is only a hint: the database has the truth."""

    workspace_id: str | None
    """The workspace that changed. None when notices may have been missed, for any workspace."""
    topics: frozenset[Topic]
    events: tuple[Event, ...] = ()
    """The new events. Only the server that committed them is given them."""
    transcript_of: str | None = None
    """A session whose transcript has grown. Nothing else has changed."""


EVERYTHING = Notice(None, frozenset(Topic))


def cursor_at(workspace_id: str, number: int) -> str:
    """Returns the cursor that clients are given for an event's number."""
    return f"{workspace_id}.{number}"


def number_in(cursor: str, workspace_id: str, last_event: int) -> int:
    """Returns the event's number that a client's cursor stands for, or refuses the cursor."""
    match = re.fullmatch(rf"{workspace_id}\.([0-9]{{1,18}})", cursor)
    if not match or int(match[1]) > last_event:
        raise invalid("That cursor is not from this workspace's log. Query Workspace.cursor.", "after")
    return int(match[1])
