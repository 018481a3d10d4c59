"""The plugin API for a task's pull request: an action opens it, and a watcher reports what becomes of it."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class PullRequest:
    """A pull request that an action has opened. When the action returns it, it becomes `Task.pullRequest`."""

    external_id: str
    number: int
    url: str


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """Something for the agent to deal with, such as a failed check. It is queued as a message, once."""

    pull_request_id: str
    key: str
    """A key that tells it from the pull request's other feedback."""
    text: str
    author: str | None = None
    trusted: bool = False
    """Whether its author may instruct the agent.

    If not, it is dropped, unless the watch trusts that author.
    """
    topic: str = ""
    """The kind of feedback that it is, for `StandingFeedback`."""


@dataclass(frozen=True, kw_only=True)
class StandingFeedback:
    """A watcher's report of all the feedback of one topic that still holds. Other that waits is removed."""

    pull_request_id: str
    topic: str
    keys: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class PullRequestEnded:
    """A watcher's report that a task's pull request was merged or closed."""

    pull_request_id: str
    merged: bool
    """True for a merge, which moves the task to the watch's step."""
