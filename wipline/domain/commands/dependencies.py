"""Adds and removes dependencies, and refuses a cycle."""

from collections import defaultdict, deque

from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.storage.lookups import walk
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.engine.transitions import mark_attended
from wipline.domain.model.tasks import Dependency, Task, dependencies
from wipline.domain.operations import admission, blocking
from wipline.domain.operations.blocking import link

NAMED_AT_EACH_END = 10


class AddDependency(Command[Task], frozen=True):
    """Makes a task wait until another is finished."""

    about = Task
    needs = Role.MEMBER
    task_id: str
    depends_on_id: str

    def run(self, tx: Transaction) -> Task:
        task, other = tx.get(Task, self.task_id), tx.get(Task, self.depends_on_id, "depends_on_id")
        present = task.depends_on_ids or ()
        if other.id in present:
            if tx.actor.is_a_person:
                # If an agent had added it, the agent can no longer remove it.
                link(tx, task.id, [other.id])
            return task
        if len(present) >= limits.LIST:
            message = f"The task depends on {limits.LIST} others already. Remove one."
            raise Refusal(Code.LIMIT_EXCEEDED, message, "depends_on_id")
        if cycle := _cycle(tx, task, other):
            raise invalid(
                f"That would close a cycle: {_describe(tx, cycle)}. Remove a link.", "depends_on_id"
            )
        link(tx, task.id, [other.id])
        admission.depend_on(tx, mark_attended(tx, task), [*present, other.id])
        return settle_and_get(tx, [task.id])[0]


class RemoveDependency(Command[Task], frozen=True):
    about = Task
    needs = Role.MEMBER
    task_id: str
    depends_on_id: str

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.task_id)
        tx.get(Task, self.depends_on_id, "depends_on_id")
        if self.depends_on_id in (present := task.depends_on_ids or ()):
            tx.delete_by_id(Dependency, blocking.link_id(tx, task.id, self.depends_on_id))
            kept = [each for each in present if each != self.depends_on_id]
            admission.depend_on(tx, mark_attended(tx, task), kept)
        return settle_and_get(tx, [task.id])[0]


def _cycle(tx: Transaction, task: Task, other: Task) -> list[str] | None:
    """The shortest chain from `task` through `other` and back, each depending on the next."""
    if task.id == other.id:
        return [task.id, task.id]
    if not (task.may_have_dependents and other.depends_on_ids):
        return None
    waiting = walk(tx.flush(), [task.id], dependencies.c.depends_on_id, dependencies.c.task_id)
    if other.id not in waiting:
        return None
    dependents = defaultdict(list)
    for each in tx.select_by(Dependency, "depends_on_id", *waiting):
        dependents[each.depends_on_id].append(each.task_id)
    leads_to, frontier = {task.id: other.id}, deque([task.id])
    while other.id not in leads_to:
        reached = frontier.popleft()
        for dependent_id in dependents[reached]:
            if dependent_id not in leads_to:
                leads_to[dependent_id] = reached
                frontier.append(dependent_id)
    chain = [task.id, other.id]
    while chain[-1] != task.id:
        chain.append(leads_to[chain[-1]])
    return chain


def _describe(tx: Transaction, chain: list[str]) -> str:
    left_out = len(chain) - 2 * NAMED_AT_EACH_END
    named = chain[:NAMED_AT_EACH_END] + chain[-NAMED_AT_EACH_END:] if left_out > 0 else chain
    tx.prefetch(Task, named)
    first, *names = [f"“{limits.cut(tx.get(Task, task_id).title, 60)}”" for task_id in named]
    if left_out > 0:
        names.insert(NAMED_AT_EACH_END - 1, f"a chain of {left_out:,} more")
    return f"{first} would depend on {', which depends on '.join(names)}"
