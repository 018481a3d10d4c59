"""Watchers report work from an outside source. The host turns their reports into tasks."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import httpx2

from wipline.plugins.base import Extension, Settings
from wipline.plugins.http import Service
from wipline.plugins.pull_requests import Feedback, PullRequestEnded


@dataclass(frozen=True, kw_only=True)
class Repository:
    """The code that an item is about."""

    name: str
    """Finds the workspace's repository of that name."""
    url: str | None = None
    """Adds the repository to a workspace that lacks it, if the address belongs to the watch's connection."""
    ref: str | None = None
    """Where the work begins if not at the base, such as a pull request's head."""
    base_branch: str | None = None


@dataclass(frozen=True, kw_only=True)
class WorkItem:
    """Something open at the source. Reporting it again changes nothing."""

    external_id: str
    """Unique in the workspace, so begin it with the source's name."""
    title: str
    description: str = ""
    url: str | None = None
    revision: str | None = None
    """A new value brings a finished or archived task back. None leaves it as it was last reported."""
    author: str | None = None
    """Matched against the watch's trusted authors."""
    trusted: bool = False
    """An item that is not trusted waits for a person's approval."""
    repository: Repository | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    """For the watch's prompt template, by the names in the watcher's `facts`."""


@dataclass(frozen=True)
class Closed:
    """The source says that this item is closed. Being absent from a list is not enough."""

    external_id: str


@dataclass(frozen=True)
class Checkpoint:
    """A JSON value that is saved once every earlier item is settled, and returns as `context.place`."""

    value: Any


@dataclass(frozen=True)
class PollAgain:
    """Asks for the next poll no later than this many seconds after this one."""

    seconds: float


Report = WorkItem | Closed | Checkpoint | PollAgain | Feedback | PullRequestEnded


@dataclass(frozen=True, kw_only=True)
class PollContext:
    http: httpx2.AsyncClient
    """Goes to the watch's connection, signed in."""
    watch_id: str = ""
    place: Any = None
    """The last checkpoint that was saved."""
    unfinished: Sequence[str] = ()
    """The external ids of this watch's tasks that are not completed, archived or closed."""
    pull_requests: Sequence[str] = ()
    """For a watcher that follows them, the external ids of the open ones of the workflow's tasks."""

    def unfinished_under(self, prefix: str) -> set[str]:
        """What follows the prefix in each unfinished id that has it."""
        return {each.removeprefix(prefix) for each in self.unfinished if each.startswith(prefix)}


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """A POST to a watch's webhook. Nothing about it has been checked."""

    watch_id: str
    headers: Mapping[str, str]
    """Their names are in lower case."""
    body: bytes
    secret: str = field(repr=False)
    """The value of the watch's `webhookSecretVariable`."""
    is_secret_shared: bool = False
    """Whether another watch of this kind has the same secret, and so would accept the same signature."""


class WrongSignature(Exception):
    pass


class Watcher(Extension[Settings]):
    """It has `poll`, `receive`, or both."""

    default_service: ClassVar[Service | None] = None
    """The connection for a watch that names none."""
    needs_connection: ClassVar[bool] = False
    """Whether a watch must name one, for a source that has no usual address."""
    facts: ClassVar[Sequence[str]] = ()
    """The names in its items' `facts`, which a prompt template may use."""
    follows_pull_requests: ClassVar[bool] = False

    async def poll(self, settings: Settings, context: PollContext) -> AsyncIterator[Report]:
        """Yield what the source has now."""
        nothing: tuple[Report, ...] = ()
        for report in nothing:
            yield report

    def receive(self, settings: Settings, delivery: Delivery) -> Iterable[WorkItem | Closed]:
        """Check the signature, and return any items. Unless it raises, the watch is polled soon after."""
        raise NotImplementedError
