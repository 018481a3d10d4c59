"""Reads a workspace's event log."""

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Event, events, heads
from wipline.domain.core.workspaces import WorkspaceChange
from wipline.domain.model.listeners import ListenerChange
from wipline.domain.model.messages import QueueChange
from wipline.domain.model.profiles import ProfileChange
from wipline.domain.model.sessions import SessionChange
from wipline.domain.model.tasks import TaskChange
from wipline.domain.model.watches import ConnectionChange, WatchChange
from wipline.domain.model.workflows import StepChange, WorkflowChange
from wipline.domain.model.workplaces import ExecutorProfileChange, RepositoryChange

_changes = msgspec.json.Decoder(
    TaskChange
    | StepChange
    | WorkflowChange
    | WorkspaceChange
    | SessionChange
    | QueueChange
    | RepositoryChange
    | ExecutorProfileChange
    | ProfileChange
    | WatchChange
    | ConnectionChange
    | ListenerChange
)

_AFTER = (
    sa.select(events.c.number, events.c.occurred_at, events.c.change)
    .where(events.c.workspace_id == sa.bindparam("workspace"), events.c.number > sa.bindparam("after"))
    .order_by(events.c.number)
    .limit(sa.bindparam("limit"))
)
_ALL_ENDS = sa.select(heads.c.id, heads.c.last_event)
_ONE_END = _ALL_ENDS.where(heads.c.id == sa.bindparam("workspace"))


def events_after(connection: sa.Connection, workspace_id: str, after: int, limit: int) -> list[Event]:
    rows = connection.execute(_AFTER, {"workspace": workspace_id, "after": after, "limit": limit})
    return [Event(workspace_id, number, moment, _changes.decode(change)) for number, moment, change in rows]


def last_events(connection: sa.Connection, workspace_id: str | None) -> dict[str, int]:
    """The number of the last event of one workspace, or of each."""
    rows = connection.execute(_ONE_END if workspace_id else _ALL_ENDS, {"workspace": workspace_id})
    return dict(rows.all())
