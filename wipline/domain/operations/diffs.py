"""Stores a task's diff, reads one file of it, and deletes it."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.core import texts
from wipline.domain.core.rows import fetch, replace
from wipline.domain.core.storage.lookups import among
from wipline.domain.core.transaction import Transaction
from wipline.domain.model.diffs import Diff, DiffFile, Patch, StoredDiff, diff_files, patches, path_key
from wipline.domain.model.patches import files_in
from wipline.domain.model.tasks import Task

_PRESENT = diff_files.select().where(
    diff_files.c.task_id == sa.bindparam("task"), diff_files.c.until_id.is_(None)
)


def record(tx: Transaction, task: Task, diff: Diff | None) -> Task:
    """Stores the files that have changed, and returns the task with this diff, for the caller to save."""
    if diff is None:
        return task
    last = tx.find(StoredDiff, task.diff_id) if task.diff_id else None
    if last and (last.digest, last.version) == (diff.digest, diff.version):
        return replace(task, version=diff.version)
    stored = StoredDiff(
        id=tx.new_id(),
        workspace_id=tx.workspace_id,
        task_id=task.id,
        version=diff.version,
        digest=diff.digest,
        file_count=len(diff.patches),
        added=sum(patch.file.added for patch in diff.patches),
        removed=sum(patch.file.removed for patch in diff.patches),
    )
    # Not through the cache, which so many rows would empty.
    present = fetch(tx.flush(), DiffFile, _PRESENT, {"task": task.id}) if task.diff_id else []
    outdated = {row.digest: row for row in present}
    for patch in diff.patches:
        if outdated.pop(patch.digest, None) is None:
            row = DiffFile(
                id=tx.new_id(),
                workspace_id=tx.workspace_id,
                task_id=task.id,
                path_key=path_key(patch.file.path),
                since_id=stored.id,
                digest=patch.digest,
                file=patch.file,
            )
            tx.put(Patch(id=tx.put(row).id, workspace_id=tx.workspace_id, text=patch.text))
    for row in outdated.values():
        tx.put(replace(row, until_id=stored.id))
    return replace(task, diff_id=tx.put(stored).id, version=diff.version)


def patch_of(tx: Transaction, task: Task, path: str) -> str | None:
    """Returns a file's patch in the task's diff, or None if the task does not change that file."""
    if task.diff_id is None:
        return None
    if tx.find(StoredDiff, task.diff_id) is None:
        whole = texts.read(tx, "", task.diff_id)
        return next((patch for file, patch in files_in(whole) if file.path == path), None)
    rows = tx.select(DiffFile, _PRESENT.where(diff_files.c.path_key == path_key(path)), task=task.id)
    return tx.get(Patch, rows[0].id).text if rows else None


def erase(tx: Transaction, task_ids: Sequence[str]) -> None:
    if stored := tx.select_by(StoredDiff, "task_id", *task_ids):
        theirs = among(diff_files.c.task_id, task_ids)
        file_ids = tx.flush().scalars(sa.select(diff_files.c.id).where(theirs))
        tx.execute(patches.delete().where(among(patches.c.id, file_ids)))
        tx.execute(diff_files.delete().where(theirs))
    for row in stored:
        tx.delete(row)
