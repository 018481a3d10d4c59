"""Why nothing is happening to a task: what it waits for, and what would release it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import sqlalchemy as sa

from wipline.domain.core import limits
from wipline.domain.core.rows import R, fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.budgets import DAY_IS_SPENT, BudgetKind
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.task_state import MOVES_WITHOUT_A_PERSON, wait_reason_of
from wipline.domain.model.tasks import Area, Task, WaitReason, Work
from wipline.domain.model.workflows import Step
from wipline.domain.operations.hosts import any_is_online, offline_hosts
from wipline.domain.operations.layout import steps_of
from wipline.domain.queries.wait_sentences import Sentence

BLOCKERS_NAMED = 3


class Wait(NamedTuple):
    """A task's wait reason, with the sentence that explains it and the facts to fill that in."""

    reason: WaitReason
    sentence: Sentence
    facts: dict[str, object]

    @property
    def message(self) -> str:
        return self.sentence.value % self.facts


def waits_of(database: Database, connection: sa.Connection, tasks: Sequence[Task]) -> list[Wait | None]:
    """Returns each task's wait, or None. A task that is given twice is worked out once."""

    def stored(row_type: type[R], ids: Collection[str], column: str = "id") -> list[R]:
        return fetch_where(connection, row_type, column, ids) if ids else []

    distinct = {id(task): task for task in tasks if may_wait(task)}
    steps = stored(Step, {task.workflow_id for task in distinct.values()}, "workflow_id")
    around = _RelatedRows(distinct.values(), steps, stored, connection, database)
    waits = {key: around.wait_of(task) for key, task in distinct.items()}
    return [waits.get(id(task)) for task in tasks]


def wait_in(tx: Transaction, task: Task) -> Wait | None:
    """Returns a task's wait inside a command, from the writer's cache where it can."""

    def remembered(row_type: type[R], ids: Collection[str]) -> list[R]:
        tx.prefetch(row_type, ids)
        return [row for row_id in ids if (row := tx.find(row_type, row_id))]

    steps = steps_of(tx, task.workflow_id)
    return _RelatedRows([task], steps, remembered, tx.unflushed(), tx.database).wait_of(task)


def may_wait(task: Task) -> bool:
    """Whether the task can have a wait at all. If not, nothing has to be read."""
    return bool(task.pool_key or wait_reason_of(task) or _needs_a_host(task) or _needs_its_host(task))


def evident_reason(task: Task) -> WaitReason | None:
    """Returns the wait reason if it needs no read. A wait for a slot does: it may be back-pressure."""
    reason = wait_reason_of(task)
    return None if reason is WaitReason.STEP_FULL else reason


def _needs_a_host(task: Task) -> bool:
    return task.work is Work.DUE or bool(task.action_job_ids and task.session_id)


def _needs_its_host(task: Task) -> bool:
    return bool(task.source and (task.work is Work.DUE or task.action_job_ids))


def _awaited_profile_id(task: Task) -> str | None:
    return task.spent_budget.profile_id if task.spent_budget else task.waits_for_profile_id


def _describe_budget(kind: BudgetKind, profile: AgentProfile | None) -> tuple[Sentence, dict[str, object]]:
    sentence, field = {
        BudgetKind.TURNS: (Sentence.BUDGET_SPENT, "max_turns"),
        BudgetKind.TIME: (Sentence.TIME_SPENT, "max_turns"),
        BudgetKind.TOKENS: (Sentence.TOKENS_SPENT, "max_tokens_per_task"),
        BudgetKind.COST: (Sentence.COST_SPENT, "max_cost_per_task"),
    }[kind]
    limit = getattr(profile, field) if profile else None
    return sentence, {"profile": profile.name if profile else _GONE, "limit": limit or _GONE}


class _RowsById(Protocol):
    def __call__(self, row_type: type[R], ids: Collection[str]) -> list[R]: ...


class _RelatedRows:
    """All that the sentences of some tasks name, read in a few statements."""

    def __init__(
        self,
        tasks: Collection[Task],
        steps: Sequence[Step],
        rows: _RowsById,
        connection: sa.Connection,
        database: Database,
    ) -> None:
        def read(row_type: type[R], ids: set[str | None]) -> dict[str, R]:
            return {row.id: row for row in rows(row_type, list(filter(None, ids)))}

        self.steps = {step.id: step for step in steps}
        destinations = {task.pending_move.step_id for task in tasks if task.pending_move}
        self.steps |= read(Step, {each for each in destinations if each not in self.steps})
        self.profiles = read(AgentProfile, {_awaited_profile_id(task) for task in tasks})
        named = [(task.blocked_by_ids or ())[:BLOCKERS_NAMED] for task in tasks]
        self.blockers = read(Task, {task_id for some in named for task_id in some})
        due = [task.id for task in tasks if _needs_its_host(task)]
        self.offline_hosts = offline_hosts(connection, database, due) if due else {}
        self.has_no_host = any(map(_needs_a_host, tasks)) and not any_is_online(connection, database)
        self.pullers: dict[str | None, list[Step]] = defaultdict(list)
        for step in sorted(self.steps.values(), key=lambda step: step.position):
            if step.is_limited:
                self.pullers[step.pull_from_step_id].append(step)

    def wait_of(self, task: Task) -> Wait | None:
        reason = wait_reason_of(task)
        if reason is WaitReason.STEP_FULL:
            return self._for_a_slot(self.steps.get(str(task.queued_for_step_id)), is_queued=True)
        if reason:
            sentence, facts = self._describe(task, reason)
            return Wait(reason, sentence, facts)
        if task.id in self.offline_hosts:
            return Wait(WaitReason.HOST_OFFLINE, Sentence.HOST_OFFLINE, {"host": self.offline_hosts[task.id]})
        if self.has_no_host and _needs_a_host(task):
            return Wait(WaitReason.HOST_OFFLINE, Sentence.NO_HOST, {})
        if task.pool_key and (pullers := self.pullers.get(task.step_id)):
            return self._for_a_slot(min(pullers, key=lambda step: step.backed_up), is_queued=False)
        return None

    def _for_a_slot(self, step: Step | None, *, is_queued: bool) -> Wait:
        if step and step.backed_up and (later := self.steps.get(str(step.back_pressure_step_id))):
            facts = {"step": step.name, "later": later.name, "count": step.back_pressure_at}
            return Wait(WaitReason.BACK_PRESSURE, Sentence.BACK_PRESSURE, dict(facts))
        sentence = Sentence.QUEUED if is_queued else Sentence.TO_BE_PULLED
        name, limit = (step.name, step.wip_limit) if step else (_GONE, 0)
        return Wait(WaitReason.STEP_FULL, sentence, {"step": name, "limit": limit})

    def _describe(self, task: Task, reason: WaitReason) -> tuple[Sentence, dict[str, object]]:
        if reason is WaitReason.BLOCKED:
            return Sentence.BLOCKED, {"tasks": self._titles(task.blocked_by_ids or ())}
        if reason is WaitReason.NEEDS_APPROVAL and task.pending_move and not task.needs_approval:
            return Sentence.AT_A_GATE, {"step": self._step_name(task.pending_move.step_id)}
        if reason is WaitReason.NEEDS_APPROVAL and task.approval_reason:
            return Sentence[task.approval_reason], {}
        if reason is WaitReason.HELD and task.area is Area.QUEUED:
            return Sentence.HELD_IN_ITS_QUEUE, {"step": self._step_name(task.step_id)}
        if reason is WaitReason.ACTION_WAITING:
            return Sentence.ACTION_WAITING, {"text": task.action_wait}
        profile = self.profiles.get(str(_awaited_profile_id(task)))
        if reason is WaitReason.BUDGET_SPENT and task.spent_budget:
            return _describe_budget(task.spent_budget.kind, profile)
        if reason is WaitReason.PROFILE_PAUSED and profile and profile.paused_because == DAY_IS_SPENT:
            return Sentence.DAY_SPENT, {"profile": profile.name}
        if (
            reason is WaitReason.PROFILE_PAUSED
            and profile
            and profile.paused_because
            and not profile.resumes_at
        ):
            return Sentence.PROFILE_STOPPED, {"profile": profile.name}
        return Sentence[reason], {
            "step": self._step_name(task.step_id),
            "profile": profile.name if profile else _GONE,
            "limit": profile.max_concurrent_sessions if profile else 0,
            "count": MOVES_WITHOUT_A_PERSON,
        }

    def _step_name(self, step_id: str | None) -> str:
        return self.steps[step_id].name if step_id and step_id in self.steps else _GONE

    def _titles(self, task_ids: Sequence[str]) -> str:
        blockers = [self.blockers.get(task_id) for task_id in task_ids[:BLOCKERS_NAMED]]
        titles = ", ".join(f"“{limits.cut(each.title, 60)}”" if each else _GONE for each in blockers)
        return f"{titles} (+{len(task_ids) - len(blockers)})" if len(task_ids) > len(blockers) else titles


_GONE = "…"
"""Stands for a name in an old event whose row has since been deleted."""
