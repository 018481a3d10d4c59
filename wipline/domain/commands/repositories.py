"""Creates, changes and deletes repositories. They name paths and commands, so only the owner does."""

import re
from pathlib import PurePosixPath

from wipline.domain.core import limits
from wipline.domain.core.command import UNSET, Command, Unset
from wipline.domain.core.events import EventKind
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.watches import Connection, belongs_to
from wipline.domain.model.workplaces import (
    CHECK_SECONDS,
    LONGEST_CHECK_SECONDS,
    Repository,
    RepositoryChange,
)
from wipline.domain.operations import sources
from wipline.domain.operations.dependents import dependents_of, require_no_obstacle
from wipline.domain.operations.workplaces import _ByName, named

_HTTP = r"https?://[\w.\[\]:-]+/[^\s?#]+"
_REMOTE = re.compile(
    rf"{_HTTP}|ssh://([\w.-]+@)?\w[\w.:-]*/\S+|file:///\S+|\w[\w.-]*@\w[\w.-]*:\S+", re.ASCII
)


class CreateRepository(Command[Repository], frozen=True):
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

    def run(self, tx: Transaction) -> Repository:
        return _save(tx, Repository(id=tx.new_id(), **self.given(*self.__struct_fields__)))


class UpdateRepository(Command[Repository], frozen=True):
    about = Repository
    id: str
    name: str | Unset = UNSET
    path: str | Unset | None = UNSET
    url: str | Unset | None = UNSET
    connection_id: str | Unset | None = UNSET
    base_branch: str | Unset | None = UNSET
    local_base: bool | Unset = UNSET
    copy_files: tuple[str, ...] | Unset = UNSET
    branch_template: str | Unset | None = UNSET
    check_command: str | Unset | None = UNSET
    check_timeout_seconds: int | Unset = UNSET

    def run(self, tx: Transaction) -> Repository:
        before = tx.get(Repository, self.id)
        repository = _save(tx, replace(before, **self.given(*self.__struct_fields__)))
        if repository.name.casefold() != before.name.casefold():
            sources.link_by_id(tx, before)
        return repository


class DeleteRepository(Command[None], frozen=True):
    about = Repository
    id: str

    def run(self, tx: Transaction) -> None:
        tx.actor.require_owner("delete a repository")
        repository = tx.get(Repository, self.id)
        require_no_obstacle(repository.name, dependents_of(tx.flush(), repository))
        sources.unlink(tx, repository)
        tx.delete(repository)
        tx.cache.cached.pop(_ByName, None)
        tx.record(RepositoryChange(kind=EventKind.REPOSITORY_CHANGED, repository=repository, deleted=True))


def add_from_item(tx: Transaction, name: str, url: str, connection_id: str) -> None:
    """Adds the repository that a watched item names, if it is on the service that the owner connected."""
    is_usable = 0 < len(name.strip()) <= limits.NAME and re.fullmatch(_HTTP, url, re.ASCII)
    if is_usable and not named(tx, name) and belongs_to(url, tx.get(Connection, connection_id)):
        CreateRepository(tx.workspace_id, name, url=url, connection_id=connection_id).run(tx)


def _save(tx: Transaction, repository: Repository) -> Repository:
    tx.actor.require_owner("name a host path or a service address")
    repository = replace(
        repository,
        name=limits.check_name(repository.name),
        base_branch=_trimmed(repository.base_branch, limits.URL, "base_branch"),
        copy_files=tuple(limits.check_name(each, limits.URL, "copy_files") for each in repository.copy_files),
        branch_template=_trimmed(repository.branch_template, limits.NAME, "branch_template"),
        check_command=_trimmed(
            # A shell takes a carriage return for part of a word.
            repository.check_command and repository.check_command.replace("\r\n", "\n"),
            limits.COMMAND,
            "check_command",
        ),
    )
    limits.check_range(repository.check_timeout_seconds, 1, LONGEST_CHECK_SECONDS, "check_timeout_seconds")
    if (other := named(tx, repository.name)) and other.id != repository.id:
        raise invalid(f"Another repository is named {other.name}. Choose a different name.", "name")
    _check_location(tx, repository)
    _check_local_settings(repository)
    if repository.branch_template is not None:
        _check_branch_template(repository.branch_template)
    tx.put(repository)
    tx.cache.cached.pop(_ByName, None)
    tx.record(RepositoryChange(kind=EventKind.REPOSITORY_CHANGED, repository=repository))
    return repository


def _trimmed(text: str | None, limit: int, field: str) -> str | None:
    return None if text is None else limits.check_name(text, limit, field)


def _check_location(tx: Transaction, repository: Repository) -> None:
    for field in ("path", "url"):
        if (text := getattr(repository, field)) is not None:
            limits.check_name(text, limits.URL, field)
    if (repository.path is None) == (repository.url is None):
        raise invalid("Give either a path or a url.", "path")
    if repository.path is not None and not PurePosixPath(repository.path).is_absolute():
        raise invalid("Give the whole path, from /.", "path")
    if repository.url is not None and not _REMOTE.fullmatch(repository.url):
        raise invalid(
            "Give an https, ssh or file address, with no password in it. Use a connection for that.", "url"
        )
    if repository.connection_id is not None:
        connection = tx.get(Connection, repository.connection_id, "connection_id")
        if repository.url is None:
            message = "A repository with a path uses your own git credentials. Take its connection off."
            raise invalid(message, "connection_id")
        if not belongs_to(repository.url, connection):
            message = f"The secret of {connection.name} is for {connection.url}. Use one for the url's host."
            raise invalid(message, "connection_id")


def _check_local_settings(repository: Repository) -> None:
    if repository.url and repository.local_base:
        raise invalid("Only a repository with a path can start from a local branch.", "local_base")
    if repository.url and repository.copy_files:
        raise invalid("Only a repository with a path has files to copy. Empty the list.", "copy_files")
    limits.check_count(repository.copy_files, limits.LIST, "copy_files")
    if any(pattern.startswith(("/", "~")) for pattern in repository.copy_files):
        raise invalid("Name each file from the repository's path, such as .env.", "copy_files")


def _check_branch_template(template: str) -> None:
    if not re.search(r"(^|[/._-])\{\{id\}\}($|[/._-])", template):
        raise invalid(
            "Put {{id}} in it, set off by a slash or a hyphen, as in agent/{{title}}-{{id}}. "
            "A task finds its branch again by that.",
            "branch_template",
        )
    name = re.sub(r"\{\{(id|title)\}\}", "x", template)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", name, re.ASCII) or re.search(
        r"\.(\.|$|lock(/|$))|^refs/", name
    ):
        raise invalid(
            "That cannot name a branch. Use {{title}}, {{id}}, letters and digits, with / . _ or - between.",
            "branch_template",
        )
