"""The repository in a task's folder. All that it holds or says may be an agent's doing."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from wipline.plugins import Failed, Sandbox
from wipline.plugins.local.files import Files, Kind
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import ConfinedGit
from wipline.plugins.local.git_folders import FALLBACK_IDENTITY
from wipline.plugins.local.records import RepositoryRecord
from wipline.plugins.local.stores import Store

OBJECT_ID = re.compile(r"\b(?:[0-9a-f]{64}|[0-9a-f]{40})\b")
UNFINISHED_OPERATIONS = {
    *("MERGE_HEAD", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
}
_READ_STATE = """
git_dir=$(git rev-parse --git-dir)
for name in HEAD "refs/heads/$1" MERGE_HEAD; do git rev-parse -q --verify "$name^{commit}" || echo; done
git symbolic-ref -q HEAD || echo
for name in user.name user.email; do git config "$name" >/dev/null && echo || echo "$name"; done
ls "$git_dir"
"""


@dataclass(frozen=True)
class State:
    """Where a repository's HEAD and the task's branch are."""

    head: str | None
    tip: str | None
    merging: str | None
    is_on_branch: bool
    is_unfinished: bool
    """True in the middle of a merge, a rebase or the like."""
    lacking_identity: tuple[tuple[str, str], ...]
    """The settings without which git would not commit."""


@dataclass(frozen=True)
class TaskRepository:
    folder: TaskFolder
    record: RepositoryRecord
    sandbox: Sandbox

    @property
    def path(self) -> Path:
        return self.folder.path

    @property
    def files(self) -> Files:
        return Files(self.folder.path)

    @property
    def mirror(self) -> Store:
        return self.folder.mirror()

    @property
    def read_paths(self) -> list[Path]:
        return [self.folder.store_of(self.record.repository_id).objects, self.mirror.objects]

    @property
    def git(self) -> ConfinedGit:
        return ConfinedGit(self.path, top=self.folder.path, sandbox=self.sandbox, reading=self.read_paths)

    async def state(self) -> State:
        if self.files.kind(".git") is not Kind.FOLDER:
            raise Failed(
                f"{self.path / '.git'} is no longer the task's git folder. "
                "Remove what is there, and start the task, which makes it again."
            )
        said = await self.git.script("rev-parse", _READ_STATE, self.record.branch)
        head, tip, merging, current, *names = said.split("\n")
        return State(
            head=object_id(head),
            tip=object_id(tip),
            merging=object_id(merging),
            is_on_branch=current == f"refs/heads/{self.record.branch}",
            is_unfinished=not UNFINISHED_OPERATIONS.isdisjoint(names),
            lacking_identity=tuple(each for each in FALLBACK_IDENTITY.items() if each[0] in names),
        )

    async def fetch_branch(self, state: State) -> None:
        """Brings the task's branch into the mirror. If the agent went on from it elsewhere, that counts."""
        tip = state.tip
        if state.head and not (state.is_on_branch or state.is_unfinished):
            tip = state.head if not tip or await self.git.is_ancestor(tip, state.head) else tip
        if tip and tip != self.record.tip:
            await self.mirror.fetch_from(self.git, tip)
            self.record.tip = tip

    async def fork_point(self, commit: str) -> str:
        """Returns where a commit in the mirror last met the base, even if that has since been rewritten."""
        record = self.record
        found = await self.mirror.git.find("merge-base", commit, record.base_tip, record.base_commit)
        return found or record.base_commit

    async def return_to_branch(self) -> State:
        """Puts the folder back on the task's branch, since an agent may have made one of its own.

        The task's branch catches up with the agent's if it loses nothing by that.
        """
        state, branch = await self.state(), self.record.branch
        if state.is_unfinished or await self.git.run("ls-files", "-u"):
            raise Failed(f"{self.path} is in the middle of a merge or a rebase. Finish it or abort it.")
        if state.is_on_branch and state.head:
            return state
        if not state.head or (state.tip and not await self.git.is_ancestor(state.tip, state.head)):
            raise Failed(
                f"{self.path} has left its branch {branch}. Switch back to it, and bring the work along."
            )
        await self.git.run("switch", f"--force-create={branch}")
        return await self.state()

    async def remove_stale_locks(self) -> None:
        """Removes the lock files of git commands that were killed, as all are when a sandbox ends."""
        await asyncio.to_thread(self._remove_stale_locks)

    def _remove_stale_locks(self) -> None:
        found = self.files.below(".git", skipping=("objects", "lfs"))
        locks = [path for path, kind in found if path.endswith(".lock") and kind is Kind.FILE]
        for path in locks if locks and not _git_runs_in(self.folder.path) else ():
            with suppress(FileNotFoundError):
                self.files.unlink(path)


def object_id(text: str) -> str | None:
    """Returns what a confined command printed if that is an object's id, and so is safe as an argument."""
    return text if OBJECT_ID.fullmatch(text) else None


def _git_runs_in(folder: Path) -> bool:
    real = folder.resolve()
    return any(
        each.info["name"] == "git" and each.info["cwd"] and Path(each.info["cwd"]).is_relative_to(real)
        for each in psutil.process_iter(["name", "cwd"])
    )
