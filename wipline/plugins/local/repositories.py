"""Finds or clones the repository that worktrees are added to, and fetches into it."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import Git
from wipline.plugins.local.remotes import CONTROL_CHARACTER, Remote


def tracking_ref(branch: str) -> str:
    return f"refs/remotes/origin/{branch}"


@dataclass(frozen=True)
class Repository:
    """The user's own repository or a clone of a remote, while its lock is held."""

    git: Git
    git_dir: Path
    remote: Remote | None

    async def fetch_base(self, branch: str | None) -> str:
        """Returns the base's newest commit: the remote's if it has the branch, else the local one's."""
        if branch:
            await self._check_name(branch)
        if self.remote:
            theirs = branch or await self.remote.default_branch(self.git)
            if theirs and (commit := await self._fetch_branch(self.remote, theirs)):
                return commit
        if commit := await self.git.commit_at(f"refs/heads/{branch}" if branch else "HEAD"):
            return commit
        lacking = f"branch {branch}" if branch else "default branch with a commit"
        raise Failed(f"The repository has no {lacking}. Create it, or name another base branch.")

    async def fetch_ref(self, ref: str, task_id: str) -> str:
        await self._check_name(ref)
        commit = None
        if self.remote:
            landing = f"refs/wipline/{task_id}"
            await self.remote.fetch(self.git, {ref: landing})
            commit = await self.git.commit_at(landing)
            await self.git.run("update-ref", "-d", landing)
        if commit := commit or await self.git.commit_at(ref):
            return commit
        raise Failed(f"The repository has no {ref}. Check that the branch or pull request still exists.")

    async def own_branch(self, pattern: str) -> str | None:
        listing = ("for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", f"refs/heads/{pattern}")
        return await self.git.run(*listing) or None

    async def fetch_pushed_branch(self, pattern: str) -> str | None:
        if not self.remote or not (found := await self.remote.branches(self.git, pattern)):
            return None
        await self.remote.fetch(self.git, {f"refs/heads/{found[0]}": tracking_ref(found[0])})
        return found[0]

    async def _fetch_branch(self, remote: Remote, branch: str) -> str | None:
        if branch not in await remote.branches(self.git, branch):
            return None
        await remote.fetch(self.git, {f"refs/heads/{branch}": tracking_ref(branch)})
        return await self.git.commit_at(tracking_ref(branch))

    async def _check_name(self, name: str) -> None:
        if CONTROL_CHARACTER.search(name) or await self.git.find("check-ref-format", f"refs/{name}") is None:
            raise Failed(f"{name!r} is not a name that git allows for a branch or a ref. Correct it.")


@asynccontextmanager
async def lock_repository(folder: TaskFolder, checkout: Checkout) -> AsyncIterator[Repository]:
    """Locks a checkout's repository and yields it, cloning it first if need be.

    Git fails rather than waits when two commands update one ref, so they take turns.
    """
    if checkout.path:
        git = Git(checkout.path)
        git_dir = await _git_dir_of(git)
        async with folder.repository_lock(git_dir):
            yield Repository(git, git_dir, await Remote.origin_of(git))
        return
    remote = Remote.at_url_of(checkout)
    git = Git(folder.clone_of(checkout.repository_id))
    async with folder.repository_lock(git.folder):
        if not git.folder.exists():
            await _clone(remote, git.folder)
        elif await git.find("config", "remote.origin.url") != remote.address:
            await git.run("config", "remote.origin.url", remote.address)
        yield Repository(git, git.folder, remote)


async def _git_dir_of(git: Git) -> Path:
    if not git.folder.is_dir():
        raise Failed(f"There is no folder {git.folder} on this host. Correct the repository's path.")
    outcome = await git.attempt("rev-parse", "--git-dir")
    if not outcome.succeeded:
        raise Failed(
            f"Git cannot use {git.folder}: {outcome.reason()}. "
            "Set the repository's path to the top folder of a git repository."
        )
    return await git.path_of("--git-common-dir")


async def _clone(remote: Remote, destination: Path) -> None:
    """Clones a remote into a temporary folder, which gets its name only when the clone is whole."""
    prefix = f"{destination.name}.partial-"
    for abandoned in destination.parent.glob(f"{prefix}*"):
        await asyncio.to_thread(shutil.rmtree, abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=destination.parent) as partial:
        # Commands that have the secret do not read the clone's configuration, so it cannot name a format.
        git = Git(Path(partial)).with_config(
            ("init.defaultRefFormat", "files"), ("init.defaultObjectFormat", "sha1")
        )
        # `git clone --bare` would make a local copy of each branch, which would go stale.
        await git.run("init", "--bare", "--template=")
        await git.run("remote", "add", "--", "origin", remote.address)
        await remote.fetch(git, {"refs/heads/*": tracking_ref("*")})
        git.folder.rename(destination)
