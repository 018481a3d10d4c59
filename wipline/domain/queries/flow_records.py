"""Reads what a workflow's figures for a period are worked out from."""

from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple, cast

import msgspec
import sqlalchemy as sa

from wipline.domain.core import limits
from wipline.domain.core.ids import DAY, Micros
from wipline.domain.core.refusals import invalid
from wipline.domain.core.rows import fetch, fetch_where, oldest_first
from wipline.domain.core.storage.lookups import looked_up
from wipline.domain.model.history import (
    END_OF_TIME,
    VISIT_FIELDS,
    OpenVisit,
    PastLimit,
    completions,
    during,
    open_visits,
    past_limits,
    spendings,
    visits,
)
from wipline.domain.model.tasks import Area, Task, tasks
from wipline.domain.model.workflows import Step

USUAL_DAYS = 30
SAMPLES = 61


class Period(NamedTuple):
    since: Micros
    until: Micros

    @property
    def sample_times(self) -> list[Micros]:
        return [self.since + (self.until - self.since) * index // (SAMPLES - 1) for index in range(SAMPLES)]


class Visits(msgspec.Struct, frozen=True, gc=False):
    """One visit, or several open ones that no figure tells apart, with the means of their times."""

    step_id: str
    arrived_at: Micros
    admitted_at: Micros | None
    parked: bool
    ended_at: Micros = END_OF_TIME
    size: int = 1


class TaskSpan(msgspec.Struct, frozen=True, gc=False):
    """The time from when a task began until it was completed, or until now."""

    task_id: str
    begun_at: Micros
    ended_at: Micros


class TaskSpending(NamedTuple):
    task_id: str | None
    input_tokens: float | None
    output_tokens: float | None
    cost: float | None
    currency: str | None


class Records(NamedTuple):
    period: Period
    steps: list[Step]
    """The steps in board order, without those that complete a task."""
    visits: list[Visits]
    past_limits: list[PastLimit]
    """The limits that the steps had from the start of the period, apart from today's. Oldest first."""
    completions: list[TaskSpan]
    in_progress: list[TaskSpan]
    spending: list[TaskSpending]
    """A total for each currency."""
    spending_by_task: list[TaskSpending]
    """What each task spent: the dearest first, and no more than a page."""


def period_of(born: Micros, since: Micros | None, until: Micros | None, now: Micros) -> Period:
    """Returns the period cut to a workflow's life, so that days before it was `born` dilute no average."""
    if since is not None and until is not None and since >= until:
        raise invalid("The period ends before it begins. Give a `since` that is before `until`.", "since")
    until = max(born + 1, now if until is None else min(until, now))
    since = until - USUAL_DAYS * DAY if since is None else since
    return Period(min(max(since, born), until - 1), until)


def records_of(connection: sa.Connection, workflow_id: str, period: Period, now: Micros) -> Records:
    steps = sorted(
        fetch_where(connection, Step, "workflow_id", [workflow_id]), key=lambda step: step.position
    )
    working = [step for step in steps if not step.completes_task]
    found = _ended_visits(connection, working, period)
    ended = {(visit.step_id, visit.arrived_at) for visit in found}
    in_progress = []
    for card in connection.execute(_cards_in(working, period)).all():
        for visit in open_visits(cast(Task, card)):
            if visit.arrived_at < period.until and (visit.step_id, visit.arrived_at) not in ended:
                found.append(Visits(*visit, size=card.size))
        if card.begun_at:
            in_progress.append(TaskSpan(card.id, card.begun_at, max(now, card.begun_at)))
    earlier, spans = _past_limits(connection, working, period), _completions(connection, workflow_id, period)
    totals, by_task = (
        list(starmap(TaskSpending, connection.execute(_spent(workflow_id, period, by_task=each)).all()))
        for each in (False, True)
    )
    return Records(period, working, found, earlier, spans, in_progress, totals, by_task)


def _completions(connection: sa.Connection, workflow_id: str, period: Period) -> list[TaskSpan]:
    """Returns one span for each completed task, oldest first. It runs to the task's last completion.

    A task that has been reopened, and is not complete again, is left out.
    """
    is_reopened = (tasks.c.workflow_id == workflow_id) & tasks.c.completed_at.is_(None)
    completed = (
        sa.select(completions.c.task_id, completions.c.begun_at, completions.c.completed_at)
        .where(during(completions, workflow_id, *period))
        .where(looked_up(is_reopened, tasks.c.id == completions.c.task_id).is_not(True))
        .order_by(completions.c.id)
    )
    spans: dict[str, TaskSpan] = {}
    for task_id, begun_at, completed_at in connection.execute(completed).all():
        earlier = spans.pop(task_id, None)
        spans[task_id] = TaskSpan(task_id, earlier.begun_at if earlier else begun_at, completed_at)
    return list(spans.values())


def _past_limits(connection: sa.Connection, steps: Sequence[Step], period: Period) -> list[PastLimit]:
    parts = [past_limits.select().where(during(past_limits, step.id, period.since)) for step in steps]
    return oldest_first(fetch(connection, PastLimit, sa.union_all(*parts))) if parts else []


def _ended_visits(connection: sa.Connection, steps: Sequence[Step], period: Period) -> list[Visits]:
    columns = sa.select(*(visits.c[name] for name in OpenVisit._fields), visits.c.ended_at)
    begun = columns.where(visits.c.arrived_at < period.until)
    parts = [begun.where(during(visits, step.id, period.since)) for step in steps]
    return list(starmap(Visits, connection.execute(sa.union_all(*parts)).all())) if parts else []


def _cards_in(steps: Sequence[Step], period: Period) -> sa.Executable:
    """Selects the cards of these steps, with one row for all whose times lie between the same two samples.

    There, a count is constant and a length is linear, so their mean times give exact figures. A card has a
    row of its own if it is in progress or holds a limited slot, since a median or a peak needs each time.
    """
    limited = [step.id for step in steps if step.is_limited]
    is_begun = tasks.c.begun_at.is_not(None)
    active = _grouped(period, is_begun | (tasks.c.wip_admitted & tasks.c.step_id.in_(limited))).where(
        tasks.c.step_id.in_([step.id for step in steps]), tasks.c.area == Area.ACTIVE
    )
    # Grouping is most of the cost, and a queue's cards differ only in when they joined it.
    waiting = {"wip_admitted": False, "admitted_at": None, "waited_since": None}
    queues = (
        _grouped(period, is_begun, step_id=step.id, queued_for_step_id=step.id, **waiting).where(
            tasks.c.step_id == step.id, tasks.c.area == Area.QUEUED
        )
        for step in steps
        if step.queued_here_count
    )
    return sa.union_all(active, *queues)


def _grouped(period: Period, is_alone: sa.ColumnElement[bool], **known: object) -> sa.Select[Any]:
    """Selects groups of cards that no figure tells apart. The fields in `known` are given, and not read."""
    alone, since = sa.case((is_alone, tasks.c.id)).label("id"), _number(period.since)
    keys: list[sa.ColumnElement[Any]] = [sa.literal_column("1"), tasks.c.begun_at]
    fields = []
    for name in VISIT_FIELDS:
        value: sa.ColumnElement[Any] = tasks.c[name]
        if name in known:
            value = sa.literal(known[name], value.type)
        elif isinstance(value.type, sa.BigInteger):
            keys.append(_next_sample(value, period))
            # Since the start of the period, or a sum of floats would lose microseconds.
            value = since + sa.cast(sa.func.round(sa.func.avg(value - since)), sa.BigInteger)
        else:
            keys.append(value)
        fields.append(value.label(name))
    return sa.select(alone, tasks.c.begun_at, *fields, sa.func.count().label("size")).group_by(*keys)


def _next_sample(moment: sa.ColumnElement[int], period: Period) -> sa.ColumnElement[int]:
    """The index of the first of the sample times that is not before it."""
    length = period.until - period.since
    within = ((moment - _number(period.since)) * (SAMPLES - 1) + _number(length - 1)) // _number(length)
    return sa.case((moment <= period.since, 0), (moment >= period.until, SAMPLES), else_=within)


def _number(value: int) -> sa.ColumnElement[int]:
    return sa.literal(value, sa.BigInteger)


def _spent(workflow_id: str, period: Period, *, by_task: bool) -> sa.Executable:
    sums = [
        sa.func.sum(sa.cast(spendings.c[name], sa.Double))
        for name in ("input_tokens", "output_tokens", "cost")
    ]
    read, written, cost = (sa.func.coalesce(each, 0) for each in sums)
    keys = [spendings.c.task_id, spendings.c.currency] if by_task else [spendings.c.currency]
    return (
        sa.select(spendings.c.task_id if by_task else sa.null(), *sums, spendings.c.currency)
        .where(during(spendings, workflow_id, *period))
        .group_by(*keys)
        .order_by(cost.desc(), (read + written).desc(), *keys)
        .limit(limits.PAGE)
    )
