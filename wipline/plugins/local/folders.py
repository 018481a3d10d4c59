"""Lays out the work folder, and keeps a record and a lock for each task's folder in it."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock
from pydantic import BaseModel, ValidationError

from wipline.plugins import Failed


class WorktreeRecord(BaseModel):
    repository_id: str
    git_dir: Path
    branch: str
    base_commit: str | None = None
    """The commit that the task's diff starts from.

    It is None until the worktree is complete and fit for an agent.
    """
    followed: tuple[str, str] | None = None
    """The ref and the revision that the branch was last brought up to."""


class Record(BaseModel):
    is_set_up: bool = False
    worktree: WorktreeRecord | None = None


@dataclass(frozen=True)
class TaskFolder:
    """A task's folder, with its record and its lock.

    The record is kept outside the folder, where it is neither committed nor taken for work.
    """

    path: Path

    @classmethod
    def of_task(cls, work_dir: Path, task_id: str) -> "TaskFolder":
        return cls(work_dir.absolute() / _file_name(task_id))

    @property
    def task_id(self) -> str:
        return self.path.name

    def clone_of(self, repository_id: str) -> Path:
        """Returns the path of the clone that all tasks of a remote repository share."""
        return self._own_folder("repositories") / f"{_file_name(repository_id)}.git"

    def read(self) -> Record:
        try:
            return Record.model_validate_json(self._record_file.read_bytes())
        except FileNotFoundError:
            return Record()
        except ValidationError as error:
            raise Failed(
                f"{self._record_file} is damaged. Delete it, move {self.path} away, and try again."
            ) from error

    def write(self, record: Record) -> None:
        draft = self._record_file.with_suffix(".draft")
        draft.write_text(record.model_dump_json(), encoding="utf-8")
        draft.replace(self._record_file)

    async def _discard_if_half_made(self) -> None:
        worktree = self.read().worktree
        if worktree and not worktree.base_commit and self.path.exists():
            await asyncio.to_thread(shutil.rmtree, self.path)

    def delete_record(self) -> None:
        self._record_file.unlink(missing_ok=True)

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[None]:
        """Locks the folder against other processes, and first discards a worktree that a crash left half
        made.
        """
        try:
            async with self._lock(self.task_id):
                await self._discard_if_half_made()
                yield
        except OSError as error:
            raise Failed(
                f"Could not work in {self.path}: {error}. Check the folder's permissions and free space."
            ) from error

    def repository_lock(self, git_dir: Path) -> AsyncFileLock:
        return self._lock(hashlib.sha256(bytes(git_dir.resolve())).hexdigest())

    def _lock(self, name: str) -> AsyncFileLock:
        # An attempt never blocks, and one in a thread could win the lock after its task was cancelled.
        return AsyncFileLock(self._own_folder("locks") / name, run_in_executor=False)

    @property
    def _record_file(self) -> Path:
        return self._own_folder("places") / f"{self.task_id}.json"

    def _own_folder(self, name: str) -> Path:
        folder = self.path.parent / ".wipline" / name
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder


def _file_name(identifier: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", identifier):
        raise Failed(f"{identifier!r} cannot name a folder. Use an id of letters, digits and hyphens.")
    return identifier
