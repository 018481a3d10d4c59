"""Adds, changes and deletes the steps of a live workflow, and rearranges the cards that this affects."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from wipline.domain.commands.moves import move_all
from wipline.domain.commands.polls import restart_polling
from wipline.domain.core import limits
from wipline.domain.core.command import Command
from wipline.domain.core.events import EventKind, Topic
from wipline.domain.core.refusals import Code, Refusal, invalid
from wipline.domain.core.rows import replace
from wipline.domain.core.storage.lookups import among, in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle
from wipline.domain.model import step_links
from wipline.domain.model.step_settings import ACTION_LISTS, StepPlan
from wipline.domain.model.tasks import Lifetime, PendingMove, Task, tasks
from wipline.domain.model.watches import Watch, WatchChange
from wipline.domain.model.workflows import STEP_COUNTS, Step, Workflow
from wipline.domain.operations import admission, cards, dependents, jobs, launches
from wipline.domain.operations.layout import arrange, remove_step, start_step, steps_of
from wipline.domain.operations.step_plans import (
    actions_from,
    check_among,
    check_back_pressure,
    check_plans,
    draft,
    with_names_resolved,
)

_NOT_PLANNED = ("id", "backed_up", *STEP_COUNTS)
_SETTINGS_THAT_AFFECT_CARDS = attrgetter(
    "is_limited", "can_have_a_queue", "completes_task", "requires_signal", "archive_after_seconds"
)


class CreateStep(Command[Step], frozen=True):
    about = Workflow
    workflow_id: str
    plan: StepPlan
    position: int | None = None

    def run(self, tx: Transaction) -> Step:
        others = steps_of(tx, self.workflow_id)
        limits.check_count([*others, self.plan], limits.STEPS, "workflow_id")
        step = draft(tx, self.workflow_id, self.plan)
        step = with_names_resolved(tx, step, self.plan, [*others, step])
        step = check_among(tx, step, [*others, step], "pull_from")
        _put_among(
            tx, step, others, len(others) if self.position is None else self.position, "back_pressure_step"
        )
        return _settle_and_get(tx, step)


class UpdateStep(Command[Step], frozen=True):
    """Changes a step, and rearranges the cards that the change affects."""

    about = Step
    id: str
    changes: Mapping[str, Any]
    """New values for its name, its position or any of `STEP_SETTINGS`, by field."""

    def run(self, tx: Transaction) -> Step:
        before = tx.get(Step, self.id)
        others, changes = _others(tx, before), dict(self.changes)
        for field in ACTION_LISTS:
            if field in changes:
                changes[field] = actions_from(tx, changes[field], field, [*others, before])
        if changes.get("back_pressure_step_id", "") is None:
            changes["back_pressure_at"] = None
        step = replace(before, **changes)
        step = check_among(tx, step, [*others, step], "pull_from_step_id")
        _put_among(tx, step, others, step.position, "back_pressure_step_id")
        _rearrange_cards(tx, [(before, step)])
        return _settle_and_get(tx, step)


class DeleteStep(Command[None], frozen=True):
    about = Step
    id: str
    move_tasks_to_step_id: str | None = None

    def run(self, tx: Transaction) -> None:
        step = tx.get(Step, self.id)
        others = _others(tx, step)
        destination = self._destination(tx)
        if not others:
            raise invalid("A workflow needs a step. Delete the workflow instead.", "id")
        pullers = [other for other in others if other.pull_from_step_id == step.id]
        left = step.active_count + step.queued_here_count - sum(other.parked_count for other in pullers)
        if left and destination is None:
            message = f"{step.name} still has cards ({left:,}). Move them, or name a step for them."
            raise Refusal(Code.STEP_NOT_EMPTY, message, "move_tasks_to_step_id")
        heir = _heir_of(step, destination)
        found = dependents.of_step(tx.flush(), step, heir)
        dependents.require_no_obstacle(step.name, found, "move_tasks_to_step_id")

        steps = steps_of(tx, step.workflow_id)
        _delete(tx, step, [step_links.unlinked(other, step, steps, heir) for other in others], destination)

    def _destination(self, tx: Transaction) -> Step | None:
        if self.move_tasks_to_step_id == self.id:
            raise invalid("That is the step being deleted. Name another.", "move_tasks_to_step_id")
        if self.move_tasks_to_step_id is None:
            return None
        return tx.get(Step, self.move_tasks_to_step_id, "move_tasks_to_step_id")


def reshape(
    tx: Transaction, workflow_id: str, plans: Sequence[StepPlan], predecessors: Sequence[Step | None]
) -> None:
    """Changes all the steps at once, so that no task is promoted under half of the new rules.

    Each plan takes over its predecessor, or is new. The other steps are deleted, and must be empty and
    fed by no watch.
    """
    gone = [step for step in steps_of(tx, workflow_id) if step not in predecessors]
    drafts = [draft(tx, workflow_id, plan) for plan in plans]
    drafts = [
        replace(new, **{key: getattr(old, key) for key in _NOT_PLANNED}) if old else new
        for new, old in zip(drafts, predecessors, strict=True)
    ]
    steps = check_plans(tx, drafts, plans)
    arrange(
        tx, workflow_id, [*steps, *(replace(step, pull_from_step_id=None, is_start=False) for step in gone)]
    )
    _rearrange_cards(tx, [(old, step) for old, step in zip(predecessors, steps, strict=True) if old])
    for step in gone:
        if (left := tx.get(Step, step.id)).active_count or left.queued_count:
            message = f"{step.name} still has tasks. Move them, or give its successor `was: {step.name}`."
            raise Refusal(Code.STEP_NOT_EMPTY, message, "steps")
        if watches := ", ".join(dependents.names_of(tx.select_by(Watch, "step_id", step.id))):
            remedy = f"Give them another step, or give its successor `was: {step.name}`."
            raise invalid(f"Watches send tasks to {step.name}: {watches}. {remedy}", "steps")
    for step in gone:
        _delete(tx, step, _others(tx, step), None)
    admission.mark_for_promotion(tx, workflow_id)


def _heir_of(step: Step, destination: Step | None) -> Step | None:
    """Returns the step that takes a deleted one's place: where its cards go, if that is in its workflow."""
    return destination if destination and destination.workflow_id == step.workflow_id else None


def _delete(tx: Transaction, step: Step, unlinked: list[Step], destination: Step | None) -> None:
    """Deletes a step. `unlinked` is the rest of its workflow, as that will be without it."""
    others = _others(tx, step)
    heir = _heir_of(step, destination)
    # Off the board first, so that no one is promoted into it on the way out.
    arrange(tx, step.workflow_id, unlinked)
    for task in cards.parked_for(tx, step.id):
        _hold_in_feeder(tx, task)
    _rearrange_cards(tx, list(zip(others, unlinked, strict=True)))
    redirect_tasks(tx, [step.id], heir)
    admission.promote(tx)
    if destination:
        move_all(tx, [task.id for task in cards.in_column(tx, step.id)], destination.id)
    if heir:
        _redirect_watches(tx, step, heir)
    _move_archived(tx, step, destination or start_step(tx, step.workflow_id))
    remove_step(tx, step.id)


def _rearrange_cards(tx: Transaction, changes: Sequence[tuple[Step, Step]]) -> None:
    for before, step in changes:
        if step.pull_from_step_id != before.pull_from_step_id:
            _recall_parked(tx, step)
    for before, step in changes:
        if _SETTINGS_THAT_AFFECT_CARDS(step) != _SETTINGS_THAT_AFFECT_CARDS(before):
            for task in cards.in_column(tx, step.id):
                cards.save(tx, _conform(tx, task, before, step))


def _others(tx: Transaction, step: Step) -> list[Step]:
    return [other for other in steps_of(tx, step.workflow_id) if other.id != step.id]


def _put_among(
    tx: Transaction, step: Step, others: list[Step], position: int, back_pressure_field: str
) -> None:
    limits.check_range(position, 0, len(others), "position")
    if step.is_start:
        others = [replace(other, is_start=False) for other in others]
    in_order = [*others[:position], step, *others[position:]]
    for index, each in enumerate(in_order):
        if each.back_pressure_step_id:
            check_back_pressure(
                each, in_order[index + 1 :], back_pressure_field if each is step else "position"
            )
    arrange(tx, step.workflow_id, in_order)


def _settle_and_get(tx: Transaction, step: Step) -> Step:
    admission.mark_for_promotion(tx, step.workflow_id)
    settle(tx)
    return tx.get(Step, step.id)


def _recall_parked(tx: Transaction, step: Step) -> None:
    for task in cards.parked_for(tx, step.id):
        cards.save(tx, admission.recall(task))


def _conform(tx: Transaction, task: Task, before: Step, step: Step) -> Task:
    if task.is_parked:
        return replace(task, wip_admitted=step.is_limited)
    if step.requires_signal != before.requires_signal:
        task = replace(task, awaits_signal=step.requires_signal and task.entered)
    if task.is_barred and task.wip_admitted == step.can_have_a_queue:
        if task.needs_approval or not task.wip_admitted:
            return admission.arrive(tx, task, step)
        # One that is only blocked keeps its slot until its turn has ended.
        cards.mark_for_advance(tx, task.id)
    if task.admitted_at is None:
        return task
    jobs.archive_later(tx, task.id, task.admitted_at or 0, step)
    return replace(task, completed_at=(task.completed_at or tx.now()) if step.completes_task else None)


def _redirect_watches(tx: Transaction, gone: Step, heir: Step) -> None:
    for watch in tx.select_by(Watch, "step_id", gone.id):
        watch = tx.put(restart_polling(tx, replace(watch, step_id=heir.id), is_another_list=False))
        tx.record(WatchChange(kind=EventKind.WATCH_CHANGED, watch=watch))
        tx.wake(Topic.WATCHES)


def redirect_tasks(tx: Transaction, gone_ids: Collection[str], heir: Step | None) -> None:
    """Has the tasks that would move or return to these steps go to `heir`, or else stay where they are."""
    fields = ("return_step_id", "worked_in_step_id")
    may_refer = sa.or_(
        tasks.c.pending_move.is_not(None),
        tasks.c.stopped_actions.is_not(None),
        *(among(tasks.c[each], gone_ids) for each in fields),
    )

    def redirected(task: Task, move: PendingMove | None) -> PendingMove | None:
        if move is None or move.step_id not in gone_ids:
            return move
        return replace(move, step_id=heir.id) if heir and heir.id != task.step_id else None

    referring = tasks.select().where(in_workspace(tx.workspace_id, tasks.c.id), may_refer)
    for task in tx.select(Task, referring.order_by(tasks.c.id)):
        changes: dict[str, Any] = {
            field: heir.id if heir else None for field in fields if getattr(task, field) in gone_ids
        }
        if stopped := task.stopped_actions:
            changes["stopped_actions"] = replace(stopped, pending_move=redirected(task, stopped.pending_move))
        cards.save(tx, replace(task, pending_move=redirected(task, task.pending_move), **changes))


def _hold_in_feeder(tx: Transaction, task: Task) -> None:
    """Admits a task that was parked for a deleted step where it stands, held and with no launch."""
    feeder = tx.get(Step, str(task.step_id))
    cards.save(tx, replace(admission.begin_stay(tx, launches.cancel(tx, task), feeder), held=True))


def _move_archived(tx: Transaction, step: Step, home: Step) -> None:
    archived = tasks.select().where(in_workspace(tx.workspace_id, tasks.c.id), tasks.c.step_id == step.id)
    for task in tx.select(Task, archived.order_by(tasks.c.id)):
        afresh = replace(task.reset(Lifetime.TURN), entered=False)
        cards.save(tx, replace(afresh, workflow_id=home.workflow_id, step_id=home.id))
