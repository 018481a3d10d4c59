"""Removes a task's folder, once all that is in it has been shown to exist elsewhere."""

import re
from collections.abc import Iterable
from contextlib import suppress

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.branches import remove_unused_branch, show_branch
from wipline.plugins.local.comparison import compare, not_given_back
from wipline.plugins.local.files import named
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import lines
from wipline.plugins.local.records import Record
from wipline.plugins.local.repositories import OBJECT_ID, State, TaskRepository, object_id
from wipline.plugins.local.snapshots import take_snapshot
from wipline.plugins.local.sources import Source, open_source
from wipline.plugins.local.stores import borrowing

_LIST_TIPS = """
git for-each-ref --format='%(objectname) %(refname)'
git worktree list --porcelain | sed -n 's/^HEAD \\(.*\\)/\\1 HEAD/p'
"""


async def remove_plain_folder(folder: TaskFolder) -> None:
    """Removes a folder that has no repository, unless anything is in it."""
    if folder.path.exists():
        if any(folder.path.iterdir()):
            raise Failed(
                f"{folder.path} is kept, because it has files in it. Delete it when you have no use for them."
            )
        folder.path.rmdir()
    await folder.forget()


async def remove_repository(repository: TaskRepository, record: Record, checkout: Checkout | None) -> None:
    """Removes a folder with its repository. It raises `Failed` if any work would go with it."""
    folder, own = repository.folder, repository.record
    state = None
    try:
        if repository.files.entries():
            state = await repository.state()
            await repository.fetch_branch(state)
        checkout = checkout or Checkout(repository_id=own.repository_id, path=own.source)
        async with open_source(folder, checkout) as source:
            has_own_commits = not await repository.mirror.git.is_ancestor(own.tip, own.start)
            # Without a folder to keep, the source is the only place for commits that were not pushed.
            if has_own_commits and (source.is_the_users or not state) and own.tip != own.shown:
                await show_branch(source, repository.mirror, own)
        if state:
            await _check_files(repository, state)
        async with open_source(folder, checkout) as source:
            await _check_commits(repository, source, state)
            if not has_own_commits:
                await remove_unused_branch(source, own)
    except Failed as failure:
        raise Failed(f"{folder.path} is kept. {failure}") from failure
    await folder.discard(record)
    record.repository = None
    await folder.forget()


async def _check_files(repository: TaskRepository, state: State) -> None:
    """Raises `Failed` unless HEAD has every file that git does not ignore, and all that is staged."""
    if state.is_unfinished:
        raise Failed("It is in the middle of a merge or a rebase. Finish that or abort it.")
    snapshot = await take_snapshot(repository, state)
    if snapshot.commit != state.head:
        changed = (
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            state.head or repository.record.start,
            snapshot.commit,
        )
        raise _uncommitted(repository, await repository.mirror.git.listed(*changed))
    staged = (
        "diff-index",
        "--cached",
        "-z",
        "--name-only",
        "--ignore-submodules=none",
        snapshot.commit,
        "--",
    )
    found = await compare(repository, snapshot)
    if unsaved := [*found.added, *await repository.git.listed(*staged)]:
        raise _uncommitted(repository, unsaved)
    if altered := await not_given_back(repository, found.changed):
        raise Failed(
            f"Git does not store all of {named(altered)}. Save what you need, and delete the folder."
        )
    if found.repositories:
        raise Failed(
            f"It has a repository inside, whose history was not pushed: {named(found.repositories)}. "
            "Delete that if you have no use for it."
        )


def _uncommitted(repository: TaskRepository, paths: Iterable[str]) -> Failed:
    return Failed(
        f"It has uncommitted or untracked files: {named(paths)}. "
        f"Commit and push them on {repository.record.branch}, or delete them."
    )


async def _check_commits(repository: TaskRepository, source: Source, state: State | None) -> None:
    """Raises `Failed` unless each commit that the folder holds on to is elsewhere."""
    own = repository.record
    tips = await _tips_in(repository) if state else {}
    if "refs/stash" in tips.values():
        raise Failed("It has stashed changes. Apply and push them, or drop them with `git stash clear`.")
    tips[own.tip] = own.branch
    # With nowhere to push to, a branch is as safe as work can be.
    must_be_pushed = bool(state and source.remote)
    unsaved = await _not_in_source(repository, source, tips, must_be_pushed)
    if unsaved and must_be_pushed:
        # An agent that is not confined may have pushed by itself.
        with suppress(Failed):
            await source.ask_remote(with_default=False)
            await source.fetch_branch(own.branch)
            unsaved = await _not_in_source(repository, source, tips, must_be_pushed)
    if unsaved:
        lack, remedy = ("are not pushed", "Push") if must_be_pushed else (f"{source.git.folder} lacks", "Put")
        names = named(re.sub(r"^refs/(heads/)?", "", tips[commit]) for commit in unsaved)
        raise Failed(
            f"It has commits that {lack}, at {names}. {remedy} them on {own.branch}, or delete them."
        )


async def _tips_in(repository: TaskRepository) -> dict[str, str]:
    """Returns a name for each commit that a ref or a HEAD is at, or that a detached HEAD was left at."""
    moves = await repository.git.find("log", "--walk-reflogs", "--format=%gs", "HEAD", "--") or ""
    left = re.findall(rf"^checkout: moving from ({OBJECT_ID.pattern})", moves, re.MULTILINE)
    tips = {commit: commit[:12] for commit in await repository.git.existing(left) if object_id(commit)}
    for line in (await repository.git.script("for-each-ref", _LIST_TIPS)).split("\n"):
        commit, _, name = line.partition(" ")
        # Git fetched the first of these, and makes the second to speed up the next fetch.
        is_fetched = name.startswith(("refs/remotes/", "refs/prefetch/"))
        if object_id(commit) and commit.strip("0") and not is_fetched and tips.get(commit) != "refs/stash":
            tips[commit] = name
    return tips


async def _not_in_source(
    repository: TaskRepository, source: Source, tips: Iterable[str], must_be_pushed: bool
) -> list[str]:
    own = repository.record
    safe = [f"^{commit}" for commit in (own.start, own.base_tip, own.base_commit, own.pushed) if commit]
    refs = ["--remotes", "--tags", *([] if must_be_pushed else ["--branches", "--glob=refs/tasks"])]
    git = borrowing(source.git, repository.mirror.path).with_config(GIT_ALLOW_PROTOCOL="")

    async def are_safe(commits: Iterable[str]) -> bool:
        listing = ("rev-list", "--max-count=1", "--stdin", "--not", *refs, "--")
        outcome = await git.attempt(*listing, stdin=lines([*commits, *safe]))
        return outcome.succeeded and not outcome.output

    # The user's tags can be thousands, so they are asked about together.
    tags = set((await source.list_refs("refs/tags")).values())
    others = [commit for commit in tips if commit not in tags]
    return [] if await are_safe(others) else [commit for commit in others if not await are_safe([commit])]
