"""Builds a merge's candidate, which is a task's work joined to a commit, and checks it."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from functools import partial

from wipline.plugins import ActionContext, Checkout, Failed
from wipline.plugins.local.checking import ALREADY_PASSED, Verdict, key_of, run_check, shell_for
from wipline.plugins.local.committing import open_work, subject_for
from wipline.plugins.local.fresh_checkouts import copy_packages, fresh_checkout
from wipline.plugins.local.git_folders import FALLBACK_IDENTITY, IDENTITY
from wipline.plugins.local.joins import join
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.scripts import end_script, run_setup_script
from wipline.plugins.local.sources import open_source


@dataclass(frozen=True)
class Candidate:
    commit: str
    tree: str


@dataclass(frozen=True)
class Checked:
    verdict: Verdict
    was_whole: bool = True
    """False if its folder lacked a submodule or the contents of a large file."""


async def build_candidate(
    context: ActionContext, repository: TaskRepository, checkout: Checkout, onto: str
) -> Candidate | None:
    """Makes the one commit that a task adds to the base's first parents, or returns None for a conflict."""
    work = repository.record.tip
    joined = await join(repository.reader, work, onto)
    if joined.conflicts:
        return None
    async with open_source(repository.folder, checkout) as source:
        identity = {key: value for key, value in source.config.items() if IDENTITY.fullmatch(key)}
    git = repository.reader.with_config(*(FALLBACK_IDENTITY | identity).items())
    message = f"{subject_for(context)}\n\nWipline-Task: {context.task_id}\n"
    commit = await git.run("commit-tree", "-p", onto, "-p", work, joined.tree, stdin=message)
    return Candidate(commit, joined.tree)


async def check_candidate(
    context: ActionContext, repository: TaskRepository, checkout: Checkout, candidate: Candidate, version: str
) -> Checked:
    """Runs the check in a fresh checkout, so that no file which git ignores can make it pass."""
    key, mark = key_of(checkout, candidate.tree), secrets.token_hex(16)
    if not checkout.check_command or repository.folder_record.passes.get(key):
        return Checked(Verdict(ALREADY_PASSED))
    assert context.place
    (shell, settings), show = await shell_for(context), partial(context.runner.show_check, "RUNNING", version)
    await show("")
    async with fresh_checkout(repository, checkout, candidate.commit, shell) as fresh:
        place = replace(context.place, folder=fresh.path, read_paths=fresh.read_paths)
        try:
            if settings.setup_script:
                await run_setup_script(settings.setup_script, shell, place, mark)
            else:
                await copy_packages(repository, fresh)
        except Failed as failure:
            # The work may have broken it, as with a dependency that does not exist.
            verdict = Verdict(str(failure), "could not start, because its folder could not be set up")
        else:
            verdict = await run_check(checkout, shell, place, show)
        finally:
            await asyncio.to_thread(end_script, mark)
    if not verdict.failure:
        async with open_work(context) as own:
            own.folder_record.remember_pass(key, is_like_a_clone=True)
    return Checked(verdict, was_whole=not fresh.folder_record.notes)
