"""Lays out the work folder, and keeps a record and a lock for each task's folder in it."""

import asyncio
import hashlib
import json
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import AsyncFileLock

from wipline.plugins import Failed
from wipline.plugins.local.files import remove_tree, write_atomically
from wipline.plugins.local.git import printable
from wipline.plugins.local.records import Record
from wipline.plugins.local.stores import Store


@dataclass(frozen=True)
class TaskFolder:
    """A task's folder, with what the executor keeps for it elsewhere in the work folder."""

    path: Path

    @classmethod
    def of_task(cls, work_dir: Path, task_id: str) -> "TaskFolder":
        return cls(work_dir.absolute() / _file_name(task_id))

    @property
    def task_id(self) -> str:
        return self.path.name

    @property
    def own_files(self) -> Path:
        """The folder for the task's mirror and drafts."""
        return self._own_folder("tasks") / self.task_id

    def store_of(self, repository_id: str) -> Store:
        """Returns the store that all tasks of a repository borrow from."""
        return Store(self._own_folder("stores") / f"{_file_name(repository_id)}.git")

    def mirror(self, key: str = "") -> Store:
        """Returns the store of what was given to this task alone, and what came out of its folder.

        Each submodule has one of its own, by its key.
        """
        name = hashlib.sha256(os.fsencode(key)).hexdigest()[:16] if key else "mirror"
        return Store(self.own_files / f"{name}.git")

    def remove_mirror(self, key: str) -> None:
        remove_tree(self.mirror(key).path)

    def read(self) -> Record:
        try:
            return Record.model_validate(json.loads(self._record_file.read_bytes()))
        except FileNotFoundError:
            return Record()
        except ValueError as error:
            raise Failed(
                f"{self._record_file} is damaged. Delete it, move {self.path} away, and try again."
            ) from error

    def write(self, record: Record) -> None:
        # Unlike pydantic, this can store the name of a file that is not UTF-8.
        write_atomically(self._record_file, json.dumps(record.model_dump(), default=str))

    async def discard(self, record: Record) -> None:
        """Removes the folder whatever it holds. If a crash stops that, the next `lock` goes on with it."""
        record.is_disposable = True
        self.write(record)
        await asyncio.to_thread(remove_tree, self.path)
        record.is_disposable = record.is_set_up = False
        record.copied, record.launch = {}, None
        self.write(record)

    async def forget(self, record: Record) -> None:
        """Removes all that is kept for a folder that is gone, and empties its record."""
        vars(record).update(vars(Record()))
        self._record_file.unlink(missing_ok=True)
        await asyncio.to_thread(remove_tree, self.own_files)

    @asynccontextmanager
    async def lock(self) -> AsyncIterator[Record]:
        """Locks the folder against other processes, and yields its record."""
        try:
            async with self._lock(self.task_id):
                if (record := self.read()).is_disposable:
                    await self.discard(record)
                yield record
        except OSError as error:
            raise Failed(
                f"Could not work in {self.path}: {printable(str(error))}. "
                "Check the folder's permissions and free space."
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
