"""Reads the totals that `/metrics` shows. Each comes from a kept count, a partial index or a small table."""

from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.core.ids import wall_clock
from wipline.domain.core.storage.database import Database
from wipline.domain.model.listeners import listeners
from wipline.domain.model.sessions import turns
from wipline.domain.model.tasks import Attention, tasks
from wipline.domain.model.watches import watches
from wipline.domain.model.workflows import steps
from wipline.domain.operations.hosts import is_online


class BoardMetrics(NamedTuple):
    """Totals over every workspace."""

    admitted: int
    queued: int
    turns_due: int
    hosts: int
    failing_watches: int
    failing_listeners: int
    needing_attention: dict[Attention, int]


def board_metrics(connection: sa.Connection, database: Database) -> BoardMetrics:
    count = sa.select(sa.func.count())
    totals = {
        "admitted": sa.select(sa.func.sum(steps.c.admitted_count)),
        "queued": sa.select(sa.func.sum(steps.c.queued_here_count + steps.c.parked_count)),
        "turns_due": count.where(turns.c.due_at <= wall_clock()),
        "hosts": count.where(is_online(database)),
        "failing_watches": count.where(watches.c.last_error.is_not(None), ~watches.c.paused),
        "failing_listeners": count.where(listeners.c.last_error.is_not(None), ~listeners.c.paused),
    }
    row = connection.execute(sa.select(*(total.scalar_subquery() for total in totals.values()))).one()
    sums = {name: int(each or 0) for name, each in zip(totals, row, strict=True)}
    by_kind = sa.select(tasks.c.attention, sa.func.count()).where(tasks.c.attention.is_not(None))
    counts = dict(connection.execute(by_kind.group_by(tasks.c.attention)).all())
    return BoardMetrics(**sums, needing_attention={kind: counts.get(kind, 0) for kind in Attention})
