"""Rebuilds a workspace from its events, and checks it. It states the rules again, with none of their code."""

from functools import cache
from graphlib import TopologicalSorter

from support.session_checker import SessionChecker
from support.slot_checker import SlotChecker
from wipline.domain.core.rows import fetch_where
from wipline.domain.core.workspaces import Workspace
from wipline.domain.model.tasks import Dependency, Task, TaskChange
from wipline.domain.model.workflows import Step, StepChange
from wipline.domain.queries.log import events_after

PRIORITIES = ["CRITICAL", "HIGH", "MEDIUM", "LOW", "NONE"]
SETTINGS = ("name", "position", "wip_limit", "pull_from_step_id", "on_enter", "completes_task", "backed_up")


def rank(task):
    return task.position, PRIORITIES.index(task.priority), task.queued_at or task.created_at


def is_barred(task):
    return task.needs_approval or task.blocked_by_ids or task.spent_budget


class Checker:
    def __init__(self, workspace_id):
        self.workspace_id = workspace_id
        self.last_event = 0
        self.tasks, self.steps, self.counts = {}, {}, {}
        self.agents = SessionChecker(self.tasks, self.steps)

    def catch_up(self, connection):
        events = events_after(connection, self.workspace_id, self.last_event, 10**6)
        for event in events:
            self.last_event += 1
            assert event.number == self.last_event
            self._apply(event.change)
        return len(events)

    def check(self, connection):
        self.catch_up(connection)

        @cache
        def stored(row_type):
            column = "id" if row_type is Workspace else "workspace_id"
            return {row.id: row for row in fetch_where(connection, row_type, column, [self.workspace_id])}

        steps = stored(Step)
        assert stored(Task) == self.tasks
        assert steps.keys() == self.steps.keys()
        for step in steps.values():
            assert all(getattr(step, name) == getattr(self.steps[step.id], name) for name in SETTINGS)
            self._check_counts(step)
            assert step.backed_up == self._is_backed_up(step)
            assert not (self._has_room(step) and self._first_waiter(step)), f"{step.name} strands a waiter"
        for task in self.tasks.values():
            self._check_task(task)
            self._check_blockers(task)
        assert sorted((each.task_id, each.depends_on_id) for each in stored(Dependency).values()) == sorted(
            (task.id, other) for task in self.tasks.values() for other in task.depends_on_ids or ()
        )
        TopologicalSorter({task.id: task.depends_on_ids or () for task in self.tasks.values()}).prepare()
        self.agents.check(stored)
        SlotChecker(self.tasks, self.steps, stored).check()
        cards = self._cards()
        assert sorted(cards, key=rank) == sorted(cards, key=lambda task: task.order_key)

    def _apply(self, change):
        if isinstance(change, StepChange) and change.deleted:
            del self.steps[change.step.id]
        elif isinstance(change, StepChange):
            self.steps[change.step.id] = change.step
            self.counts[change.step.id] = (change.step.admitted_count, change.step.queued_count)
        elif isinstance(change, TaskChange):
            self._apply_to_task(change)
        self.agents.apply(change)

    def _apply_to_task(self, change):
        task, before = change.task, self.tasks.get(change.task.id)
        self.counts |= {each.step_id: (each.admitted_count, each.queued_count) for each in change.step_counts}
        if change.kind == "TASK_DELETED":
            del self.tasks[task.id]
            return
        stayed = before and before.step_id == task.step_id and not before.archived_at
        # Parked tasks take slots when their feeder gains a limit, and that is no admission.
        was_parked_here = stayed and before.queued_for_step_id not in (None, task.step_id)
        if task.wip_admitted and not (stayed and before.wip_admitted) and not was_parked_here:
            step = self.steps[task.step_id]
            assert self._has_room(step), f"{step.name} went past its limit"
            assert not (task.blocked_by_ids and step.wip_limit), "a blocked task took a slot"
            is_parking = task.queued_for_step_id is not None
            assert is_parking or not step.backed_up, f"{step.name} admitted under back-pressure"
            waiter = self._first_waiter(step)
            if change.cause == "WIP_PULL":
                assert not self._is_backed_up(step), f"{step.name} promoted under back-pressure"
                assert waiter.id == task.id, "a promotion was out of order"
            elif step.wip_limit:
                assert waiter is None or waiter.id == task.id, "a newcomer passed a waiter"
        self.tasks[task.id] = task

    def _cards(self, step=None):
        cards = [task for task in self.tasks.values() if task.step_id and not task.archived_at]
        return [task for task in cards if step is None or task.step_id == step.id]

    def _has_room(self, step):
        return step.wip_limit == 0 or sum(task.wip_admitted for task in self._cards(step)) < step.wip_limit

    def _is_backed_up(self, step):
        later = step.back_pressure_step_id
        return bool(later) and sum(task.queued_for_step_id == later for task in self._cards()) >= (
            step.back_pressure_at
        )

    def _check_blockers(self, task):
        others = [self.tasks[other] for other in task.depends_on_ids or ()]
        unfinished = [other.id for other in others if not (other.completed_at or other.archived_at)]
        assert list(task.blocked_by_ids or ()) == unfinished
        if unfinished and task.step_id and not (task.archived_at or task.completed_at):
            is_in_a_turn = task.work in ("RUNNING", "ASKING")
            assert is_in_a_turn or not (task.wip_admitted and self.steps[task.step_id].wip_limit)
            assert is_in_a_turn or task.queued_for_step_id in (None, task.step_id), "blocked in a feeder"

    def _first_waiter(self, step):
        if self._is_backed_up(step):
            return None
        approved = [task for task in self._cards() if not is_barred(task)]
        own = [task for task in approved if task.step_id == task.queued_for_step_id == step.id]
        in_feeder = [
            task
            for task in approved
            if task.step_id == step.pull_from_step_id
            and (task.queued_for_step_id == step.id or (task.queued_for_step_id is None and step.wip_limit))
            and not (task.held or task.work or task.launch_state in ("READY", "STARTING", "FAILED"))
            and not (task.backlog or task.awaits_signal or task.turn_complete_due)
            and not (task.pending_move or task.action_job_ids)
        ]
        return min(own or in_feeder, key=rank, default=None)

    def _check_counts(self, step):
        cards = self._cards(step)
        queued_here = sum(task.queued_for_step_id == step.id for task in cards)
        admitted = sum(task.wip_admitted for task in cards)
        queued = sum(task.queued_for_step_id == step.id for task in self._cards())
        assert (step.admitted_count, step.queued_count) == (admitted, queued) == self.counts[step.id]
        assert (step.active_count, step.queued_here_count) == (len(cards) - queued_here, queued_here)
        pools = [task.pool_key for task in self._cards()]
        kept = [step.own_pool_count, step.parked_pool_count, step.free_pool_count]
        assert kept == [pools.count(kind + step.id) for kind in "qpf"]

    def _check_task(self, task):
        assert task.parent_id is None or task.parent_id in self.tasks
        if task.step_id is None:
            return
        column = self.steps[task.step_id]
        assert column.workflow_id == task.workflow_id
        if task.archived_at:
            assert not (task.launch_state or task.profile_wait)
            assert task.work in (None, "CANCELLED", "FAILED")
        elif task.queued_for_step_id is None:
            assert task.wip_admitted
            assert bool(task.completed_at) == column.completes_task
            assert not ((task.needs_approval or task.spent_budget) and column.wip_limit) or task.completed_at
            assert is_barred(task) or task.launch_state != "DEFERRED", "a launch never fired"
        elif task.queued_for_step_id != task.step_id:
            assert self.steps[task.queued_for_step_id].pull_from_step_id == task.step_id
            assert task.wip_admitted == bool(column.wip_limit)
        if task.queued_for_step_id or (task.needs_approval and not task.approval_reason):
            assert task.launch_state in (None, "DEFERRED")
