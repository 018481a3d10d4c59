"""Moves a base forward by compare-and-swap: on its remote, or in the user's repository and checkout."""

import asyncio
import os
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local import lfs
from wipline.plugins.local.files import named
from wipline.plugins.local.git import Git, Outcome, printable
from wipline.plugins.local.repositories import UNFINISHED_OPERATIONS, TaskRepository
from wipline.plugins.local.sources import Source, open_source

UNDO_TRIES = 20
"""Whoever won a race for the user's branch may still have its index locked."""
_FAST_FORWARD = (
    *("merge", "--quiet", "--ff-only"),
    *("--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"),
)


class BaseMoved(Exception):
    """Raised when the base is not, or will not be, the commit that a candidate was built on."""


async def move_base(repository: TaskRepository, checkout: Checkout, old: str, new: str) -> str | None:
    """Moves the base from one commit to the next, or returns what of the user's is in the way."""
    own = repository.record
    ref = str(own.base_name)
    async with open_source(repository.folder, checkout) as source:
        await _require_at(source, ref, old)
        # It gets no ref of its own, which a crash would leave in the user's repository.
        await source.take(repository.mirror, new)
        await lfs.upload(source, repository.mirror, own)
        if not source.remote:
            return await _move_local(source, ref, old, new)
        await _push(source, ref, old, new)
        return None


async def _require_at(source: Source, ref: str, commit: str) -> None:
    await (source.ask_remote(with_default=False) if source.remote else source.read_refs())
    found = (source.remote_refs or {} if source.remote else source.refs).get(ref)
    if found is None:
        raise Failed(f"{source.address} no longer has {_branch(ref)}. Make it again.", is_final=True)
    if found != commit:
        raise BaseMoved


async def _push(source: Source, ref: str, old: str, new: str) -> None:
    assert source.remote
    try:
        await source.remote.push(source.git, new, _branch(ref))
    except Failed as failure:
        # Another push may have come first, or this one may have arrived and its answer been lost.
        await _require_at(source, ref, old)
        if "[remote rejected]" not in str(failure) or "cannot lock ref" in str(failure):
            raise
        raise Failed(
            f"The remote refused the push to {_branch(ref)}, which may be protected. If it takes only pull "
            f"requests, use commit-and-push in place of merge. {failure}",
            is_final=True,
        ) from failure
    await source.git.attempt("update-ref", source.tracking_ref(_branch(ref)), new)


async def _move_local(source: Source, ref: str, old: str, new: str) -> str | None:
    for pattern in ("rebase-*/head-name", "worktrees/*/rebase-*/head-name"):
        if any(os.fsdecode(file.read_bytes()).strip() == ref for file in source.git_dir.glob(pattern)):
            return printable(f"{_branch(ref)} is being rebased in {source.address}. Finish or abort that.")
    if folder := await _folder_with(source, ref):
        git = Git(folder).with_config((f"branch.{_branch(ref)}.mergeOptions", ""))
        if obstacle := await _in_the_way(git, old, new):
            return obstacle
        # If git were stopped halfway, the user would have some of the new files as changes of their own.
        outcome = await asyncio.shield(_fast_forward(git, old, new))
    else:
        outcome = await source.git.attempt("update-ref", "-m", "wipline: merge", ref, new, old)
    if outcome.succeeded:
        return None
    await _require_at(source, ref, old)
    return printable(f"Git cannot move {_branch(ref)} in {folder or source.address}: {outcome.reason()}.")


async def _fast_forward(git: Git, old: str, new: str) -> Outcome:
    """Git writes the files before it moves the branch. If a commit comes between, they are taken back."""
    names = ("-z", "--name-only", "--no-renames")
    staged = set(await git.listed("diff-index", "--cached", *names, old))
    outcome = await git.attempt(*_FAST_FORWARD, new)
    # What the user had staged cannot be told from what git wrote.
    if "update_ref failed" in outcome.errors and staged.isdisjoint(
        await git.listed("diff-tree", "-r", *names, old, new)
    ):
        for _ in range(UNDO_TRIES):
            if "index.lock" not in (await git.attempt("read-tree", "-m", "-u", new, "HEAD")).errors:
                break
            await asyncio.sleep(0.1)
    return outcome


async def _folder_with(source: Source, ref: str) -> Path | None:
    """Returns the user's folder that has a branch checked out, if one has."""
    for entry in (await source.git.run("worktree", "list", "--porcelain", "-z")).split("\0\0"):
        first, *facts = entry.split("\0")
        if f"branch {ref}" in facts and (folder := Path(first.removeprefix("worktree "))).is_dir():
            # For a git folder that is kept apart from its files, git names the git folder.
            return source.git.folder if folder == source.git_dir else folder
    return None


async def _in_the_way(git: Git, old: str, new: str) -> str | None:
    """Says which of the user's changes a fast-forward would touch. Git alone would undo a deletion."""
    git_dir = Path(await git.run("rev-parse", "--absolute-git-dir"))
    if any((git_dir / name).exists() for name in UNFINISHED_OPERATIONS):
        return printable(f"A merge or the like is unfinished in {git.folder}. Finish or abort it.")
    status = ("status", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all")
    theirs = {entry[3:] for entry in await git.listed(*status) if entry[1] != " "}
    if touched := theirs.intersection(await git.listed("diff-tree", "-r", "-z", "--name-only", old, new)):
        return printable(
            f"The merge would touch your uncommitted changes to {named(touched)} in {git.folder}. "
            "Commit or stash them, or switch to another branch, and it goes on."
        )
    return None


def _branch(ref: str) -> str:
    return ref.removeprefix("refs/heads/")
