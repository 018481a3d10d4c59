"""Remembers the keys that callers give their commands, so that one which is sent again acts only once."""

from wipline.domain.core import limits
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.messages import UsedKey


def task_id_of_repeat(tx: Transaction, scope: str, key: str | None) -> str | None:
    """Returns the task of the command that used this key in this scope, or None if none has."""
    if key is None:
        return None
    limits.check_name(key, limits.EXTERNAL_ID, "idempotency_key")
    used = tx.find(UsedKey, tx.derived_id("key", scope, key))
    return used.task_id if used else None


def record(tx: Transaction, scope: str, key: str | None, task_id: str) -> None:
    """Marks the key as used, until the task is deleted."""
    if key is not None:
        tx.put(UsedKey(id=tx.derived_id("key", scope, key), workspace_id=tx.workspace_id, task_id=task_id))
