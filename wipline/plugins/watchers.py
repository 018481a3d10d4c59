"""The plugin API for watchers, which report work from an outside source for the server to turn into tasks."""

from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar

import httpx2

from wipline.plugins.base import Extension, Settings
from wipline.plugins.http import Service
from wipline.plugins.pull_requests import Feedback, PullRequestEnded, StandingFeedback


@dataclass(frozen=True, kw_only=True)
class Repository:
    """The repository that an item is about."""

    name: str
    """The name by which the workspace's repository is found."""
    url: str | None = None
    """Its git address.

    A workspace that lacks the repository gains it, if this belongs to the watch's connection.
    """
    ref: str | None = None
    """The ref at which the work begins if not at the base, such as a pull request's head."""
    base_branch: str | None = None


@dataclass(frozen=True, kw_only=True)
class WorkItem:
    """A watcher's report of something that is open at the source. Reporting it again changes nothing."""

    external_id: str
    """The item's id. It must be unique in the workspace, so begin it with the source's name."""
    title: str
    description: str = ""
    url: str | None = None
    revision: str | None = None
    """The item's version. A new one brings a finished or archived task back, and None leaves it as it was."""
    author: str | None = None
    """Who wrote the item. It is matched against the watch's trusted authors."""
    trusted: bool = False
    """Whether an agent may start on it unread. An item that is not trusted waits for a person's approval."""
    repository: Repository | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    """Values for the watch's prompt template, by the names in the watcher's `facts`."""


@dataclass(frozen=True)
class Closed:
    """A watcher's report that the source says an item is closed. Being absent from a list is not enough."""

    external_id: str


@dataclass(frozen=True)
class Checkpoint:
    """A watcher's report of how far it has read.

    Its JSON value is saved once every earlier item is settled, and returns as `context.place`.
    """

    value: Any


@dataclass(frozen=True)
class PollAgain:
    """A watcher's request for the next poll to come no later than this many seconds after this one."""

    seconds: float


Report = WorkItem | Closed | Checkpoint | PollAgain | Feedback | StandingFeedback | PullRequestEnded


@dataclass(frozen=True, kw_only=True)
class PollContext:
    """What a watcher is given for one poll."""

    http: httpx2.AsyncClient
    """A client that goes to the watch's connection, signed in."""
    watch_id: str = ""
    place: Any = None
    """The value of the last checkpoint that was saved, or None if there is none yet."""
    unfinished: Sequence[str] = ()
    """The external ids of this watch's tasks that are not completed, archived or closed."""
    pull_requests: Sequence[str] = ()
    """The external ids of the open pull requests of the workflow's tasks, for a watcher that follows them."""
    note: Callable[[str], None] = lambda text: None
    """Shows a sentence or two on the watch until the next poll, such as what the source left out and why."""

    def unfinished_under(self, prefix: str) -> set[str]:
        """Returns what follows the prefix in each unfinished id that has it."""
        return {each.removeprefix(prefix) for each in self.unfinished if each.startswith(prefix)}


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """A POST to a watch's webhook. Nothing about it has been checked."""

    watch_id: str
    headers: Mapping[str, str]
    """The request's headers, with their names in lower case."""
    body: bytes
    secret: str = field(repr=False)
    """The value of the watch's `webhookSecretVariable`."""
    is_secret_shared: bool = False
    """Whether another watch of this kind has the same secret, and so would accept the same signature."""


class WrongSignature(Exception):
    """Raised by `Watcher.receive` to refuse a delivery that was not signed with the watch's secret."""


class Watcher(Extension[Settings]):
    """Reports items from an outside source. Subclass it, and implement `poll`, `receive`, or both."""

    default_service: ClassVar[Service | None] = None
    """The connection for a watch that names none."""
    needs_connection: ClassVar[bool] = False
    """Whether a watch must name a connection, as for a source that has no usual address."""
    facts: ClassVar[Sequence[str]] = ()
    """The names in its items' `facts`, which a prompt template may use."""
    follows_pull_requests: ClassVar[bool] = False
    """Whether it is given `PollContext.pull_requests`, to report their feedback and their ends."""
    named_by: ClassVar[Sequence[str]] = ()
    """The settings that say what is watched. A watch with no name is named after the first that is set."""

    async def poll(self, settings: Settings, context: PollContext) -> AsyncIterator[Report]:
        """Yields what the source has now."""
        nothing: tuple[Report, ...] = ()
        for report in nothing:
            yield report

    def receive(self, settings: Settings, delivery: Delivery) -> Iterable[WorkItem | Closed]:
        """Checks a webhook's signature, and returns any items.

        Unless it raises, the watch is polled soon after.
        """
        raise NotImplementedError

    def check_secret(self, secret: str) -> None:
        """Raises `Failed` if no webhook could be signed with this secret. It must return at once."""

    def next_run(self, settings: Settings) -> datetime | None:
        """Returns when it next makes a task, if it goes by the clock. It must return at once."""
        return None
