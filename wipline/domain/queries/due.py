"""Finds the turns, jobs, polls and deliveries that are due, and that no process holds."""

from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.core.events import heads
from wipline.domain.core.ids import Micros
from wipline.domain.core.storage.lookups import looked_up
from wipline.domain.core.workspaces import workspaces
from wipline.domain.model.jobs import HARMLESS_TIMERS, JobKind, jobs
from wipline.domain.model.leases import leases
from wipline.domain.model.listeners import listeners
from wipline.domain.model.sessions import turns
from wipline.domain.model.watches import watches
from wipline.domain.model.workflows import steps
from wipline.domain.model.workplaces import workplaces


def _is_free(row_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return looked_up(leases.c.id, leases.c.id == row_id).is_(None)


def _is_resumed(workspace_id: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return looked_up(workspaces.c.restore_stamp, workspaces.c.id == workspace_id).is_(None)


_DUE = (
    sa.select(turns.c.id)
    .where(turns.c.due_at <= sa.bindparam("now"), _is_free(turns.c.session_id))
    .where(sa.or_(turns.c.host_id.is_(None), turns.c.host_id == sa.bindparam("host")))
    .order_by(turns.c.priority_rank, turns.c.id)
    .limit(sa.bindparam("limit"))
)
_NEXT_DUE = sa.select(sa.func.min(turns.c.due_at)).where(turns.c.due_at > sa.bindparam("now"))


def due_turns(
    connection: sa.Connection, host_id: str, now: Micros, limit: int
) -> tuple[list[str], Micros | None]:
    """The turns that this host can take now, whose sessions nobody holds, and when the next is due."""
    due = list(connection.scalars(_DUE, {"host": host_id, "now": now, "limit": limit}))
    return due, connection.scalar(_NEXT_DUE, {"now": now})


def due_jobs(
    connection: sa.Connection, host_id: str | None, now: Micros, limit: int
) -> tuple[list[str], Micros | None]:
    """The jobs that this host can run now, and when the first of the others is due.

    A server that is no host has no task's folder, so it leaves out the actions that would be given one.
    """
    needs_a_workplace = (jobs.c.kind == JobKind.ACTION) & sa.exists().where(
        workplaces.c.id == jobs.c.subject_id
    )
    anywhere = jobs.c.host_id.is_(None)
    ours = anywhere | (jobs.c.host_id == host_id) if host_id else anywhere & ~needs_a_workplace
    may_run = jobs.c.kind.in_(HARMLESS_TIMERS) | _is_resumed(jobs.c.workspace_id)
    due = sa.select(jobs.c.id).where(ours, may_run, jobs.c.due_at <= now, _is_free(jobs.c.id))
    later = sa.select(sa.func.min(jobs.c.due_at)).where(jobs.c.due_at > now)
    return list(connection.scalars(due.order_by(jobs.c.due_at).limit(limit))), connection.scalar(later)


def due_polls(connection: sa.Connection, now: Micros) -> tuple[list[str], Micros | None]:
    """The watches that are due, and when the first of the others will be."""
    due = sa.select(watches.c.id).where(
        watches.c.next_poll_at <= now,
        ~watches.c.paused,
        _is_resumed(watches.c.workspace_id),
        _is_free(watches.c.id),
    )
    later = sa.select(sa.func.min(watches.c.next_poll_at)).where(watches.c.next_poll_at > now)
    return list(connection.scalars(due)), connection.scalar(later)


class ListenerStatus(NamedTuple):
    id: str
    workspace_id: str
    due_at: Micros
    is_behind: bool


_LISTENER_STATUSES = sa.select(
    listeners.c.id,
    listeners.c.workspace_id,
    listeners.c.due_at,
    listeners.c.delivered_up_to < looked_up(heads.c.last_event, heads.c.id == listeners.c.workspace_id),
).where(~listeners.c.paused, _is_resumed(listeners.c.workspace_id), _is_free(listeners.c.id))


def listener_statuses(connection: sa.Connection) -> list[ListenerStatus]:
    """Returns every listener that is neither paused nor leased."""
    return [ListenerStatus(*row) for row in connection.execute(_LISTENER_STATUSES)]


def workflows_with_waiters(connection: sa.Connection) -> list[str]:
    """Returns the workflows that have a step with room, and a task that may be waiting for it."""
    has_room = sa.or_(steps.c.wip_limit == 0, steps.c.admitted_count < steps.c.wip_limit)
    may_be_awaited = sa.or_(steps.c.queued_here_count > 0, steps.c.pull_from_step_id.is_not(None))
    return list(connection.scalars(sa.select(steps.c.workflow_id).where(has_room, may_be_awaited).distinct()))
