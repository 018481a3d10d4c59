"""Where agents work: repositories, executor profiles, workplaces and hosts."""

from enum import StrEnum
from typing import Any

import msgspec
import sqlalchemy as sa

from wipline.domain.core.events import Change
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of

DEFAULT_EXECUTOR = "local"
CHECK_SECONDS = 30 * 60
LONGEST_CHECK_SECONDS = 4 * 60 * 60
REFUSED_HOSTS = 50
"""How many refused addresses a workplace keeps."""


class Repository(Row, frozen=True, kw_only=True):
    workspace_id: str
    name: str
    path: str | None = None
    url: str | None = None
    connection_id: str | None = None
    base_branch: str | None = None
    local_base: bool = False
    copy_files: tuple[str, ...] = ()
    branch_template: str | None = None
    check_command: str | None = None
    check_timeout_seconds: int = CHECK_SECONDS


class ExecutorProfile(Row, frozen=True, kw_only=True):
    """An executor plugin with its settings."""

    workspace_id: str
    name: str
    kind: str
    settings: dict[str, Any]


class Confinement(StrEnum):
    """What keeps an agent to its task, or why nothing does."""

    SANDBOX = "SANDBOX"
    WRAPPER = "WRAPPER"
    ATTENDED = "ATTENDED"
    OFF = "OFF"


class Workplace(Row, frozen=True, kw_only=True):
    """A task's folder on one host, under the task's id. It outlives the task until it is cleaned up."""

    workspace_id: str
    host_id: str
    executor: str
    folder: str
    command: tuple[str, ...]
    repository_id: str | None = None
    branch: str | None = None
    base_branch: str | None = None
    base_commit: str | None = None
    ref_commit: str | None = None
    """The commit of the task's ref that its latest agent was given."""
    kept_because: str | None = None
    subfolder: str | None = None
    """Where in the folder the agent starts, if not at its top."""
    notes: tuple[str, ...] | None = None
    """What the executor says that a person should know, as of the last start or turn."""
    confinement: Confinement | None = None
    """That of the latest agent to start here."""
    was_confined: bool = False
    """True once an agent has been in the sandbox here."""
    refused_hosts: tuple[str, ...] | None = None
    """The latest addresses that the sandbox has refused, each as host:port."""

    @property
    def pinned_host_id(self) -> str | None:
        """The only host that can work on the task, if it has a branch.

        An empty folder can be made anywhere.
        """
        return self.host_id if self.branch else None


class Host(Row, frozen=True, kw_only=True):
    """A machine that runs agents, known by its work folder."""

    name: str
    expires_at: Micros
    """When it counts as offline, by the database's clock. Its heartbeat keeps this in the future."""


class WorkplaceSpec(msgspec.Struct, frozen=True):
    """What a runner needs to find or make a task's workplace."""

    workplace: Workplace | None = None
    repository: Repository | None = None
    secret_variable: str | None = None
    base_branch: str | None = None
    ref: str | None = None
    revision: str = ""
    problem: str | None = None
    others: tuple[tuple[Repository, str | None], ...] = ()
    """The workspace's other remote repositories, each with its secret's variable. A submodule can be one."""


class RepositoryChange(Change, frozen=True, kw_only=True):
    repository: Repository


class ExecutorProfileChange(Change, frozen=True, kw_only=True):
    executor_profile: ExecutorProfile


repositories = table_of(
    Repository, "repositories", "repository", sa.Index("repositories_by_workspace", "workspace_id")
)
executor_profiles = table_of(
    ExecutorProfile,
    "executor_profiles",
    "executor profile",
    sa.Index("executors_by_workspace", "workspace_id"),
)
workplaces = table_of(Workplace, "workplaces", "workplace")
hosts = table_of(Host, "hosts", "host")
