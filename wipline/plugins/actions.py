"""The plugin API for step actions, which a step runs on entry, on exit or around a turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import httpx2

from wipline.plugins.base import Extension, Failed, Settings
from wipline.plugins.executors import Checkout, Workplace
from wipline.plugins.pull_requests import PullRequest
from wipline.plugins.sandboxes import Sandbox


class SendBack(Exception):
    """Raised by an action that finds fault with a task's work. The text is the agent's next message."""


@dataclass(frozen=True)
class Merged:
    """Returned by an action that has put a task's work in its base."""

    commit: str


@dataclass(frozen=True, kw_only=True)
class AgentEnvironment:
    """What an action needs to run a command as the task's agent would."""

    sandbox: Sandbox = field(default_factory=Sandbox)
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The harmless variables of the server's, and those that the agent's profile names."""
    executor_settings: Any = None
    """The settings of the task's executor, which may name a wrapper."""


class Runner:
    """The server's side of a running action. This base class shows nothing, and knows of no other task."""

    async def show_check(
        self, state: Literal["RUNNING", "PASSED", "FAILED"], version: str, output: str
    ) -> None:
        """Shows on the task how a check of this version of its files stands, with its output so far."""

    async def show_wait(self, text: str | None) -> None:
        """Shows what a person must do before the action can go on, or with None that it has gone on."""

    async def show_changes(self) -> None:
        """Makes the task's diff again, after the action has changed its folder."""

    async def tasks_ahead(self) -> Sequence[str]:
        """Returns the tasks that were admitted before this one and now run the same action, oldest first.

        They are in its repository, and on its host.
        """
        return ()

    async def agent_environment(self) -> AgentEnvironment:
        raise Failed("No agent has worked on the task.", is_final=True)


@dataclass(frozen=True, kw_only=True)
class ActionContext:
    """What an action is told about the task that it runs for."""

    run_id: str
    """An id that is the same for every try of one run, so that a service can be told not to repeat it."""
    task_id: str
    title: str
    http_for: Callable[[str], httpx2.AsyncClient]
    """Returns a client of the workspace's connection to an address's host.

    It raises `Failed` if there is none.
    """
    description: str = ""
    url: str | None = None
    item_id: str | None = None
    """The external id of the watched item that the task was made for."""
    result: str | None = None
    """The agent's last message."""
    place: Workplace | None = None
    """The task's workplace, or None if no agent has worked on the task."""
    checkout: Checkout | None = None
    version: str | None = None
    """The version of the files that the task's diff showed when this try began."""
    runner: Runner = field(default_factory=Runner)


class StepAction(ABC, Extension[Settings]):
    """Something that a step can do for a task, such as pushing its branch. Subclass it to add one."""

    is_long: ClassVar[bool] = False
    """True for an action that keeps its own time limits, and is stopped when its task leaves the step."""

    @abstractmethod
    async def run(self, settings: Settings, context: ActionContext) -> PullRequest | Merged | None:
        """Does the action, and may return a pull request or a merge to record on the task.

        It runs after the commit, at least once. If it raises anything but `SendBack`, it is tried 3 times.
        """
