"""Fills a folder with a repository and its files. That is done elsewhere, and then moved in whole."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from wipline.plugins.local import lfs
from wipline.plugins.local.files import Files, remove_tree
from wipline.plugins.local.git import ConfinedGit
from wipline.plugins.local.git_folders import draft_git_folder
from wipline.plugins.local.repositories import Repository, TaskRepository
from wipline.plugins.local.sources import Source

MOST_WORKERS = 8


async def new_draft(repository: Repository) -> Path:
    """Returns an empty folder, which is not yet the task's."""
    draft = _draft_of(repository)
    await asyncio.to_thread(remove_tree, draft)
    draft.mkdir(mode=0o700, parents=True)
    return draft


async def draft_repository(repository: TaskRepository, source: Source, refs: Mapping[str, str]) -> None:
    """Lends a repository its objects, and makes its git folder with these refs."""
    own, mirror = repository.record, repository.mirror
    is_new = not mirror.path.exists()
    await source.lend([*refs.values(), *([own.base_tip] if is_new else [])])
    if is_new:
        await mirror.create(own.object_format, source.store)
        await source.give(mirror, *{own.tip, own.base_commit, own.base_tip})
        await mirror.git.run("update-ref", "refs/base", own.base_tip)
    head = own.tip if own.key else f"refs/heads/{own.branch}"
    refs = {**refs, **({} if own.key else {head: own.tip})}
    await draft_git_folder(await new_draft(repository) / ".git", source, mirror, refs, head)
    await lend_large_files(repository, source, own.tip)


async def lend_large_files(repository: TaskRepository, source: Source, commit: str) -> None:
    """Lends the contents of a commit's Git LFS files: the base's to all tasks, and others to this one."""
    into = source.store if commit == repository.record.base_tip else repository.mirror
    note = await lfs.lend(source, repository.mirror, commit, into)
    repository.folder_record.note(f"lfs {repository.key}", note)


async def check_out(repository: TaskRepository) -> None:
    """Writes the files of a drafted repository, as its last snapshot has them if it has one."""
    own, draft = repository.record, _draft_of(repository)
    has_snapshot = own.snapshot and await repository.reader.is_ancestor(own.tip, own.snapshot)
    workers = ("checkout.workers", str(min(os.cpu_count() or 1, MOST_WORKERS)))
    git = replace(repository.git, folder=draft, top=draft).with_config(workers)
    if has_snapshot:
        # Git LFS fills in only the files that HEAD has.
        await git.run("update-ref", "HEAD", str(own.snapshot))
    await git.run("read-tree", "--reset", "-u", "HEAD")
    await fill_in_large_files(repository, git)
    if has_snapshot:
        await git.run("reset", "--quiet", own.tip)


async def fill_in_large_files(repository: TaskRepository, git: ConfinedGit) -> None:
    """Replaces Git LFS pointers with the contents that have been lent."""
    stores = (repository.mirror, repository.folder.store_of(repository.record.repository_id))
    if lfs.is_installed() and any(next(store.large_files.glob("*"), None) for store in stores):
        await git.attempt("lfs", "checkout")


def move_in(repository: Repository) -> None:
    """Puts the draft in the place of a repository's folder, which is empty or missing."""
    if repository.prefix:
        Files(repository.folder.path).move_in(_draft_of(repository), repository.prefix)
    else:
        _draft_of(repository).rename(repository.path)


async def move_git_folder_in(repository: TaskRepository) -> None:
    """Gives the drafted git folder to a folder that has its files already."""
    git_dir = _draft_of(repository) / ".git"
    await repository.reader.with_config(GIT_INDEX_FILE=str(git_dir / "index")).run(
        "read-tree", repository.record.tip
    )
    repository.files.move_in(git_dir, ".git")


def _draft_of(repository: Repository) -> Path:
    return repository.folder.own_files / "folder"
