"""`wipline repository` lists, adds, changes and removes the repositories that tasks work in."""

import os
import re
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import Json, given
from wipline.cli.client.interactive import confirm_delete
from wipline.cli.client.invocation import Group, Invocation
from wipline.cli.client.names import pick
from wipline.cli.client.output import table

app = Group("Say which git repositories tasks work in, and how their branches begin.")

_REPOSITORY = """id name path url connectionId baseBranch localBase
copyFiles branchTemplate checkCommand checkTimeoutSeconds"""
_LOCATION = "A URL, or a path on the host that runs the agents. It can be a subfolder of a repository."

Repository = Annotated[str, Argument(help="Its name or id.")]


@dataclass(frozen=True)
class RepositoryOptions:
    """The options that `create` and `update` share."""

    connection: Annotated[str | None, Option(help="The connection whose secret is the URL's password.")] = (
        None
    )
    base_branch: Annotated[str | None, Option(help="The branch or tag that tasks start from.")] = None
    local_base: Annotated[
        bool | None,
        Option(
            "--local-base/--remote-base",
            show_default=False,
            help="Start from the local branch, and never fetch or push.",
        ),
    ] = None
    copy_file: Annotated[
        list[str] | None,
        Option(
            metavar="PATTERN", help="An ignored file, such as .env, to copy into each task. Give it for each."
        ),
    ] = None
    branch_template: Annotated[str | None, Option(help="Such as agent/{{title}}-{{id}}.")] = None
    check: Annotated[str | None, Option(metavar="COMMAND", help="What the actions check and merge run.")] = (
        None
    )
    check_timeout: Annotated[int | None, Option(metavar="SECONDS", help="How long that may run.")] = None

    def input(self, cli: Invocation) -> Json:
        """Returns the mutation's input for the options that were given. An empty one clears its field."""
        fields = given(
            connectionId=self.connection and cli.names.id_in("connections", "connection", self.connection),
            baseBranch=self.base_branch,
            localBase=self.local_base,
            copyFiles=self.copy_file and list(filter(None, self.copy_file)),
            branchTemplate=self.branch_template,
            checkCommand=self.check,
            checkTimeoutSeconds=self.check_timeout,
        )
        return {name: None if value == "" else value for name, value in fields.items()}


@app.client_command("list")
def list_repositories(cli: Invocation) -> None:
    """List the repositories."""
    repositories = cli.names.listed("repositories", _REPOSITORY)
    rows = [
        (
            each["id"],
            each["name"],
            each["path"] or each["url"],
            f"{each['baseBranch'] or 'default'}{', local' if each['localBase'] else ''}",
            ", ".join(each["copyFiles"]),
            each["checkCommand"] or "",
        )
        for each in repositories
    ]
    cli.show(repositories, table(("ID", "NAME", "WHERE", "BASE", "COPIED FILES", "CHECK"), rows))


@app.client_command()
def create(
    cli: Invocation, name: str, location: Annotated[str, Argument(help=_LOCATION)], shared: RepositoryOptions
) -> None:
    """Add a repository."""
    field, location = field_for(location)
    input = shared.input(cli) | {"workspaceId": cli.names.workspace()["id"], "name": name, field: location}
    made = cli.api.create("repository", _REPOSITORY, **input)
    cli.show(made, [f"Added the repository {made['name']}."])


@app.client_command()
def update(
    cli: Invocation,
    repository: Repository,
    name: Annotated[str | None, Option(help="A new name.")] = None,
    location: Annotated[str | None, Option(help=_LOCATION)] = None,
    *,
    shared: RepositoryOptions,
) -> None:
    """Change what is given, and leave the rest."""
    moved = {"path": None, "url": None, **dict([field_for(location)])} if location else {}
    input = moved | shared.input(cli) | given(name=name)
    changed = cli.api.update("repository", _find(cli, repository)["id"], _REPOSITORY, **input)
    cli.show(changed, [f"Changed the repository {changed['name']}."])


@app.client_command()
def delete(cli: Invocation, repository: Repository, yes: options.Yes = False) -> None:
    """Forget a repository that nothing uses. No file is deleted."""
    found = _find(cli, repository)
    confirm_delete(cli.api, found["id"], f"Forget the repository {found['name']}?", yes)
    cli.api.mutate("repositoryDelete(id: ID!)", id=found["id"])
    cli.show({"id": found["id"]}, [f"Forgot {found['name']}."])


def field_for(location: str) -> tuple[str, str]:
    """Returns whether a location is a `url` or a `path`, with its value for that field."""
    # As git reads it: a colon before any slash makes it a remote.
    if re.match(r"[^/]+:", location):
        return "url", location
    # Unlike pathlib, this leaves a `~name` of no user as it is, for the server to refuse.
    return "path", os.path.realpath(os.path.expanduser(location))  # noqa: PTH111


def _find(cli: Invocation, repository: str) -> Json:
    return pick("repository", cli.names.listed("repositories", "id name"), repository)
