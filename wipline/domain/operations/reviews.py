"""Checks that a person saw a task's present files, and records what they have reviewed."""

from collections.abc import Sequence

from wipline.domain.core.refusals import Code, Refusal
from wipline.domain.core.storage.lookups import in_workspace
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.diffs import StoredDiff
from wipline.domain.model.reviews import Comment, LastReview, reviewer_key
from wipline.domain.model.tasks import IN_PROGRESS, Task


def require_version(task: Task, version: str) -> None:
    """Refuses unless the task's files are those of this version. The empty one means that it has none."""
    if version != (task.version or ""):
        raise Refusal(Code.STALE, "The files have changed since that version. Look at them again.", "version")
    if task.work in IN_PROGRESS:
        message = "The agent is at work, and may be changing the files. Look again when its turn has ended."
        raise Refusal(Code.STALE, message, "version")


def diff_id_at(tx: Transaction, task: Task, version: str | None) -> str | None:
    """Returns the task's latest diff that has this version, or with no version its present one."""
    if version is None or version == (task.version or ""):
        return task.diff_id
    stored = [diff.id for diff in tx.select_by(StoredDiff, "task_id", task.id) if diff.version == version]
    return stored[-1] if stored else None


def record(tx: Transaction, task_id: str, diff_id: str | None) -> None:
    """Records that the actor has reviewed this diff."""
    if diff_id:
        key = reviewer_key(tx.actor)
        row_id = tx.derived_id("review", task_id, key)
        tx.put(
            LastReview(
                id=row_id, workspace_id=tx.workspace_id, task_id=task_id, reviewer_key=key, diff_id=diff_id
            )
        )


def erase(tx: Transaction, task_ids: Sequence[str]) -> None:
    for row in [
        row for row_type in (Comment, LastReview) for row in tx.select_by(row_type, "task_id", *task_ids)
    ]:
        tx.delete(row)


def erase_of_reviewer(tx: Transaction, token_id: str) -> None:
    """Deletes a token's draft comments and its marks of what it has reviewed, which no other can read."""
    for row_type in (Comment, LastReview):
        table = row_type.table
        own = table.select().where(
            in_workspace(tx.workspace_id, table.c.id), table.c.reviewer_key == token_id
        )
        for row in tx.select(row_type, own):
            tx.delete(row)
