"""Listeners are told of a workspace's events, after their commit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

import httpx2

from wipline.plugins.base import Extension, Settings


@dataclass(frozen=True, kw_only=True)
class Event:
    id: str
    """The same each time that this event is given, so that a repeat can be noticed."""
    workspace_id: str
    data: dict[str, Any]
    """As the `events` subscription gives it, with `kind`, `cursor` and `occurredAt`."""


@dataclass(frozen=True, kw_only=True)
class ListenerContext:
    http: httpx2.AsyncClient
    secret: str | None = field(default=None, repr=False)
    """The value of the listener's `secretVariable`."""


class Listener(ABC, Extension[Settings]):
    needs_secret: ClassVar[bool] = False

    @abstractmethod
    async def hear(self, settings: Settings, event: Event, context: ListenerContext) -> None:
        """Called for one event at a time, in order. If it raises, the same event comes again."""
