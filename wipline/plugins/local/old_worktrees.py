"""Turns a linked worktree of release 0.1 into a repository of its own, with all its work.

The worktree's `.git` file is never read. The new git folder is made outside, and moved in at the end, so a
crash at any point leaves either the worktree as it was, or a draft that is ready to move.
"""

import asyncio
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from wipline.plugins import Checkout, Failed, Sandbox
from wipline.plugins.local import lfs
from wipline.plugins.local.files import Files, Kind, remove_tree
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import PlainGit, lines
from wipline.plugins.local.git_folders import draft_git_folder, refs_to_give
from wipline.plugins.local.gitmodules import git_folders_under
from wipline.plugins.local.records import Record, RepositoryRecord, WorktreeRecord
from wipline.plugins.local.repositories import OBJECT_ID, TaskRepository
from wipline.plugins.local.sources import Source, names_under, open_source
from wipline.plugins.local.stores import Store, borrowing

_LINKS_TO_THE_SOURCE = ("gitdir", "commondir", "locked", "config.worktree", "config", "objects", "reftable")
_CLONES_CONFIG = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n"
_OWN_REFS = "refs/worktree/wipline"
_RELINK = 'git config --file "$1/config" core.worktree "$2"; rm -f "$2/.git"; echo "gitdir: $1" >"$2/.git"'


@dataclass(frozen=True)
class _Worktree:
    folder: TaskFolder
    record: WorktreeRecord
    admin: str | None
    """Its folder under the source's git folder, unless git has pruned that."""

    @property
    def is_of_a_clone(self) -> bool:
        clones = self.folder.path.parent / ".wipline/repositories"
        return self.record.git_dir.parent.resolve() == clones.resolve()

    @property
    def files(self) -> Files:
        return Files(self.record.git_dir, self.admin or "worktrees/.pruned")


async def convert_worktree(folder: TaskFolder, record: Record, sandbox: Sandbox) -> None:
    assert record.worktree
    old = _Worktree(folder, record.worktree, _admin_of(folder, record.worktree.git_dir))
    if not old.record.base_commit:
        await folder.discard(record)
    elif not record.repository and (old.record.git_dir.is_dir() or folder.path.exists()):
        record.repository = await _draft(old, old.record.base_commit)
        folder.write(record)
    if (repository := TaskRepository.of(folder, record, sandbox)) and folder.path.is_dir():
        await _move_in(old, repository)
    if old.admin:
        await asyncio.to_thread(remove_tree, old.record.git_dir / old.admin)
    record.worktree = None
    folder.write(record)


def _admin_of(folder: TaskFolder, git_dir: Path) -> str | None:
    """Finds the worktree by the path that git noted for it, or else by its name."""
    files, ours = Files(git_dir), folder.path.resolve() / ".git"
    admins = [path for path, kind in files.entries("worktrees").items() if kind is Kind.FOLDER]
    noted = (
        path
        for path in admins
        if os.path.normpath(git_dir / path / _line(files, f"{path}/gitdir")) == str(ours)
    )
    return next(noted, None) or next((path for path in admins if path == f"worktrees/{folder.task_id}"), None)


async def _draft(old: _Worktree, base_commit: str) -> RepositoryRecord:
    folder, git_dir = old.folder, old.record.git_dir
    if not git_dir.is_dir():
        raise Failed(
            f"{folder.path} has its history in {git_dir}, which is gone. Put that back, and try again."
        )
    await asyncio.to_thread(remove_tree, folder.own_files)
    if old.is_of_a_clone:
        async with folder.repository_lock(git_dir):
            await asyncio.to_thread(_distrust, git_dir)
    checkout = Checkout(repository_id=old.record.repository_id, path=git_dir, local_base=True)
    async with open_source(folder, checkout) as source:
        has_a_remote = old.is_of_a_clone or "remote.origin.url" in source.config
        source.git = source.git.with_config(GIT_ALLOW_PROTOCOL="")
        mirror, draft = folder.mirror(), folder.own_files / "draft"
        given = await _refs_given(old, source, base_commit)
        await source.lend([] if old.is_of_a_clone else [base_commit, *given.values()])
        await mirror.create(source.object_format, source.store)
        head = await _head_of(old, source)
        branches = _branches_visited(old, source, head)
        stashes = await _stashes_of(old, source, branches)
        await draft_git_folder(draft, source, mirror, given | branches, head)
        await asyncio.to_thread(_copy_state, old, draft)
        start, pushed = [await _own_ref(old, source, name) for name in ("start", "pushed")]
        tip = branches.get(f"refs/heads/{old.record.branch}") or start or base_commit
        if old.is_of_a_clone:
            await asyncio.to_thread(_link_objects, git_dir, mirror)
        else:
            kept = [
                tip,
                *branches.values(),
                *(commit for commit, _ in stashes),
                *filter(None, (start, pushed)),
            ]
            await _copy_objects(source, mirror, draft, [*kept, *OBJECT_ID.findall(head)])
        if mirror.shallow:
            (draft / "shallow").write_text(lines(mirror.shallow))
        git = PlainGit(draft).with_config(("core.bare", "true"))
        for commit, message in reversed(stashes):
            await git.run("update-ref", "--create-reflog", "-m", message, "refs/stash", commit)
        if not (draft / "index").exists():
            await git.run("read-tree", "HEAD" if await git.commit_at("HEAD") else tip)
        await mirror.git.run("update-ref", "refs/base", base_commit)
        for commit in {base_commit, *branches.values(), *(commit for commit, _ in stashes)}:
            await lfs.lend(source, mirror, commit, mirror)
        current = None if has_a_remote else await source.git.find("symbolic-ref", "HEAD")
        return RepositoryRecord(
            repository_id=old.record.repository_id,
            source=source.store.path if old.is_of_a_clone else git_dir,
            address=source.address,
            object_format=source.object_format,
            is_local=not has_a_remote,
            branch=old.record.branch,
            base_name=None if current in branches else current,
            base_tip=base_commit,
            base_commit=base_commit,
            start=start or base_commit,
            tip=tip,
            shown=None if old.is_of_a_clone else tip,
            pushed=pushed,
            followed=old.record.followed,
        )


def _distrust(clone: Path) -> None:
    """Removes whatever makes git run a command or read elsewhere. Every old agent could write the clone."""
    files = Files(clone)
    for name in ("config", "commondir", "objects/info/alternates", ".git"):
        if files.kind(name) is Kind.FOLDER:
            remove_tree(clone / name)
        elif files.kind(name):
            files.unlink(name)
    for path, kind in list(files.below("")):
        if kind in (Kind.LINK, Kind.SPECIAL):
            files.unlink(path)
    (clone / "config").write_text(_CLONES_CONFIG)


async def _refs_given(old: _Worktree, source: Source, base_commit: str) -> dict[str, str]:
    given = await refs_to_give(source, base_commit, None)
    tracked = {f"refs/remotes/origin/{name}": commit for name, commit in source.tracked_branches().items()}
    return given | tracked


async def _head_of(old: _Worktree, source: Source) -> str:
    """Returns the branch that the worktree is on, or its commit if it is on none."""
    ref = f"{old.admin}/HEAD"
    found = old.admin and (
        await source.git.find("symbolic-ref", "-q", ref) or await source.git.commit_at(ref)
    )
    return found or f"refs/heads/{old.record.branch}"


async def _own_ref(old: _Worktree, source: Source, name: str) -> str | None:
    return await source.git.commit_at(f"{old.admin}/{_OWN_REFS}/{name}") if old.admin else None


def _branches_visited(old: _Worktree, source: Source, head: str) -> dict[str, str]:
    """Returns the task's branch, and the others that the worktree has been on."""
    names = {old.record.branch, head.removeprefix("refs/heads/")}
    names.update(
        re.findall(r"\tcheckout: moving from \S+ to (\S+)$", old.files.text("logs/HEAD"), re.MULTILINE)
    )
    branches = names_under("refs/heads/", source.refs)
    return {f"refs/heads/{name}": branches[name] for name in names if name in branches}


async def _stashes_of(old: _Worktree, source: Source, branches: dict[str, str]) -> list[tuple[str, str]]:
    """Returns the stashes that were made in the worktree, the newest first. All worktrees share one list."""
    been_at = set(OBJECT_ID.findall(old.files.text("logs/HEAD")))
    listing = ("log", "--walk-reflogs", "--no-show-signature", "--format=%H %P%x09%gs", "refs/stash", "--")
    stashes = []
    for line in filter(None, (await source.git.find(*listing) or "").split("\n")):
        commits, _, message = line.partition("\t")
        commit, *parents = commits.split()
        made_on = re.match(r"(?:WIP on|On) ([^ :]+):", message)
        if made_on and made_on[1] == old.record.branch:
            stashes.append((commit, message))
        elif been_at.intersection(parents[:1]) and (not made_on or f"refs/heads/{made_on[1]}" in branches):
            stashes.append((commit, message or "stash"))
    return stashes


def _copy_state(old: _Worktree, draft: Path) -> None:
    """Copies the index, the reflog, a stopped merge or rebase, and the submodules' git folders."""
    for path, kind in old.files.below(""):
        is_a_link = path.split("/")[0] in _LINKS_TO_THE_SOURCE or path.startswith("refs/worktree")
        if is_a_link or path == "HEAD" or path.endswith(".lock"):
            continue
        if kind is Kind.FOLDER:
            (draft / path).mkdir(exist_ok=True)
        elif kind is Kind.FILE:
            with old.files.open(path) as theirs, (draft / path).open("wb") as ours:
                shutil.copyfileobj(theirs, ours)
                ours.flush()
                # Git compares the index's time with each file's, to know which it must read again.
                times = os.fstat(theirs.fileno())
                os.utime(ours.fileno(), ns=(times.st_atime_ns, times.st_mtime_ns))


async def _copy_objects(source: Source, mirror: Store, draft: Path, commits: list[str]) -> None:
    """Copies these commits, and each object that the index or another file of the git folder names."""
    files = Files(draft)
    texts = [path for path, kind in files.below("", ("modules", "objects", "index")) if kind is Kind.FILE]
    named = {name for path in texts if path != "shallow" for name in OBJECT_ID.findall(files.text(path))}
    await source.give(mirror, *commits[:1])
    await mirror.copy_from(source.git_dir, await source.git.existing({*commits, *named}), source.store)
    git = borrowing(PlainGit(draft), source.git_dir).with_config(("core.bare", "true"))
    indexed = await git.run(
        "rev-list", "--objects", "--no-object-names", "--indexed-objects", "--missing=allow-any"
    )
    if lacking := set(indexed.split()) - set(await mirror.git.existing(indexed.split())):
        await mirror.copy_objects(source.git_dir, lacking)


def _link_objects(clone: Path, mirror: Store) -> None:
    """Gives the task all of an old clone's objects. They stay out of the store, as any could be forged."""
    files = Files(clone)
    for path, kind in (*files.below("objects", skipping=["info"]), *files.below("lfs/objects")):
        if kind is Kind.FOLDER:
            (mirror.path / path).mkdir(exist_ok=True)
        else:
            try:
                os.link(clone / path, mirror.path / path)
            except OSError:
                shutil.copyfile(clone / path, mirror.path / path)


async def _move_in(old: _Worktree, repository: TaskRepository) -> None:
    files, git_dir = repository.files, repository.path / ".git"
    # A folder there is either the draft, moved before a crash, or a repository that the agent made itself.
    if files.kind(".git") is not Kind.FOLDER and (old.folder.own_files / "draft").exists():
        if files.kind(".git"):
            files.unlink(".git")
        files.move_in(old.folder.own_files / "draft", ".git")
    for module in git_folders_under(old.files, "modules"):
        if noted := re.search(r"^\s*worktree = (.+)$", old.files.text(f"{module}/config"), re.MULTILINE):
            tree = Path(os.path.normpath(old.record.git_dir / str(old.admin) / module / noted[1].strip('"')))
            inside = os.path.relpath(tree, repository.path.resolve())
            if files.kind(inside) is Kind.FOLDER and files.kind(f"{inside}/.git") in (Kind.FILE, None):
                await repository.git.script(
                    "config", _RELINK, str(git_dir / module), str(repository.path / inside)
                )


def _line(files: Files, path: str) -> str:
    return files.text(path).removesuffix("\n").replace("\0", "")
