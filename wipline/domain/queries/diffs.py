"""Reads a task's stored diffs: a page of files, their patches, and the files that differ between two."""

from collections.abc import Sequence

import sqlalchemy as sa

from wipline.domain.core.rows import fetch
from wipline.domain.model.diffs import DiffFile, StoredDiff, diff_files, is_in


def files_from(connection: sa.Connection, diff: StoredDiff, key: str, count: int) -> list[DiffFile]:
    """Returns the diff's files in order, from the first whose key is not before this one."""
    files = diff_files.select().where(
        diff_files.c.task_id == diff.task_id, diff_files.c.path_key >= key, is_in(diff.id)
    )
    return fetch(connection, DiffFile, files.order_by(diff_files.c.path_key).limit(count))


def files_only_in(connection: sa.Connection, diff: StoredDiff, other: StoredDiff) -> Sequence[DiffFile]:
    """Returns the entries of one of a task's diffs that another of them does not share."""
    own = sa.and_(diff_files.c.task_id == diff.task_id, is_in(diff.id), ~is_in(other.id))
    return fetch(connection, DiffFile, diff_files.select().where(own))
