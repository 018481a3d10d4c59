"""The plugin API for executors, which give an agent its workplace."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wipline.plugins.base import Extension, Settings
from wipline.plugins.sandboxes import Sandbox


@dataclass(frozen=True, kw_only=True)
class Checkout:
    """The repository that a task works in."""

    repository_id: str
    path: Path | None = None
    """The folder of a repository on this host. If it is None, there is a `url`."""
    url: str | None = None
    secret: str | None = field(default=None, repr=False)
    """The password for `url`, and for no other address."""
    base_branch: str | None = None
    """The branch that the work is based on, or None for the repository's default."""
    ref: str | None = None
    """The ref at which the work begins if not at the base, such as a pull request's head."""
    revision: str = ""
    """A value that changes when `ref` should be fetched again."""
    local_base: bool = False
    """True if work starts from the local branch at `path`, and nothing is fetched or pushed."""
    copy_files: Sequence[str] = ()
    """The patterns of ignored files under `path` that the task is given, and must never commit."""
    branch_template: str | None = None
    """The name for the task's branch, with {{id}} and {{title}} to fill in, or None for the default."""
    check_command: str | None = None
    """The shell command that succeeds if the repository's files are in order."""
    check_timeout_seconds: float = 30 * 60
    others: Sequence["Checkout"] = ()
    """The workspace's other repositories that have a `url`. A submodule may be fetched from one."""


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    """What an executor is told about the agent that is about to start."""

    task_id: str
    title: str
    """The task's title. It can come from outside, so quote it before a shell or a path sees it."""
    command: Sequence[str]
    """The agent profile's program and arguments."""
    environment: Mapping[str, str] = field(repr=False)
    """All the variables that the agent will inherit. What runs inside its folder should get no more."""
    work_dir: Path
    """The folder that the server keeps for agents, outside its data folder."""
    checkout: Checkout | None = None
    sandbox: Sandbox = field(default_factory=Sandbox, compare=False)
    """Run every command in the task's folder through it, once anything but the executor has written there."""


@dataclass(frozen=True, kw_only=True)
class Workplace:
    """The folder in which a task's agent works, and the command that starts it there."""

    folder: Path
    command: Sequence[str]
    """What to run in the folder: the profile's command, or one that wraps it."""
    subfolder: str = ""
    """The path below the folder at which the agent starts, such as one package of a monorepo."""
    branch: str | None = None
    """The task's git branch. Having one ties the task's later turns and actions to this host."""
    base_commit: str | None = None
    """The commit from which the task's changes are counted."""
    ref_commit: str | None = None
    """The commit of the checkout's `ref` that the agent was given, such as a pull request's head."""
    read_paths: Sequence[Path] = ()
    """What a confined agent must read outside its folder, such as the objects that its repository borrows."""
    notes: Sequence[str] = ()
    """What a person should know about it, a sentence or two each, such as that its base is out of date."""
    sandbox: Sandbox = field(default_factory=Sandbox, compare=False)
    """Run every command in the folder through it. The server sets it, so an executor need not."""

    @property
    def way_in(self) -> list[Path]:
        """The folder, and each one below it down to the subfolder, as far as they are real folders."""
        folders = [self.folder]
        for name in Path(self.subfolder).parts:
            if (inner := folders[-1] / name).is_symlink() or not inner.is_dir():
                break
            folders.append(inner)
        return folders

    @property
    def start_folder(self) -> Path:
        return self.way_in[-1]


@dataclass(frozen=True, kw_only=True)
class Changes:
    """All that has changed in a task's folder since the base."""

    diff: str
    version: str
    """A name for the folder's files, which changes whenever they do."""
    generated: Sequence[str] = ()
    """The paths of changed files that a program wrote. A review shows them folded."""


class Executor(ABC, Extension[Settings]):
    """Makes, compares and removes tasks' workplaces. Subclass it to add a kind of workplace."""

    @abstractmethod
    async def prepare(self, settings: Settings, request: LaunchRequest) -> Workplace:
        """Makes the workplace, or finds it again.

        It is called before each start of an admitted task's agent.
        """

    async def abandon(self, place: Workplace) -> None:
        """Undoes a `prepare` whose workplace the server could not record, so that no clean-up will come.

        Another launch may be using the same folder by now.
        """
        return

    async def end_turn(self, place: Workplace, checkout: Checkout | None) -> Workplace:
        """Saves what a turn has left, such as its commits, and returns the workplace as it now is.

        It is called after each turn, before `diff`.
        """
        return place

    async def diff(self, place: Workplace) -> str | None:
        """Returns all that has changed since the base, committed or not, as a unified diff."""
        return None

    async def changes(self, place: Workplace) -> Changes | None:
        """Returns the diff with its version. Override it if you can name the folder's files exactly."""
        if (diff := await self.diff(place)) is None:
            return None
        return Changes(diff=diff, version=hashlib.sha256(diff.encode(errors="replace")).hexdigest())

    async def conflicts(self, place: Workplace, checkout: Checkout) -> Sequence[str]:
        """Returns the files of the last diff that conflict with the base as it is now."""
        return ()

    async def clean_up(self, place: Workplace, checkout: Checkout | None) -> None:
        """Removes the workplace of an archived or deleted task. Raise `Failed` to keep it, and say why."""
        return
