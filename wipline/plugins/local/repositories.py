"""The repositories in a task's folder. All that they hold or say may be an agent's doing."""

import asyncio
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from wipline.plugins import Failed, Sandbox
from wipline.plugins.local import lfs
from wipline.plugins.local.files import Files, Kind
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import ConfinedGit, Git, printable
from wipline.plugins.local.git_folders import FALLBACK_IDENTITY
from wipline.plugins.local.gitmodules import Declaration, declarations
from wipline.plugins.local.records import Record, RepositoryRecord
from wipline.plugins.local.stores import Store

OBJECT_ID = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")
UNFINISHED_OPERATIONS = {
    *("MERGE_HEAD", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
}
_READ_STATE = """
git_dir=$(git rev-parse --absolute-git-dir)
echo "$git_dir"
for name in HEAD "refs/heads/$1" MERGE_HEAD; do git rev-parse -q --verify "$name^{commit}" || echo; done
git symbolic-ref -q HEAD || echo
for name in user.name user.email; do git config "$name" >/dev/null && echo || echo "$name"; done
ls "$git_dir"
"""


@dataclass(frozen=True)
class State:
    """Where a repository's HEAD and the task's branch are."""

    git_dir: str
    head: str | None
    tip: str | None
    merging: str | None
    is_on_branch: bool
    is_unfinished: bool
    """True in the middle of a merge, a rebase or the like."""
    lacking_identity: tuple[tuple[str, str], ...]
    """The settings without which git would not commit."""


@dataclass(frozen=True, kw_only=True)
class Repository:
    """Any repository in a task's folder. A submodule with no source is only this, and is never pushed."""

    folder: TaskFolder
    folder_record: Record
    sandbox: Sandbox
    prefix: str = ""
    """A submodule's path in the task's folder, with a slash at its end."""
    key: str = ""
    """A submodule's name, after those of the submodules around it. It outlasts a change of its path."""

    @property
    def path(self) -> Path:
        return self.folder.path / self.prefix

    @property
    def name(self) -> str:
        return printable(f"the submodule {self.prefix.removesuffix('/')}" if self.prefix else str(self.path))

    @property
    def files(self) -> Files:
        return Files(self.folder.path, self.prefix)

    @property
    def object_format(self) -> str:
        return self._records[0].object_format

    @property
    def read_paths(self) -> list[Path]:
        """What all the repositories in the task's folder borrow."""
        stores = [
            store
            for record in self._records
            for store in (self.folder.store_of(record.repository_id), self.folder.mirror(record.key))
        ]
        return list(dict.fromkeys(path for store in stores for path in (store.objects, store.large_files)))

    @property
    def git(self) -> ConfinedGit:
        return ConfinedGit(self.path, top=self.folder.path, sandbox=self.sandbox, reading=self.read_paths)

    @property
    def reader(self) -> Git:
        """Reads the commits that have been brought out."""
        return self.git

    async def bring_out(self, commit: str, state: State) -> None:
        """Makes a commit readable by `reader`."""

    async def declarations(self) -> dict[str, Declaration]:
        return await declarations(self.git) if self.files.kind(".gitmodules") is Kind.FILE else {}

    def submodule(self, path: str, declared: Declaration) -> "Repository":
        key, prefix = f"{self.key}{declared.name}/", f"{self.prefix}{path}/"
        inner = Repository(
            folder=self.folder, folder_record=self.folder_record, sandbox=self.sandbox, prefix=prefix, key=key
        )
        record = self.folder_record.submodules.get(key)
        # With another address it is another repository, whatever it is called.
        return inner.with_record(record) if record and record.declared_url == declared.url else inner

    def with_record(self, record: RepositoryRecord) -> "TaskRepository":
        return TaskRepository(
            folder=self.folder,
            folder_record=self.folder_record,
            sandbox=self.sandbox,
            prefix=self.prefix,
            key=self.key,
            record=record,
        )

    def check_git_folder(self) -> None:
        """Raises `Failed` if `.git` is gone, or could lead to another repository."""
        if self.files.kind(".git") not in ((Kind.FOLDER, Kind.FILE) if self.prefix else (Kind.FOLDER,)):
            raise Failed(
                f"{printable(str(self.path / '.git'))} is no longer the task's git folder. "
                "Remove what is there, and send the task a message, which makes it again."
            )

    async def state(self) -> State:
        self.check_git_folder()
        branch = self._records[0].branch
        said = await self.git.script("rev-parse", _READ_STATE, branch)
        git_dir, head, tip, merging, current, *names = said.split("\n")
        return State(
            git_dir=git_dir,
            head=object_id(head),
            tip=object_id(tip),
            merging=object_id(merging),
            is_on_branch=current == f"refs/heads/{branch}",
            is_unfinished=not UNFINISHED_OPERATIONS.isdisjoint(names),
            lacking_identity=tuple(each for each in FALLBACK_IDENTITY.items() if each[0] in names),
        )

    async def refuse_if_unfinished(self, state: State) -> None:
        if state.is_unfinished or await self.git.run("ls-files", "--unmerged"):
            raise Failed(f"A merge or a rebase is unfinished in {self.name}. Finish it or abort it.")

    async def remove_stale_locks(self) -> None:
        """Removes the lock files of git commands that were killed, as all are when a sandbox ends."""
        await asyncio.to_thread(self._remove_stale_locks)

    def _remove_stale_locks(self) -> None:
        found = self.files.below(".git", skipping=("objects", "lfs"))
        locks = [path for path, kind in found if path.endswith(".lock") and kind is Kind.FILE]
        for path in locks if locks and not _git_runs_in(self.folder.path) else ():
            with suppress(FileNotFoundError):
                self.files.unlink(path)

    @property
    def _records(self) -> list[RepositoryRecord]:
        return self.folder_record.repositories


@dataclass(frozen=True, kw_only=True)
class TaskRepository(Repository):
    """A repository that the executor made from a source: the task's own, or one of its submodules."""

    record: RepositoryRecord

    @classmethod
    def of(cls, folder: TaskFolder, record: Record, sandbox: Sandbox) -> "TaskRepository | None":
        """Returns the task's own repository, if it has one."""
        outermost = Repository(folder=folder, folder_record=record, sandbox=sandbox)
        return outermost.with_record(record.repository) if record.repository else None

    @property
    def mirror(self) -> Store:
        return self.folder.mirror(self.record.key)

    @property
    def reader(self) -> Git:
        return self.mirror.git

    async def bring_out(self, commit: str, state: State) -> None:
        await self.mirror.fetch_from(self.git, commit)
        git_dir = os.path.relpath(state.git_dir, self.folder.path.resolve())
        await lfs.bring_out(Files(self.folder.path), git_dir, self.mirror, self.record, commit)

    async def fetch_branch(self, state: State) -> None:
        """Brings the task's branch into the mirror. If the agent went on from it elsewhere, that counts."""
        tip = state.head if self.prefix else state.tip
        if state.head and tip != state.head and not state.is_unfinished:
            tip = state.head if not tip or await self.git.is_ancestor(tip, state.head) else tip
        if tip and tip != self.record.tip:
            await self.bring_out(tip, state)
            self.record.tip = tip

    async def has_own_commits(self) -> bool:
        return bool(
            await self.reader.run("rev-list", "-1", self.record.tip, "--not", *self.record.given_commits)
        )

    async def fork_point(self, commit: str) -> str:
        """Returns where a commit in the mirror last met the base, even if that has since been rewritten."""
        record = self.record
        return (
            await self.reader.find("merge-base", commit, record.base_tip, record.base_commit)
            or record.base_commit
        )

    async def return_to_branch(self) -> State:
        """Puts the folder back on the task's branch, since an agent may have made one of its own.

        The task's branch catches up with the agent's if it loses nothing by that.
        """
        state, branch = await self.state(), self.record.branch
        await self.refuse_if_unfinished(state)
        if state.is_on_branch and state.head:
            return state
        if not state.head or (state.tip and not await self.git.is_ancestor(state.tip, state.head)):
            raise Failed(
                f"{self.path} has left its branch {branch}. Switch back to it, and bring the work along."
            )
        await self.git.run("switch", f"--force-create={branch}")
        return await self.state()

    @property
    def _records(self) -> list[RepositoryRecord]:
        return [self.record, *self.folder_record.repositories]


def object_id(text: str) -> str | None:
    """Returns what a confined command printed if that is an object's id, and so is safe as an argument."""
    return text if OBJECT_ID.fullmatch(text) else None


def _git_runs_in(folder: Path) -> bool:
    real = folder.resolve()
    return any(
        each.info["name"] == "git" and each.info["cwd"] and Path(each.info["cwd"]).is_relative_to(real)
        for each in psutil.process_iter(["name", "cwd"])
    )
