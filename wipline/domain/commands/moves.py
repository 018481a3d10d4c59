"""Moves tasks between columns, and reorders the cards within one."""

from collections.abc import Sequence

from wipline.domain.commands.tasks import require_card
from wipline.domain.core import limits
from wipline.domain.core.actors import Role
from wipline.domain.core.command import Command
from wipline.domain.core.events import Cause
from wipline.domain.core.refusals import Code, Refusal, within
from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.settling import settle_and_get
from wipline.domain.engine.transitions import mark_attended
from wipline.domain.model import placement, rights
from wipline.domain.model.tasks import Area, PendingMove, Task, tasks
from wipline.domain.model.workflows import Step
from wipline.domain.operations import actions, admission, cards, ceilings, sessions, turns
from wipline.domain.operations.layout import steps_of


class MoveTask(Command[Task], frozen=True):
    """Moves a task to a step, where it is admitted or queued. Settling then refills the slot that it left."""

    about = Task
    needs = Role.MEMBER
    task_id: str
    step_id: str
    before_task_id: str | None = None
    expected_step_id: str | None = None

    def run(self, tx: Transaction) -> Task:
        task = tx.get(Task, self.task_id)
        step = tx.get(Step, self.step_id, "step_id")
        column_id = require_card(task, "task_id")
        if self.expected_step_id not in (None, column_id):
            message = f"The task is now in {tx.get(Step, column_id).name}. Look again before you move it."
            raise Refusal(Code.STALE, message, "expected_step_id")
        ends_queued = (
            task.queued_at is not None if column_id == step.id else not placement.can_admit(step, task)
        )
        below = None if ends_queued else self._card_below(tx)
        task = _move_for_caller(tx, task, step)
        cards.save(tx, _put_above(tx, task, below) if below and task.step_id == step.id else task)
        return settle_and_get(tx, [task.id])[0]

    def _card_below(self, tx: Transaction) -> Task | None:
        if self.before_task_id in (None, self.task_id):
            return None
        below = tx.get(Task, str(self.before_task_id), "before_task_id")
        if below.step_id != self.step_id or below.area is None:
            message = "The card that you dropped it above has left that column. Look again."
            raise Refusal(Code.STALE, message, "before_task_id")
        return below if below.area is Area.ACTIVE else None


class MoveTasks(Command[list[Task]], frozen=True):
    about = Step
    needs = Role.MEMBER
    step_id: str
    task_ids: Sequence[str]

    def run(self, tx: Transaction) -> list[Task]:
        limits.check_count(self.task_ids, limits.BULK, "task_ids")
        tx.prefetch(Task, self.task_ids)
        for index, task_id in enumerate(self.task_ids):
            with within("task_ids", index):
                require_card(tx.get(Task, task_id))
        move_all(tx, self.task_ids, self.step_id)
        return settle_and_get(tx, self.task_ids)


def move_all(tx: Transaction, task_ids: Sequence[str], step_id: str) -> None:
    sessions.prefetch(tx, task_ids)
    for task_id in task_ids:
        cards.save(tx, _move_for_caller(tx, tx.get(Task, task_id), tx.get(Step, step_id)))


def _move_for_caller(tx: Transaction, task: Task, step: Step) -> Task:
    """Moves the task at once for a person. An agent's move is automatic, and so is left pending."""
    if task.step_id == step.id:
        return task
    if tx.actor.cause is Cause.AGENT:
        return _request_for_agent(tx, task, step)
    task = ceilings.moved_by_a_person(mark_attended(tx, task), step)
    return admission.move(tx, replace(task, turn_begun=None, error=None), step)


def _request_for_agent(tx: Transaction, task: Task, step: Step) -> Task:
    """Leaves a move pending. It needs approval to end plan mode, skip a gate or go above a ceiling."""
    turns.require_same_stay(tx, task)
    requested = actions.request_move(tx, task, step.id, Cause.AGENT)
    if task.id == tx.actor.task_id and step.id == actions.completing_move_of(tx, task):
        return requested
    requested = ceilings.under_actor(tx, requested)
    skips_a_gate = rights.is_beyond_a_gate(step, steps_of(tx, step.workflow_id), task.step_id)
    if task.plan_mode or skips_a_gate or ceilings.reason_at(tx, requested, step):
        return replace(requested, pending_move=PendingMove(step.id, Cause.AGENT, needs_approval=True))
    return requested


def _put_above(tx: Transaction, task: Task, below: Task) -> Task:
    """Returns the task positioned above another card, and renumbers the cards above that.

    They all get negative positions, so that later arrivals go behind them.
    """
    above = tasks.select().where(
        tasks.c.step_id == below.step_id,
        tasks.c.area == Area.ACTIVE,
        tasks.c.order_key < below.order_key,
        tasks.c.id != task.id,
    )
    position = min(below.position, 0) - 1
    positioned = replace(task, position=position)
    for card in tx.select(Task, above.order_by(tasks.c.order_key.desc())):
        if card.position < position:
            break
        position -= 1
        cards.save(tx, replace(card, position=position))
    return positioned
