"""Reads a workspace's event log."""

import sqlalchemy as sa

from wipline.domain.core.events import Event, events, heads
from wipline.domain.core.pages import one_page_of
from wipline.domain.model import stored_events

_AFTER = (
    sa.select(*stored_events.COLUMNS)
    .where(events.c.workspace_id == sa.bindparam("workspace"), events.c.number > sa.bindparam("after"))
    .order_by(events.c.number)
    .limit(sa.bindparam("limit"))
)
_ALL_ENDS = sa.select(heads.c.id, heads.c.last_event)
_ONE_END = _ALL_ENDS.where(heads.c.id == sa.bindparam("workspace"))


def events_after(connection: sa.Connection, workspace_id: str, after: int, limit: int) -> list[Event]:
    rows = connection.execute(_AFTER, {"workspace": workspace_id, "after": after, "limit": limit})
    return stored_events.events_in(workspace_id, rows)


def page_of_events(connection: sa.Connection, workspace_id: str, after: int, limit: int) -> list[Event]:
    """Returns what `events_after` does, or fewer if they are large."""
    with connection.execute(_AFTER, {"workspace": workspace_id, "after": after, "limit": limit}) as rows:
        return stored_events.events_in(workspace_id, one_page_of(rows, lambda row: len(row.change)))


def last_events(connection: sa.Connection, workspace_id: str | None) -> dict[str, int]:
    """The number of the last event of one workspace, or of each."""
    rows = connection.execute(_ONE_END if workspace_id else _ALL_ENDS, {"workspace": workspace_id})
    return dict(rows.all())
