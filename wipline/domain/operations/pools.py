"""Caches the front of each pool of waiters, so that a hand-off needs no read."""

from bisect import bisect_left, insort

import sqlalchemy as sa

from wipline.domain.core.transaction import Transaction
from wipline.domain.model.tasks import Task, tasks

FIRST_FRONT = 4
"""How many waiters are read at first. Few, as servers that take turns read them for each batch."""
FRONT = 256

_FRONT = (
    tasks.select()
    .where(tasks.c.pool_key == sa.bindparam("pool"), tasks.c.order_key > sa.bindparam("after"))
    .order_by(tasks.c.order_key)
    .limit(sa.bindparam("limit"))
)


class _Front:
    def __init__(self, first: list[Task], asked_for: int) -> None:
        self.asked_for = asked_for
        self.entries = [(task.order_key, task.id) for task in first]
        self.last_key = first[-1].order_key if len(first) == asked_for else None
        """The key past which there may be waiters that are not among the entries."""

    def add(self, task: Task) -> None:
        if self.last_key is None or task.order_key <= self.last_key:
            insort(self.entries, (task.order_key, task.id))
        if len(self.entries) > 2 * FRONT:
            self.entries.pop()
            self.last_key = self.entries[-1][0]

    def discard(self, task: Task) -> None:
        entry = (task.order_key, task.id)
        index = bisect_left(self.entries, entry)
        if self.entries[index : index + 1] == [entry]:
            del self.entries[index]


class Pools:
    """The first waiters of each pool, in order. `cards` keeps them up to date."""

    def __init__(self) -> None:
        self._fronts: dict[str | None, _Front] = {}

    def first(self, tx: Transaction, pool: str) -> Task | None:
        """Returns the task that a promotion would take from this pool."""
        front = self._fronts.get(pool)
        if front is None or (front.last_key and not front.entries):
            # Not from the start again: PostgreSQL would pass over the index entries of all who have left.
            after, limit = (front.last_key, min(4 * front.asked_for, FRONT)) if front else ("", FIRST_FRONT)
            first = tx.select(Task, _FRONT, pool=pool, after=after, limit=limit)
            front = self._fronts[pool] = _Front(first, limit)
        return tx.get(Task, front.entries[0][1]) if front.entries else None

    def update(self, before: Task | None, after: Task | None) -> None:
        if before and (front := self._fronts.get(before.pool_key)):
            front.discard(before)
        if after and (front := self._fronts.get(after.pool_key)):
            front.add(after)
