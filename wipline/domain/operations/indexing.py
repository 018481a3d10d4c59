"""Keeps the text index true. It has a workspace's tasks up to some id, and a search reads the rest."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.core import texts
from wipline.domain.core.events import Topic
from wipline.domain.core.storage import text_index
from wipline.domain.core.storage.lookups import among, in_workspace
from wipline.domain.core.storage.text_index import entries
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.search_terms import terms_of
from wipline.domain.model.tasks import Task, tasks

TASKS_AT_A_TIME = 200
CHARACTERS_AT_A_TIME = 5_000

_NEXT = (
    sa.select(tasks.c.id, tasks.c.title, tasks.c.short_description, tasks.c.long_description_id)
    .where(text_index.unindexed(sa.bindparam("workspace", type_=sa.Text), tasks.c.id))
    .order_by(tasks.c.id)
    .limit(TASKS_AT_A_TIME)
)


def add_next(tx: Transaction) -> bool:
    """Indexes a few of the oldest tasks that are not indexed, and tells whether there may be more."""
    terms, characters = {}, 0
    for task_id, title, short, long_id in tx.flush().execute(_NEXT, {"workspace": tx.workspace_id}).all():
        description = texts.read(tx, short, long_id)
        terms[task_id] = terms_of(tx.workspace_id, title, description)
        if (characters := characters + len(title) + len(description)) >= CHARACTERS_AT_A_TIME:
            break
    if terms:
        _run(tx, text_index.additions(tx.unflushed().dialect, terms))
    return len(terms) == TASKS_AT_A_TIME or characters >= CHARACTERS_AT_A_TIME


def update(tx: Transaction, task: Task) -> None:
    """Gives the index a task's new title and description, if it has the old ones."""
    if text_index.has_any(tx.unflushed(), [task.id]):
        description = texts.read(tx, task.short_description, task.long_description_id)
        terms, dialect = terms_of(tx.workspace_id, task.title, description), tx.unflushed().dialect
        _run(tx, text_index.removals(dialect, entries.c.id == task.id))
        _run(tx, text_index.additions(dialect, {task.id: terms}))


def erase(tx: Transaction, task_ids: Sequence[str]) -> None:
    """Takes deleted tasks out of the index."""
    if text_index.has_any(tx.unflushed(), task_ids):
        _erase(tx, among(entries.c.id, task_ids))


def erase_workspace(tx: Transaction) -> None:
    _erase(tx, in_workspace(tx.workspace_id, entries.c.id))


def _erase(tx: Transaction, which: sa.ColumnElement[bool]) -> None:
    _run(tx, text_index.removals(tx.unflushed().dialect, which))
    tx.wake(Topic.PURGES)


def _run(tx: Transaction, statements: Sequence[sa.Executable]) -> None:
    for statement in statements:
        tx.execute(statement)
