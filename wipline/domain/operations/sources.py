"""Changes which repository a task works in."""

from wipline.domain.core import limits
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.sessions import TurnState
from wipline.domain.model.tasks import Source, Task, tasks
from wipline.domain.model.workplaces import Repository, Workplace, workplaces
from wipline.domain.operations import cards, turns
from wipline.domain.operations.dependents import has_repository_id, has_repository_name
from wipline.domain.operations.workplaces import repository_of


def with_repository(tx: Transaction, task: Task, repository_id: str | None) -> Task:
    """Returns the task with another repository, or with none."""
    before, present = task.source or Source(), repository_of(tx, task)
    if repository_id is not None:
        tx.get(Repository, repository_id, "repository_id")
    if present.id == repository_id if present else not (task.source or repository_id):
        return task
    _require_not_begun(tx, task, "repository_id", has_lost_its_own=bool(task.source and not present))
    is_an_items = _is_an_items(task)
    if repository_id is None:
        if is_an_items:
            raise invalid("Its watched item is about a repository. Choose one.", "repository_id")
        return replace(task, source=None)
    # A pull request is the same in another clone. A base that a person named was for the old repository.
    kept = replace(before, repository_name=None, is_chosen=True) if is_an_items else Source()
    return replace(task, source=replace(kept, repository_id=repository_id))


def with_base_branch(tx: Transaction, task: Task, base_branch: str | None) -> Task:
    """Returns the task with another base, or with None its repository's."""
    base_branch = limits.check_name(base_branch, limits.TITLE, "base_branch") if base_branch else None
    if base_branch == (task.source.base_branch if task.source else None):
        return task
    if task.source is None:
        raise invalid("A base branch needs a repository. Name one.", "base_branch")
    _require_not_begun(tx, task, "base_branch", has_lost_its_own=False)
    return replace(task, source=replace(task.source, base_branch=base_branch))


def link_by_id(tx: Transaction, repository: Repository) -> None:
    """Gives a repository's id to the tasks that know it only by a name that it is losing."""
    own = in_workspace(tx.workspace_id, tasks.c.id)
    for task in tx.select(Task, tasks.select().where(own, has_repository_name(tx.flush(), repository))):
        by_id = replace(task.source or Source(), repository_id=repository.id, repository_name=None)
        cards.save(tx, replace(task, source=replace(by_id, is_chosen=_is_an_items(task))))


def unlink(tx: Transaction, repository: Repository) -> None:
    """Leaves archived tasks with the name of a repository that goes, so that adding it again mends them."""
    own = in_workspace(tx.workspace_id, tasks.c.id)
    for task in tx.select(Task, tasks.select().where(own, has_repository_id(repository))):
        by_name = replace(task.source or Source(), repository_id=None, repository_name=repository.name)
        cards.save(tx, replace(task, source=by_name))
    kept = workplaces.select().where(in_workspace(tx.workspace_id, workplaces.c.id))
    for workplace in tx.select(Workplace, kept.where(workplaces.c.repository_id == repository.id)):
        tx.put(replace(workplace, repository_id=None))


def _is_an_items(task: Task) -> bool:
    """Whether the task's code is that of a watched item."""
    source = task.source or Source()
    return bool(source.is_chosen or (source.repository_name and task.external_id))


def _require_not_begun(tx: Transaction, task: Task, field: str, *, has_lost_its_own: bool) -> None:
    if task.started and not has_lost_its_own:
        raise invalid("The task has started, so its code cannot be changed. Create another task.", field)
    if (turn := turns.current(tx, task.id)) and turn.state is not TurnState.DUE:
        raise invalid("The task's agent is starting. Try again if that fails.", field)
    if tx.find(Workplace, task.id):
        message = "The task has a folder already. Archive the task to have that removed, then change it."
        raise invalid(message, field)
