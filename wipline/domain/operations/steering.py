"""Records that an agent has changed what a task will be told."""

from wipline.domain.core.transaction import Transaction
from wipline.domain.model.tasks import Task
from wipline.domain.operations import cards, ceilings, turns


def record(tx: Transaction, task_id: str) -> None:
    """Puts the task under the actor's ceiling, if the actor is an agent."""
    if tx.actor.task_id is None:
        return
    before = tx.get(Task, task_id)
    after = cards.save(tx, ceilings.under_actor(tx, before))
    turn = turns.current(tx, task_id)
    if after.ceilings != before.ceilings and turn and not turn.is_handed_over:
        # Its prompt is still to be written, and it was reserved without this ceiling.
        turns.withdraw(tx, turn)
