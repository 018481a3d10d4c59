"""Defines the GraphQL types for listeners."""

from typing import Any

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.core.actors import Role
from wipline.domain.core.events import EventKind, cursor_at
from wipline.domain.model.listeners import Listener as ListenerRow
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved
from wipline.schema.scalars import Cursor, DateTime


@strawberry.type(description="Gives the workspace's events to a plugin, such as the one that sends webhooks.")
class Listener:
    id: ID = field("Its id.")
    kind: str = field("The kind of listener.")
    event_kinds: list[EventKind] | None = field("The events that it is given. Null for all.")
    secret_variable: str | None = field("The server's environment variable that holds its secret.")
    paused: bool = field("Whether its events wait.")
    failures: int = field("Tries in a row that have failed.")
    last_error: str | None = field("Why the last try failed.")

    @resolved(JSON | None, "The plugin's settings. Null unless the caller is an admin.")
    def settings(root: ListenerRow, info: Info) -> dict[str, Any] | None:
        return root.settings if info.context.actor.role is Role.ADMIN else None

    @resolved(Cursor, "How far it has got in the log.")
    def cursor(root: ListenerRow) -> str:
        return cursor_at(root.workspace_id, root.delivered_up_to)

    @resolved(DateTime | None, "When a failed event is tried again.")
    def next_try_at(root: ListenerRow) -> int | None:
        return root.due_at if root.failures and root.due_at and not root.paused else None
