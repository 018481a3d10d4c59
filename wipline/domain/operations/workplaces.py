"""Finds a task's repository, and says what its workplace is made from."""

from wipline.domain.core.events import EventKind
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.tasks import Task, TaskChange
from wipline.domain.model.watches import Connection, belongs_to
from wipline.domain.model.workplaces import Repository, Workplace, WorkplaceSpec


def spec_for_launch(tx: Transaction, task: Task) -> WorkplaceSpec:
    """Returns what the task's workplace should be made from, or the reason why it cannot be."""
    source = task.source
    if source is None:
        return WorkplaceSpec()
    if (repository := repository_of(tx, task)) is None:
        problem = (
            f"This workspace has no repository named {source.repository_name}. Add it or choose another"
            if source.repository_name
            else "The task's repository was deleted. Choose another"
        )
        return WorkplaceSpec(problem=f"{problem}, then start the task.")
    base_branch = source.base_branch or repository.base_branch
    return replace(_in(tx, repository), base_branch=base_branch, ref=source.ref, revision=source.revision)


def repository_of(tx: Transaction, task: Task) -> Repository | None:
    """Returns the repository that the task names, if the workspace has it."""
    if task.source and task.source.repository_name is not None:
        return named(tx, task.source.repository_name)
    return tx.find(Repository, str(task.source.repository_id)) if task.source else None


def spec_of(tx: Transaction, workplace: Workplace | None) -> WorkplaceSpec:
    """Returns what an existing workplace was made from."""
    repository = (
        tx.find(Repository, workplace.repository_id) if workplace and workplace.repository_id else None
    )
    spec = _in(tx, repository) if repository else WorkplaceSpec()
    return replace(spec, workplace=workplace, base_branch=workplace.base_branch if workplace else None)


def _in(tx: Transaction, repository: Repository) -> WorkplaceSpec:
    others = (tx.get(Repository, other) for other in _ids_by_name(tx).values() if other != repository.id)
    return WorkplaceSpec(
        repository=repository,
        secret_variable=_secret_variable_of(tx, repository),
        others=tuple((other, _secret_variable_of(tx, other)) for other in others if other.url),
    )


def _secret_variable_of(tx: Transaction, repository: Repository) -> str | None:
    connection = tx.get(Connection, repository.connection_id) if repository.connection_id else None
    # The connection may have been pointed elsewhere since the repository was given it.
    return connection.secret_variable if connection and belongs_to(repository.url or "", connection) else None


def announce(tx: Transaction, task_id: str) -> None:
    """Records an event for a task whose workplace has changed, which the task's own row does not show."""
    if task := tx.find(Task, task_id):
        tx.record(TaskChange(kind=EventKind.TASK_UPDATED, task=task, cause=tx.actor.cause))


class _ByName:
    ids: dict[str, str] | None = None


def named(tx: Transaction, name: str) -> Repository | None:
    """Returns the workspace's repository of this name, in any letter case."""
    return tx.find(Repository, _ids_by_name(tx).get(name.strip().casefold(), ""))


def _ids_by_name(tx: Transaction) -> dict[str, str]:
    index = tx.cached(_ByName)
    if index.ids is None:
        known = tx.select_by(Repository, "workspace_id", tx.workspace_id)
        index.ids = {repository.name.casefold(): repository.id for repository in known}
    return index.ids
