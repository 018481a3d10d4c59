"""Listeners: plugins that are given a workspace's events, from a saved cursor."""

from typing import Any

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change, EventKind
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of


class Listener(Row, frozen=True, kw_only=True):
    workspace_id: str
    kind: str
    settings: dict[str, Any]
    delivered_up_to: int = msgspec.field(name="heard_up_to")
    """The number of the last event that it has been given, or did not want."""
    event_kinds: tuple[EventKind, ...] | None = None
    secret_variable: str | None = None
    paused: bool = False

    due_at: Micros = 0
    """When its back-off ends, after a failure."""
    failures: int = 0
    last_error: str | None = None

    def wants(self, kind: EventKind) -> bool:
        # Two failing listeners would otherwise keep each other supplied with events.
        return kind is not EventKind.LISTENER_CHANGED and (
            self.event_kinds is None or kind in self.event_kinds
        )


class ListenerChange(Change, frozen=True, kw_only=True):
    listener: Listener


listeners = table_of(Listener, "listeners", "listener", sa.Index("listeners_by_workspace", "workspace_id"))
