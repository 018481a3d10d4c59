"""The plugin API for listeners, which are given a workspace's events after their commit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import httpx2

from wipline.plugins.base import Extension, Settings


@dataclass(frozen=True, kw_only=True)
class Event:
    """One event of a workspace's log, as a listener is given it."""

    id: str
    """An id that is the same each time that this event is given, so that a repeat can be noticed."""
    workspace_id: str
    data: dict[str, Any]
    """The event as the `events` subscription gives it, with `kind`, `cursor` and `occurredAt`."""


@dataclass(frozen=True, kw_only=True)
class ListenerContext:
    """What a listener is given beside the event: an HTTP client, its secret and the board's address."""

    http: httpx2.AsyncClient
    secret: str | None = field(default=None, repr=False)
    """The value of the listener's `secretVariable`."""
    board_url: str = ""
    """The address at which this machine reaches the server."""


class Listener(ABC, Extension[Settings]):
    """Passes a workspace's events on, such as to a webhook. Subclass it to add a kind of listener."""

    needs_secret: ClassVar[bool] = False
    """Whether a listener of this kind must name a `secretVariable`."""
    alerts_only: ClassVar[bool] = False
    """Whether it is given only the events that have an `alert`. Its cursor is then saved after each."""

    @abstractmethod
    async def hear(self, settings: Settings, event: Event, context: ListenerContext) -> None:
        """Handles one event.

        Events come one at a time, in order, and if it raises, the same one comes again.
        """
