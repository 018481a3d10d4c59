"""Archives, brings back and deletes tasks, alone or with their descendants."""

from collections.abc import Sequence

from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import walk
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine import archiving, unarchiving
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.model.tasks import Dependency, Task, tasks
from wipline.domain.operations import blocking, budgets, cards, erasing, sessions


class ArchiveTask(Command[list[Task]], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str
    cascade: bool = False

    def run(self, tx: Transaction) -> list[Task]:
        return _archive_all(tx, members_of(tx, [self.id], self.cascade))


class UnarchiveTask(Command[list[Task]], frozen=True):
    """Brings back a task and the descendants that were archived with it, each as by a fresh move."""

    about = Task
    needs = Role.MEMBER
    id: str

    def run(self, tx: Transaction) -> list[Task]:
        members = _archived_with(tx, [self.id])
        unarchiving.unarchive(tx, members)
        return settle_and_get(tx, [task.id for task in members])


class _ManyTasks(Command[list[Task]], frozen=True):
    """The base class of the commands on a list of tasks, which are in the workspace of the first."""

    about = Task
    needs = Role.MEMBER
    task_ids: Sequence[str]

    def subject(self) -> tuple[str, tuple[str, ...]]:
        return self.task_ids[0], ("task_ids", "0")

    def checked_ids(self, tx: Transaction) -> Sequence[str]:
        limits.check_count(self.task_ids, limits.BULK, "task_ids")
        tx.prefetch(Task, self.task_ids)
        return [tx.get(Task, each, "task_ids", str(index)).id for index, each in enumerate(self.task_ids)]


class ArchiveTasks(_ManyTasks, frozen=True):
    """Archives tasks together, so that none of them is promoted into a slot that another has left."""

    cascade: bool = False

    def run(self, tx: Transaction) -> list[Task]:
        return _archive_all(tx, members_of(tx, self.checked_ids(tx), self.cascade))


class UndoArchive(_ManyTasks, frozen=True):
    """Brings back tasks and the descendants that were archived with them, each to the place that it had."""

    def run(self, tx: Transaction) -> list[Task]:
        members = _archived_with(tx, self.checked_ids(tx))
        unarchiving.undo(tx, members)
        return settle_and_get(tx, [task.id for task in members])


class DeleteTask(Command[None], frozen=True):
    about = Task
    needs = Role.MEMBER
    id: str
    cascade: bool = False

    def run(self, tx: Transaction) -> None:
        delete_all(tx, members_of(tx, [self.id], self.cascade))


def delete_all(tx: Transaction, members: Sequence[Task]) -> None:
    """Deletes these tasks and all that is theirs. Children that are not among them become roots."""
    task_ids = [task.id for task in members]
    sessions.prefetch(tx, task_ids)
    for task in reversed(members):
        cards.remove(tx, archiving.stop(tx, task))
        for other_id in task.depends_on_ids or ():
            tx.delete_by_id(Dependency, blocking.link_id(tx, task.id, other_id))
    erasing.erase(tx, task_ids)
    budgets.delete_unused(tx, members)
    for child in tx.select_by(Task, "parent_id", *task_ids):
        cards.save(tx, replace(child, parent_id=None))


def members_of(tx: Transaction, root_ids: Sequence[str], cascade: bool) -> list[Task]:
    """Returns the tasks, and with `cascade` their descendants, oldest first."""
    task_ids = walk(tx.flush(), root_ids, tasks.c.parent_id, tasks.c.id) if cascade else sorted(set(root_ids))
    tx.prefetch(Task, task_ids)
    return [tx.get(Task, task_id) for task_id in task_ids]


def _archive_all(tx: Transaction, members: Sequence[Task]) -> list[Task]:
    task_ids = [task.id for task in members if not task.archived_at]
    sessions.prefetch(tx, task_ids)
    # One time for them all: it is how a restore knows what this archive took.
    now = tx.now()
    for task_id in task_ids:
        archiving.archive(tx, tx.get(Task, task_id), now)
    return settle_and_get(tx, task_ids)


def _archived_with(tx: Transaction, task_ids: Sequence[str]) -> list[Task]:
    """Returns those of the tasks that are archived, and the descendants that went with each."""
    wanted = set(task_ids)
    roots = [task for task in members_of(tx, task_ids, False) if task.archived_at]
    times: dict[str | None, set[Micros | None]] = {}
    members = members_of(tx, [task.id for task in roots], True) if roots else []
    # A parent is older than its children, so it comes first.
    for task in members:
        own = {task.archived_at} if task.id in wanted and task.archived_at else set()
        times[task.id] = times.get(task.parent_id, set()) | own
    return [task for task in members if task.archived_at in times[task.id]]
