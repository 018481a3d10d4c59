"""Watches, connections, and the record of each item that a watch has seen."""

from enum import StrEnum
from typing import Any
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of
from wipline.domain.model.sessions import LaunchRequest
from wipline.domain.model.tasks import Priority


class SignIn(StrEnum):
    BEARER = "BEARER"
    BASIC = "BASIC"
    HEADER = "HEADER"


class PollCounts(msgspec.Struct, frozen=True):
    seen: int = 0
    created: int = 0
    held_back: int = 0
    invalid: int = 0


class Connection(Row, frozen=True, kw_only=True):
    """A service's address, and the name of the variable that holds its secret."""

    workspace_id: str
    name: str
    url: str
    secret_variable: str | None = None
    sign_in: SignIn = SignIn.BEARER
    username: str | None = None
    header: str | None = None


class Watch(Row, frozen=True, kw_only=True):
    """A watcher with its settings, polled for one workflow."""

    workspace_id: str
    workflow_id: str
    kind: str
    settings: dict[str, Any]
    interval_seconds: int
    trusted_authors: tuple[str, ...]
    name: str = ""
    """Empty only in an event that was stored before watches had names."""
    step_id: str | None = None
    connection_id: str | None = None
    max_inflight: int = 0
    trust_all: bool = False
    launch: LaunchRequest | None = None
    priority: Priority = Priority.NONE
    prompt_template: str | None = None
    webhook_secret_variable: str | None = None
    paused: bool = False

    next_poll_at: Micros = 0
    is_polling: bool = False
    hastened_to: Micros | None = None
    """When to poll again for a webhook that came during a poll, which may have read too early."""
    checkpoint_json: str | None = msgspec.field(default=None, name="place_json")
    failures: int = 0
    last_polled_at: Micros | None = None
    last_error: str | None = None
    last_counts: PollCounts | None = None
    notes: tuple[str, ...] = ()
    """What a person should know about its last poll, such as what the source left out."""

    @property
    def webhook_path(self) -> str | None:
        return f"/webhooks/{self.id}" if self.webhook_secret_variable else None


class SeenItem(Row, frozen=True, kw_only=True):
    """The record that a watch has made a task for an item.

    It outlives its task and its watch, so that a task that someone deleted is not created again. It goes
    only with the whole workflow.
    """

    workspace_id: str
    watch_id: str
    external_id: str
    task_id: str
    revision: str
    closed: bool = False


class WatchChange(Change, frozen=True, kw_only=True):
    watch: Watch

    def concerns(self, workflow_id: str) -> bool:
        return workflow_id == self.watch.workflow_id


class ConnectionChange(Change, frozen=True, kw_only=True):
    connection: Connection


connections = table_of(
    Connection, "connections", "connection", sa.Index("connections_by_workspace", "workspace_id")
)
watches = table_of(
    Watch,
    "watches",
    "watch",
    sa.Index("watches_by_workspace", "workspace_id"),
    sa.Index("watches_due", "next_poll_at"),
)
seen_items = table_of(SeenItem, "seen_items", "item", sa.Index("seen_items_by_watch", "watch_id"))


def belongs_to(url: str, connection: Connection) -> bool:
    """Whether the connection's secret may go there. A service's API is often on `api.` and its git is not."""
    try:
        remote, service = urlsplit(url.lower()), urlsplit(connection.url.lower())
    except ValueError:
        return False
    return remote.scheme == service.scheme and service.netloc in (remote.netloc, f"api.{remote.netloc}")


LONGEST_BACK_OFF = 60 * 60


def back_off(interval_seconds: int, failures: int) -> int:
    """Returns the seconds until the next poll: the interval, doubled for each failure, up to an hour."""
    return max(interval_seconds, min(interval_seconds << min(failures, 20), LONGEST_BACK_OFF))
