"""Brings a workspace to rest after a command: no free slot beside a waiter, no idle agent beside its work."""

from collections.abc import Sequence

from wipline.domain.core.transaction import Transaction
from wipline.domain.engine.advancing import advance
from wipline.domain.model.tasks import Task
from wipline.domain.operations.admission import promote
from wipline.domain.operations.cards import Unsettled
from wipline.domain.operations.profiles import first_waiter_for


def settle(tx: Transaction) -> None:
    """Promotes waiters and advances tasks, until neither has anything left to do."""
    # Promotions come before each advance, so that an automatic move never passes a waiter.
    promote(tx)
    while task_id := _next_to_advance(tx):
        advance(tx, task_id)
        promote(tx)


def settle_and_get(tx: Transaction, task_ids: Sequence[str]) -> list[Task]:
    """Settles, and returns the tasks as the command will leave them."""
    settle(tx)
    return [tx.get(Task, task_id) for task_id in task_ids]


def _next_to_advance(tx: Transaction) -> str | None:
    unsettled = tx.cached(Unsettled)
    # Those who waited for a profile go first, or a session with a backlog would never let go of it.
    for profile_id in list(unsettled.profile_ids):
        if waiter := first_waiter_for(tx, profile_id):
            return waiter.id
        del unsettled.profile_ids[profile_id]
    return unsettled.task_ids.popleft() if unsettled.task_ids else None
