"""Removes a task's folder, once all that is in it has been shown to exist elsewhere."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress

from wipline.plugins import Checkout, Failed
from wipline.plugins.local import lfs
from wipline.plugins.local.branches import remove_unused_branch
from wipline.plugins.local.comparison import compare, not_given_back
from wipline.plugins.local.files import Files, named
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import ConfinedGit, lines, printable
from wipline.plugins.local.gitmodules import git_folders_under, place_of
from wipline.plugins.local.publishing import save_commits, show
from wipline.plugins.local.records import Record, RepositoryRecord
from wipline.plugins.local.repositories import OBJECT_ID, Repository, TaskRepository, object_id
from wipline.plugins.local.snapshots import Snapshot, take_snapshot
from wipline.plugins.local.sources import Source, checkout_for, open_source
from wipline.plugins.local.stores import borrowing

_NAMES = ("-z", "--name-only", "--ignore-submodules=none")
_LIST_TIPS = """
git for-each-ref --format='%(objectname) %(refname)'
git worktree list --porcelain | sed -n 's/^HEAD \\(.*\\)/\\1 HEAD/p'
"""


async def remove_plain_folder(folder: TaskFolder, record: Record) -> None:
    """Removes a folder that has no repository, unless anything is in it."""
    if folder.path.exists():
        if any(folder.path.iterdir()):
            raise Failed(
                f"{folder.path} is kept, because it has files in it. Delete it when you have no use for them."
            )
        folder.path.rmdir()
    await folder.forget(record)


async def remove_repository(repository: TaskRepository, checkout: Checkout | None) -> None:
    """Removes a folder with its repository. It raises `Failed` if any work would go with it."""
    folder, record = repository.folder, repository.folder_record
    try:
        in_folder = await _check_folder(repository, checkout) if repository.files.entries() else []
        for own in record.repositories:
            if own not in in_folder:
                await _keep_branch(repository.with_record(own), checkout)
        if not await repository.has_own_commits():
            async with open_source(folder, checkout_for(repository.record, checkout)) as source:
                await remove_unused_branch(source, repository.record)
    except Failed as failure:
        raise Failed(f"{folder.path} is kept. {failure}") from failure
    await folder.discard(record)
    await folder.forget(record)


async def _check_folder(repository: TaskRepository, checkout: Checkout | None) -> list[RepositoryRecord]:
    """Raises `Failed` unless all in the folder is elsewhere. Returns the records of its repositories."""
    await save_commits(repository, checkout, restoring=False)
    snapshots = list((await take_snapshot(repository)).with_submodules())
    for snapshot in snapshots:
        await _check_files(snapshot)
    for snapshot in snapshots:
        inner = snapshot.repository
        if isinstance(inner, TaskRepository):
            await _check_commits(inner, checkout)
        else:
            await _check_sourceless(inner, snapshot.state.git_dir, inner.name)
        await _check_removed_submodules(snapshot, snapshots)
    return [each.repository.record for each in snapshots if isinstance(each.repository, TaskRepository)]


async def _keep_branch(repository: TaskRepository, checkout: Checkout | None) -> None:
    """Puts the commits of a repository whose folder is gone in its source, the only place left for them."""
    own = repository.record
    if own.tip not in (own.pushed, own.shown) and await repository.has_own_commits():
        async with open_source(repository.folder, checkout_for(own, checkout)) as source:
            obstacle = await show(repository, source)
            if await _not_in_source(repository, source, [own.tip], must_be_pushed=False):
                raise Failed(obstacle or f"{source.git.folder} lacks the task's commits.")


async def _check_files(snapshot: Snapshot) -> None:
    """Raises `Failed` unless HEAD has every file that git does not ignore, and all that is staged."""
    repository, head = snapshot.repository, snapshot.state.head
    await repository.refuse_if_unfinished(snapshot.state)
    if not snapshot.is_clean:
        changed = ("diff-tree", "-r", "--no-commit-id", *_NAMES, head or "--root", snapshot.commit)
        raise _uncommitted(repository, await repository.reader.listed(*changed))
    staged = ("diff-index", "--cached", *_NAMES, snapshot.commit, "--")
    found = await compare(snapshot)
    if unsaved := [*found.added, *await repository.git.listed(*staged)]:
        raise _uncommitted(repository, unsaved)
    if altered := await not_given_back(repository, found.changed):
        raise Failed(
            f"Git does not store all of {named(repository.prefix + path for path in altered)}. "
            "Save what you need, and delete the folder."
        )
    if found.repositories:
        raise Failed(
            f"It has a repository inside, whose history was not pushed: {named(found.repositories)}. "
            "Delete that if you have no use for it."
        )


def _uncommitted(repository: Repository, paths: Iterable[str]) -> Failed:
    return Failed(
        f"It has uncommitted or untracked files: {named(repository.prefix + path for path in paths)}. "
        "Commit and push them, or delete them."
    )


async def _check_commits(repository: TaskRepository, checkout: Checkout | None) -> None:
    """Raises `Failed` unless each commit that a repository holds on to is elsewhere."""
    own, tips = repository.record, await _tips_in(repository.git)
    where = f" in {repository.name}" if repository.prefix else ""
    if "refs/stash" in tips.values():
        raise Failed(
            f"It has stashed changes{where}. Apply and push them, or drop them with `git stash clear`."
        )
    tips[own.tip] = own.branch
    async with open_source(repository.folder, checkout_for(own, checkout)) as source:
        # With nowhere to push to, a branch of the user's is as safe as work can be. The server's own clone
        # is no such place, and has no remote once its repository has been deleted.
        must_be_pushed = bool(source.remote) or not source.is_the_users
        unsaved = await _not_in_source(repository, source, tips, must_be_pushed)
        if own.tip in unsaved and source.is_the_users:
            await show(repository, source)
            unsaved = await _not_in_source(repository, source, tips, must_be_pushed)
        if unsaved and source.remote:
            # An agent that is not confined may have pushed or fetched by itself.
            with suppress(Failed):
                await source.ask_remote(with_default=False)
                await source.fetch_branches()
                unsaved = await _not_in_source(repository, source, tips, must_be_pushed)
        if not must_be_pushed:
            await lfs.upload(source, repository.mirror, own)
        elif not unsaved and own.tip != own.pushed:
            # The agent's own push may have sent Git LFS pointers without their contents.
            await lfs.copy_to_source(source, repository.mirror, own)
    if unsaved:
        lack, remedy = ("are not pushed", "Push") if must_be_pushed else (f"{source.git.folder} lacks", "Put")
        names = named(re.sub(r"^refs/(heads/)?", "", tips[commit]) for commit in unsaved)
        raise Failed(
            f"It has commits{where} that {lack}, at {names}. {remedy} them on {own.branch}, or delete them."
        )


async def _check_sourceless(repository: Repository, git_dir: str, name: str) -> None:
    """Raises `Failed` if a git folder that the executor knows no source for has more than it fetched."""
    git = repository.git.with_config(GIT_DIR=git_dir)
    tips = await _tips_in(git)
    # A project's tags are often on none of its branches, so a tag counts only if its commit was made here.
    tagged = set((await git.run("rev-list", "--no-walk", "--tags")).split())
    made = re.findall(r"^(\w+) (?!checkout:|clone:|reset:)\w", await _moves_of_head(git), re.MULTILINE)
    untagged = {commit for commit, ref in tips.items() if not ref.startswith("refs/tags/")} - tagged
    own = untagged | tagged.intersection(made)
    given = [f"^{commit}" for commit in await git.existing(repository.folder_record.checked_out.values())]
    address = place_of(await git.find("config", "remote.origin.url") or "/")
    fetched = [] if address.startswith(f"{repository.folder.path.parent}/") else ["--remotes=origin"]
    unsaved = await git.find(
        "rev-list", "-1", "--stdin", "--not", *fetched, "--", stdin=lines([*own, *given])
    )
    if unsaved != "":
        raise Failed(
            f"It has commits or stashed changes in {name} that are not pushed. Push them, or delete them."
        )


async def _check_removed_submodules(snapshot: Snapshot, snapshots: list[Snapshot]) -> None:
    """Checks the git folders that stay under `modules` when their submodules are removed."""
    repository, top = snapshot.repository, snapshot.repository.folder.path.resolve()
    modules = os.path.relpath(f"{snapshot.state.git_dir}/modules", top)
    in_use = {each.state.git_dir for each in snapshots}
    for path in git_folders_under(Files(top), modules):
        if (git_dir := str(top / path)) not in in_use:
            await _check_sourceless(repository, git_dir, printable(git_dir))


async def _tips_in(git: ConfinedGit) -> dict[str, str]:
    """Returns a name for each commit that a ref or a HEAD is at, or that a detached HEAD was left at."""
    moves = await _moves_of_head(git)
    switches = re.findall(rf"^(\w+) checkout: moving from ({OBJECT_ID.pattern})", moves, re.MULTILINE)
    left = [before for after, before in switches if before != after]
    tips = {commit: commit[:12] for commit in await git.existing(left) if object_id(commit)}
    for line in (await git.script("for-each-ref", _LIST_TIPS)).split("\n"):
        commit, _, name = line.partition(" ")
        # Git fetched the first of these, and makes the second to speed up the next fetch.
        is_fetched = name.startswith(("refs/remotes/", "refs/prefetch/"))
        if object_id(commit) and commit.strip("0") and not is_fetched and tips.get(commit) != "refs/stash":
            tips[commit] = name
    return tips


async def _moves_of_head(git: ConfinedGit) -> str:
    """Returns a line for each move of HEAD: the commit that it went to, and why."""
    return await git.find("log", "--walk-reflogs", "--format=%H %gs", "HEAD", "--") or ""


async def _not_in_source(
    repository: TaskRepository, source: Source, tips: Iterable[str], must_be_pushed: bool
) -> list[str]:
    own = repository.record
    safe = [f"^{commit}" for commit in (*own.given_commits, own.pushed) if commit]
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
