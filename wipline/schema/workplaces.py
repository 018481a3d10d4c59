"""Defines the GraphQL types for repositories, executor profiles and workplaces."""

from typing import Any

import strawberry
from strawberry import ID
from strawberry.scalars import JSON

from wipline.domain.core.actors import Role
from wipline.domain.model.workplaces import (
    Confinement,
    ExecutorProfile as ExecutorProfileRow,
    Workplace as WorkplaceRow,
)
from wipline.schema.context import Info
from wipline.schema.fields import field, resolved


@strawberry.type(description="A git repository that tasks work in, each in a folder of its own.")
class Repository:
    id: ID = field("Its id.")
    name: str = field("Its name, by which watched items find it.")
    path: str | None = field("Where it is on the server's host.")
    url: str | None = field("The remote that is cloned at first need.")
    connection_id: ID | None = field("The connection whose secret is the remote's password.")
    base_branch: str | None = field("Where tasks branch from. Null for the repository's default.")
    local_base: bool = field("Whether tasks start from the local branch, and nothing is fetched or pushed.")
    copy_files: list[str] = field("Patterns of the ignored files that each task is given, and never commits.")
    branch_template: str | None = field("How branches are named. Null for wipline/{{title}}-{{id}}.")
    check_command: str | None = field("The shell command that the actions check and merge run.")
    check_timeout_seconds: int = field("How long that may run.")


@strawberry.type(description="An executor with settings.")
class ExecutorProfile:
    id: ID = field("Its id.")
    name: str = field("Its name.")
    kind: str = field("The kind of executor.")

    @resolved(JSON | None, "The executor's settings. Null unless the caller is an admin.")
    def settings(root: ExecutorProfileRow, info: Info) -> dict[str, Any] | None:
        return root.settings if info.context.actor.role is Role.ADMIN else None


@strawberry.type(description="Where a task's agent works.")
class Workplace:
    folder: str = field("Its path on its host.")
    subfolder: str | None = field("Where in it the agent starts. Null for its top.")
    host_id: ID = field("The host that has it.")
    repository_id: ID | None = field("The repository that it was made from.")
    branch: str | None = field("The task's own branch.")
    base_commit: str | None = field("What the task's diff is measured from.")
    kept_because: str | None = field("Why it was not removed when its task was archived.")
    confinement: Confinement | None = field(
        "What confined the latest agent to start here. Null if not known."
    )

    @resolved(list[str], "What a person should know, such as that the base could not be fetched.")
    def notes(root: WorkplaceRow) -> tuple[str, ...]:
        return root.notes or ()

    @resolved(list[str], "The latest addresses that the sandbox has refused, each as host:port.")
    def refused_hosts(root: WorkplaceRow) -> tuple[str, ...]:
        return root.refused_hosts or ()
