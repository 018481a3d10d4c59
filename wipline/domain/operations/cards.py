"""Writes tasks, together with all that follows from a change. No other module writes one."""

from collections import deque
from collections.abc import Iterable
from operator import attrgetter

import sqlalchemy as sa

from wipline.domain.core.events import Cause, EventKind
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import among
from wipline.domain.core.transaction import Transaction
from wipline.domain.model import placement
from wipline.domain.model.history import VISIT_FIELDS
from wipline.domain.model.task_state import Phase, attention_of, phase_of
from wipline.domain.model.tasks import IS_PARKED, Area, StepCounts, Task, TaskChange, tasks
from wipline.domain.model.workflows import Step
from wipline.domain.operations import acts, alerts, history, indexing
from wipline.domain.operations.pools import Pools

_WITH_EXTERNAL_IDS = sa.select(tasks.c.external_id, tasks.c.id).where(
    tasks.c.workspace_id == sa.bindparam("workspace"), among(tasks.c.external_id, "external_ids")
)


class Unsettled:
    """The workflows, tasks and profiles that the running command has left for `settle` to look at."""

    def __init__(self) -> None:
        self.workflow_ids: dict[str, None] = {}
        self.arriving_task_ids: list[str] = []
        self.depended_on_ids: dict[str, None] = {}
        self.profile_ids: dict[str, None] = {}
        self.task_ids: deque[str] = deque()


class _ExternalIds(dict[str, str | None]):
    """The id of the task that has each external id. It covers every task whose write is still buffered."""


def save(tx: Transaction, task: Task, cause: Cause | None = None) -> Task:
    """Writes a changed task, with its event, its steps' counts and its history, and marks it for `settle`."""
    before = tx.get(Task, task.id)
    after = _indexed(task)
    if after == before:
        return before
    if after.archived_at and not before.archived_at:
        kind = EventKind.TASK_ARCHIVED
    else:
        kind = EventKind.TASK_UPDATED if after.step_id == before.step_id else EventKind.TASK_MOVED
    acts.record_placement(tx, before, after, cause)
    _write(tx, kind, after, before, after, cause)
    if _TEXTS(after) != _TEXTS(before):
        indexing.update(tx, after)
    return after


def mark_for_advance(tx: Transaction, task_id: str) -> None:
    """Has `settle` advance a task whose own row has not changed, such as when its queue has."""
    tx.cached(Unsettled).task_ids.append(task_id)


def add(tx: Transaction, task: Task) -> Task:
    task = _indexed(task)
    _write(tx, EventKind.TASK_CREATED, task, None, task, None)
    return task


def remove(tx: Transaction, task: Task) -> None:
    _write(tx, EventKind.TASK_DELETED, task, tx.get(Task, task.id), None, None)


def look_up_external_ids(tx: Transaction, external_ids: Iterable[str]) -> None:
    """Reads the tasks with these external ids into the cache, with one statement."""
    known = tx.cached(_ExternalIds)
    if wanted := [external_id for external_id in external_ids if external_id not in known]:
        parameters = {"workspace": tx.workspace_id, "external_ids": wanted}
        found = dict(tx.unflushed().execute(_WITH_EXTERNAL_IDS, parameters).all())
        known.update({external_id: found.get(external_id) for external_id in wanted})
        tx.prefetch(Task, found.values())


def with_external_id(tx: Transaction, external_id: str) -> Task | None:
    look_up_external_ids(tx, [external_id])
    task_id = tx.cached(_ExternalIds)[external_id]
    return tx.get(Task, task_id) if task_id else None


def in_column(tx: Transaction, step_id: str) -> list[Task]:
    """Returns a step's active cards, then its queued ones, each in order."""
    cards = tasks.select().where(tasks.c.step_id == step_id, tasks.c.area.is_not(None))
    return tx.select(Task, cards.order_by(tasks.c.area, tasks.c.order_key))


def first_queued_position(tx: Transaction, step_id: str) -> int:
    """Returns the position of the first card in a step's own queue, or 0 if it is empty."""
    if not tx.get(Step, step_id).queued_here_count:
        return 0
    queued = tasks.select().where(tasks.c.step_id == step_id, tasks.c.area == Area.QUEUED)
    return tx.select(Task, queued.order_by(tasks.c.order_key).limit(1))[0].position


def parked_for(tx: Transaction, step_id: str) -> list[Task]:
    """Returns the tasks that wait for this step in its feeder, in order."""
    parked = tasks.select().where(tasks.c.queued_for_step_id == step_id, IS_PARKED)
    return tx.select(Task, parked.order_by(tasks.c.order_key))


def _indexed(task: Task) -> Task:
    phase = phase_of(task)
    return replace(
        task,
        order_key=placement.order_key(task),
        area=placement.area_of(task),
        pool_key=placement.pool_of(task, phase),
        attention=attention_of(task, phase),
        open_pull_request_id=placement.open_pull_request_of(task),
    )


def _write(
    tx: Transaction, kind: EventKind, task: Task, before: Task | None, after: Task | None, cause: Cause | None
) -> None:
    if after:
        tx.put(after)
    else:
        tx.delete(task)
    if task.external_id is not None:
        tx.cached(_ExternalIds)[task.external_id] = task.id if after else None
    tx.cached(Pools).update(before, after)
    is_placement_same = before and after and _PLACEMENT(before) == _PLACEMENT(after)
    if not is_placement_same:
        history.record_change(tx, before, after)
    step_counts = () if is_placement_same and _is_pool_same(before, after) else _recount(tx, before, after)
    source = before or task
    unsettled = tx.cached(Unsettled)
    unsettled.workflow_ids[source.workflow_id] = unsettled.workflow_ids[task.workflow_id] = None
    if before and before.may_have_dependents and (after is None or after.is_finished != before.is_finished):
        unsettled.depended_on_ids[task.id] = None
    is_waiting = task.profile_wait or task.blocked_by_ids or task.spent_budget or task.stalled
    if task.session_id or is_waiting or phase_of(task) not in _AT_REST or _is_in_an_automatic_slot(tx, task):
        unsettled.task_ids.append(task.id)
    event = TaskChange(
        kind=kind,
        task=task,
        cause=cause or tx.actor.cause,
        alert=alerts.raised_by(tx, before, after) if after and after.attention else None,
        step_counts=step_counts,
        from_step_id=source.step_id if kind in _LEAVES_A_COLUMN else None,
        from_workflow_id=source.workflow_id if source.workflow_id != task.workflow_id else None,
    )
    tx.record(event, task.id)


_PLACEMENT = attrgetter(*VISIT_FIELDS, "area", "completed_at")
"""Reads the fields that a task's history and its steps' counts depend on."""
_TEXTS = attrgetter("title", "short_description", "long_description_id")
_POOL_COUNTS = ("own_pool_count", "parked_pool_count", "free_pool_count")
_AT_REST = (Phase.IDLE, Phase.ARCHIVED)
_LEAVES_A_COLUMN = (EventKind.TASK_MOVED, EventKind.TASK_ARCHIVED, EventKind.TASK_DELETED)


def _is_pool_same(before: Task | None, after: Task | None) -> bool:
    return (before and before.pool_key) == (after and after.pool_key)


def _is_in_an_automatic_slot(tx: Transaction, task: Task) -> bool:
    """Whether the task can stall even if it is idle."""
    step = tx.get(Step, str(task.step_id)) if task.wip_admitted else None
    return step is not None and step.is_limited and step.is_automatic


def _recount(tx: Transaction, before: Task | None, after: Task | None) -> tuple[StepCounts, ...]:
    """Updates the counts of the task's steps, and returns those that its event carries."""
    differences: dict[str, dict[str, int]] = {}
    for task, sign in ((before, -1), (after, 1)):
        for step_id, count in _counted_in(task):
            of_step = differences.setdefault(step_id, {})
            of_step[count] = of_step.get(count, 0) + sign
    changed = []
    for step_id, of_step in differences.items():
        if any(of_step.values()):
            step = tx.get(Step, step_id)
            step = tx.put(
                replace(step, **{count: getattr(step, count) + by for count, by in of_step.items()})
            )
            if any(by and count not in _POOL_COUNTS for count, by in of_step.items()):
                changed.append(StepCounts(step_id, step.admitted_count, step.queued_count))
    return tuple(changed)


def _counted_in(task: Task | None) -> Iterable[tuple[str, str]]:
    if task is None or task.step_id is None or task.area is None:
        return
    yield task.step_id, "queued_here_count" if task.area is Area.QUEUED else "active_count"
    if task.wip_admitted:
        yield task.step_id, "admitted_count"
    if task.queued_for_step_id and task.is_parked:
        yield task.queued_for_step_id, "parked_count"
    if task.pool_key and task.queued_for_step_id:
        yield task.queued_for_step_id, "parked_pool_count" if task.is_parked else "own_pool_count"
    elif task.pool_key:
        yield task.step_id, "free_pool_count"
