"""Executors give an agent a place to work."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wipline.plugins.base import Extension, Settings


@dataclass(frozen=True, kw_only=True)
class Checkout:
    """The repository that a task works in."""

    repository_id: str
    path: Path | None = None
    """A repository on this host. Otherwise there is a `url`."""
    url: str | None = None
    secret: str | None = field(default=None, repr=False)
    """The password for `url`, and for no other address."""
    base_branch: str | None = None
    """None for the repository's default."""
    ref: str | None = None
    """Where the work begins if not at the base, such as a pull request's head."""
    revision: str = ""
    """Changes when `ref` should be fetched again."""


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    task_id: str
    title: str
    """Text from outside."""
    command: Sequence[str]
    """The agent profile's program and arguments."""
    environment: Mapping[str, str] = field(repr=False)
    """All that the agent will inherit. What runs inside its folder should get no more."""
    work_dir: Path
    """The folder that the server keeps for agents, outside its data folder."""
    checkout: Checkout | None = None


@dataclass(frozen=True, kw_only=True)
class Workplace:
    folder: Path
    command: Sequence[str]
    """What to run in the folder: the profile's command, or one that wraps it."""
    branch: str | None = None
    base_commit: str | None = None


class Executor(ABC, Extension[Settings]):
    @abstractmethod
    async def prepare(self, settings: Settings, request: LaunchRequest) -> Workplace:
        """Make the place, or find it again. Called before each start of an admitted task's agent."""

    async def diff(self, place: Workplace) -> str | None:
        """All that has changed since the base, committed or not, as a unified diff."""
        return None

    async def clean_up(self, place: Workplace, checkout: Checkout | None) -> None:
        """Remove the place of a task that was archived or deleted. Raise Failed to keep it, and say why."""
        return
