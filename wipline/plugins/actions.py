"""The plugin API for step actions, which a step runs on entry, on exit or around a turn."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import httpx2

from wipline.plugins.base import Extension, Settings
from wipline.plugins.executors import Checkout, Workplace
from wipline.plugins.pull_requests import PullRequest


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


class StepAction(ABC, Extension[Settings]):
    """Something that a step can do for a task, such as pushing its branch. Subclass it to add one."""

    @abstractmethod
    async def run(self, settings: Settings, context: ActionContext) -> PullRequest | None:
        """Does the action, and may return a pull request to record on the task.

        It runs after the commit, at least once. If it raises, it is tried 3 times in all.
        """
