"""A task's diff: as a runner reports it, and as it is stored, a file at a time."""

import hashlib
from collections.abc import Collection

import msgspec
import sqlalchemy as sa

from wipline.domain.core import limits
from wipline.domain.core.rows import Row, table_of
from wipline.domain.model.patches import ChangedFile, files_in

_KEY_CHARACTERS = 400


class FilePatch(msgspec.Struct, frozen=True, gc=False):
    file: ChangedFile
    text: str
    digest: str


class Diff(msgspec.Struct, frozen=True):
    """A diff that is ready to store. `Diff.parse` takes time, so it is called outside the writer."""

    patches: tuple[FilePatch, ...]
    version: str
    digest: str

    @classmethod
    def parse(cls, text: str, version: str, generated: Collection[str] = ()) -> "Diff":
        patches = tuple(
            FilePatch(file, patch, _digest_of(f"{file.is_generated}{patch}"))
            for file, patch in files_in(limits.cut(text, len(text)), generated)
        )
        return cls(patches, version, _digest_of("".join(patch.digest for patch in patches)))


class StoredDiff(Row, frozen=True, kw_only=True):
    """One state of a task's diff. `Task.diff_id` names one, or a `LongText` if release 0.1 stored it."""

    workspace_id: str
    task_id: str
    version: str
    digest: str
    file_count: int
    added: int
    removed: int


class DiffFile(Row, frozen=True, kw_only=True):
    """A file's entry in each of a task's diffs from `since_id`, and before `until_id`. Ids sort by time."""

    is_bulky = True

    workspace_id: str
    task_id: str
    path_key: str
    since_id: str
    digest: str
    file: ChangedFile
    until_id: str | None = None


class Patch(Row, frozen=True, kw_only=True):
    """The lines of the `DiffFile` that has the same id."""

    is_bulky = True

    workspace_id: str
    text: str


stored_diffs = table_of(StoredDiff, "diffs", "diff", sa.Index("diffs_by_task", "task_id"))
diff_files = table_of(DiffFile, "diff_files", "file", sa.Index("diff_files_by_path", "task_id", "path_key"))
patches = table_of(Patch, "patches", "patch")


def path_key(path: str) -> str:
    """Returns a text that sorts files by path, and is short enough for an index and a cursor."""
    return path if len(path) <= _KEY_CHARACTERS else path[:_KEY_CHARACTERS] + _digest_of(path)


def is_in(diff_id: str) -> sa.ColumnElement[bool]:
    """Makes the condition that one of a task's files belongs to this diff of it."""
    until = diff_files.c.until_id
    return sa.and_(diff_files.c.since_id <= diff_id, sa.or_(until.is_(None), until > diff_id))


def _digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
