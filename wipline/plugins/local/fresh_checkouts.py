"""Checks a merge's candidate out in a folder of its own, with no more than a clone would have."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

from wipline.plugins import Checkout
from wipline.plugins.local import filling, lfs
from wipline.plugins.local.bases import Base
from wipline.plugins.local.checking import ignored_in
from wipline.plugins.local.copied_files import copy_files
from wipline.plugins.local.files import remove_tree
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git_folders import refs_to_give
from wipline.plugins.local.records import Record
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.scripts import Shell
from wipline.plugins.local.sources import open_source
from wipline.plugins.local.submodules import update_submodules

_COPY = """
from=$1; shift
for path; do [ -e "./$path" ] || [ ! -d "$(dirname "./$path")" ] || cp -RPp "$from/$path" "./$path"; done
"""


@asynccontextmanager
async def fresh_checkout(
    task: TaskRepository, checkout: Checkout, commit: str, shell: Shell
) -> AsyncIterator[TaskRepository]:
    """Yields a repository at a commit of the task's mirror, and then removes it."""
    folder = TaskFolder(task.path.with_name(f"{_prefix(task.folder)}{secrets.token_hex(4)}"))
    own = task.record.model_copy(update={"start": commit, "tip": commit, "snapshot": None})
    fresh = TaskRepository(
        folder=folder, folder_record=Record(repository=own), sandbox=shell.sandbox, record=own
    )
    try:
        folder.path.mkdir(mode=0o700)
        async with open_source(folder, checkout) as source:
            await fresh.mirror.create(own.object_format, source.store)
            await source.give(fresh.mirror, own.base_tip)
            await fresh.mirror.copy_since(own.base_tip, task.mirror, commit)
            await lfs.share_all(task.mirror, fresh.mirror)
            refs = await refs_to_give(source, own.base_tip, Base(own.base_tip, own.base_name).branch)
            await filling.draft_repository(fresh, source, refs)
        await filling.check_out(fresh)
        filling.move_in(fresh)
        await update_submodules(fresh, checkout, shell.environment)
        await copy_files(fresh, checkout)
        yield fresh
    finally:
        await _remove(folder)


async def copy_packages(task: TaskRepository, fresh: TaskRepository) -> None:
    """Copies the task's node_modules. Unlike most tools, npm does not install what a check lacks."""
    paths = [path[:-1] for path in await ignored_in(task) if f"/{path}".endswith("/node_modules/")]
    if paths:
        git = replace(fresh.git, reading=[*fresh.read_paths, task.path])
        await git.script("checkout", _COPY, str(task.path), *paths)


async def remove_fresh_checkouts(task: TaskFolder) -> None:
    """Removes those that a server left when it was killed."""
    for path in task.path.parent.glob(f"{_prefix(task)}*"):
        await _remove(TaskFolder(path))


async def _remove(folder: TaskFolder) -> None:
    # The folder goes last, since the rest is found by its name.
    await folder.forget(Record())
    await asyncio.to_thread(remove_tree, folder.path)


def _prefix(task: TaskFolder) -> str:
    return f"{task.task_id}-merge-"
