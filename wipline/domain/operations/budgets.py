"""Counts turns, tokens and cost against budgets, and refills them.

A function that takes a task returns it, for the caller to save. The engine stops and releases tasks.
"""

from collections.abc import Iterable

import sqlalchemy as sa

from wipline.domain.core.rows import replace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.budgets import SharedBudget, SpentBudget, Tally, spent_budget, tokens_in
from wipline.domain.model.profiles import AgentProfile
from wipline.domain.model.sessions import Turn, Usage
from wipline.domain.model.tasks import Task, tasks
from wipline.domain.operations import cards, profiles

_SHARES = tasks.c.shared_budget_id == sa.bindparam("budget")
_STOPPED = tasks.select().where(tasks.c.spent_budget.is_not(None))
_STOPPED_IN_A_WORKSPACE = _STOPPED.where(tasks.c.workspace_id == sa.bindparam("workspace"))
_STOPPED_BY_A_BUDGET = _STOPPED.where(_SHARES)
_ANY_SHARER = tasks.select().where(_SHARES).limit(1)
_UNUSED = Tally()
_MOST_COST = 2**31
"""More than any budget. A cost is an agent's word, and a sum that overflowed could not be stored."""


def tally_of(tx: Transaction, task: Task) -> Tally:
    if task.shared_budget_id:
        return tx.get(SharedBudget, task.shared_budget_id).tally
    return task.tally or _UNUSED


def with_tally(tx: Transaction, task: Task, tally: Tally) -> Task:
    if task.shared_budget_id is None:
        return replace(task, tally=None if tally == _UNUSED else tally)
    tx.put(SharedBudget(id=task.shared_budget_id, workspace_id=tx.workspace_id, tally=tally))
    return task


def share(tx: Transaction, maker_id: str, made: Task) -> Task:
    """Puts a new task on its maker's budget."""
    maker = tx.get(Task, maker_id)
    if maker.shared_budget_id is None:
        sharing = replace(maker, shared_budget_id=maker.id, tally=None)
        maker = cards.save(tx, with_tally(tx, sharing, tally_of(tx, maker)))
    return replace(made, shared_budget_id=maker.shared_budget_id)


def count_turns(tx: Transaction, task: Task, by: int) -> Task:
    tally = tally_of(tx, task)
    if by < 0:
        _mark_stopped_sharers(tx, task)
    return with_tally(tx, task, replace(tally, turns=max(tally.turns + by, 0)))


def refill(tx: Transaction, task: Task) -> Task:
    """Gives the task's budget all its turns again."""
    tally = tally_of(tx, task)
    if not (tally.turns or tally.ran_too_long):
        return task
    _mark_stopped_sharers(tx, task)
    return with_tally(tx, task, replace(tally, turns=0, ran_too_long=False))


def charge(tx: Transaction, turn: Turn, usage: Usage) -> Turn:
    """Takes a turn's usage so far, and counts what is new in it for its task and its profile's day."""
    counted = turn.usage or Usage()
    tokens = max(tokens_in(usage) - tokens_in(counted), 0)
    cost = min(max((usage.cost or 0) - (counted.cost or 0), 0), _MOST_COST)
    if tokens or cost:
        task = tx.get(Task, turn.task_id)
        tally = tally_of(tx, task)
        tally = replace(tally, tokens=tally.tokens + tokens, cost=round(tally.cost + cost, 8))
        cards.save(tx, with_tally(tx, task, tally))
        if profile := tx.find(AgentProfile, turn.agent_profile_id or ""):
            profiles.charge(tx, profile, tokens, cost)
    return tx.put(replace(turn, usage=usage))


def spent_under(tx: Transaction, task: Task, profile: AgentProfile | None) -> SpentBudget | None:
    """Returns the limit that keeps the task from another turn under this profile."""
    return spent_budget(tally_of(tx, task), profile) if profile else None


def mark_all_stopped(tx: Transaction) -> None:
    """Has `settle` look again at each task that a budget has stopped, after a limit has changed."""
    _mark(tx, tx.select(Task, _STOPPED_IN_A_WORKSPACE, workspace=tx.workspace_id))


def delete_unused(tx: Transaction, deleted: Iterable[Task]) -> None:
    """Deletes the shared budgets that only these tasks were on."""
    for budget_id in {task.shared_budget_id for task in deleted if task.shared_budget_id}:
        if not tx.select(Task, _ANY_SHARER, budget=budget_id):
            tx.delete_by_id(SharedBudget, budget_id)


def _mark_stopped_sharers(tx: Transaction, task: Task) -> None:
    if task.shared_budget_id:
        _mark(tx, tx.select(Task, _STOPPED_BY_A_BUDGET, budget=task.shared_budget_id))


def _mark(tx: Transaction, stopped: Iterable[Task]) -> None:
    for task_id in sorted(task.id for task in stopped):
        cards.mark_for_advance(tx, task_id)
