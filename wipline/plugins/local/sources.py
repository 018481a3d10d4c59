"""Opens the repository that a task comes from: the user's own, or the server's clone of a remote.

No agent can write a source, so only its commands talk to a remote or see a credential.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.folders import TaskFolder
from wipline.plugins.local.git import FETCH, Git, lines
from wipline.plugins.local.records import RepositoryRecord
from wipline.plugins.local.remotes import CONTROL_CHARACTER, Remote, without_password
from wipline.plugins.local.stores import Store

ORIGIN = "origin"
_REMOTE_URL = re.compile(r"remote\.(.+)\.url")


@dataclass(frozen=True)
class Found:
    """The user's repository at a path."""

    top: Path
    git_dir: Path
    subfolder: str
    """The path from the top, or nothing for the top itself."""


@dataclass(kw_only=True)
class Source:
    """A source, while its lock is held."""

    git: Git
    git_dir: Path
    store: Store
    subfolder: str = ""
    object_format: str = "sha1"
    remote: Remote | None = None
    remote_name: str = ORIGIN
    config: dict[str, str] = field(default_factory=dict, repr=False)
    refs: dict[str, str] = field(default_factory=dict)
    """Its branches and remote-tracking branches, by their full names."""
    remote_refs: dict[str, str] | None = None
    """The remote's branches and tags, or None if it has not answered."""

    @property
    def is_the_users(self) -> bool:
        return self.git_dir != self.store.path

    @property
    def address(self) -> str:
        """Where the base comes from, in a form that an agent may see."""
        if not self.remote:
            return str(self.git.folder)
        address = self.config.get(f"remote.{self.remote.address}.url", self.remote.address)
        return without_password(address) if ":" in address else str(self.git.folder / address)

    def tracking_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.remote_name}/{branch}"

    def tracked_branches(self) -> dict[str, str]:
        """Returns the remote's branches as they were last fetched."""
        return names_under(self.tracking_ref(""), self.refs)

    async def read(self) -> None:
        """Reads its configuration and its branches."""
        self.config = await _config_of(self.git)
        await self.read_refs()

    async def read_refs(self) -> None:
        self.refs = await self.list_refs("refs/heads", "refs/remotes")

    async def list_refs(self, *which: str) -> dict[str, str]:
        listed = await self.git.run("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *which)
        rows = (line.split(" ") for line in listed.split("\n") if line)
        return {name: commit for commit, name, target in rows if not target}

    async def ask_remote(self, *, with_default: bool) -> str | None:
        """Lists the remote's refs, and returns its default branch if asked to."""
        assert self.remote
        git = self.git if self.git_dir.exists() else Git(self.git_dir.parent)
        self.remote_refs, default = await self.remote.list_refs(git, with_default=with_default)
        if not self.git_dir.exists():
            is_sha256 = any(len(commit) == 64 for commit in self.remote_refs.values())
            self.object_format = "sha256" if is_sha256 else "sha1"
            await self.store.create(self.object_format)
            await self.read()
        return default

    async def fetch_branch(self, branch: str) -> str | None:
        """Returns the commit of a branch that the remote has listed, and fetches it if it has moved."""
        ref = f"refs/heads/{branch}"
        if not (self.remote and self.remote_refs and ref in self.remote_refs):
            return None
        if self.refs.get(self.tracking_ref(branch)) != self.remote_refs[ref]:
            if self.is_the_users:
                await self.remote.fetch(self.git, {ref: self.tracking_ref(branch)})
                await self.read_refs()
            else:
                await self.fetch_branches()
        return self.refs.get(self.tracking_ref(branch))

    async def fetch_branches(self) -> None:
        """Fetches all the branches that the remote has listed, if any has moved."""
        listed = names_under("refs/heads/", self.remote_refs or {})
        if self.remote and not listed.items() <= self.tracked_branches().items():
            # Nothing else would pack a store's loose objects.
            git = self.git if self.is_the_users else self.git.with_config(("fetch.unpackLimit", "1"))
            await self.remote.fetch(
                git, {"refs/heads/*": self.tracking_ref("*")}, prune=not self.is_the_users
            )
            await self.read_refs()

    async def has_published(self, commit: str, *other_refs: str) -> bool:
        """Whether a commit is on one of the remote's branches as last fetched, or on these other refs."""
        return bool(await self.list_refs(f"--contains={commit}", self.tracking_ref(""), *other_refs))

    async def push_address(self) -> str:
        return await push_address_of(self.git.folder) if self.is_the_users else self.address

    async def fetch_ref(self, ref: str, task_id: str) -> str:
        """Returns the commit of any ref, such as a pull request's head: the remote's, if there is one."""
        await self.check_name(ref)
        landing = f"refs/wipline/{task_id}" if self.remote else ref
        if self.remote:
            await self.remote.fetch(self.git, {ref: landing})
        commit = await self.git.commit_at(landing)
        if self.remote:
            await self.git.run("update-ref", "-d", landing)
        if not commit:
            advice = "Check that the branch or pull request still exists."
            if not self.remote:
                advice = (
                    "Nothing is fetched for a repository that starts from the local branch or has no remote. "
                    "Fetch it, or start from the remote's branch."
                )
            raise Failed(f"The repository has no {ref}. {advice}")
        return commit

    async def lend(self, commits: Iterable[str]) -> None:
        """Lets all of the repository's tasks read these commits, whatever becomes of them in the source."""
        if "tree:" in self.config.get(f"remote.{self.remote_name}.partialclonefilter", ""):
            raise Failed(
                f"{self.git.folder} was cloned without trees, and a task needs them. "
                "Give the repository a url, or the path of a clone made with --filter=blob:none."
            )
        await self.store.create(self.object_format)
        if cut_at := self.store.shallow:
            with_parents = ("rev-list", "--no-walk", "--ignore-missing", "--min-parents=1", "--stdin")
            self.store.extend_history_past(
                set((await self.git.run(*with_parents, stdin=lines(cut_at))).split())
            )
        await self.store.copy_from(self.git_dir, commits)
        await self.store.tidy()

    async def give(self, mirror: Store, *commits: str) -> None:
        """Lets one task read these commits, with all their files."""
        await mirror.copy_from(self.git_dir, commits, self.store)
        if any(re.fullmatch(r"extensions\.partialclone|remote\..*\.promisor", key) for key in self.config):
            listed = await mirror.git.run("rev-list", "--objects", "--missing=print", "--no-walk", *commits)
            if missing := re.findall(r"^\?(\w+)", listed, re.MULTILINE):
                # This makes a partial clone download them, all in one request.
                await self.git.attempt("pack-objects", "--stdout", stdin=lines(missing), limit=0)
                await mirror.copy_objects(self.git_dir, missing)

    async def take(self, mirror: Store, commit: str, ref: str = "") -> None:
        """Copies a commit from a task's mirror, and points a ref at it if one is named."""
        git = self.git.with_config(("protocol.version", "2"), GIT_ALLOW_PROTOCOL="file")
        await git.run(*FETCH, "--no-tags", "--no-prune", "--", str(mirror.path), f"+{commit}:{ref}")

    async def check_name(self, name: str) -> None:
        if CONTROL_CHARACTER.search(name) or await self.git.find("check-ref-format", f"refs/{name}") is None:
            raise Failed(f"{name!r} is not a name that git allows for a branch or a ref. Correct it.")


@asynccontextmanager
async def open_source(folder: TaskFolder, checkout: Checkout) -> AsyncIterator[Source]:
    """Locks a checkout's source and yields it. A clone is made only when its remote first answers.

    Git fails rather than waits when two commands update one ref, so they take turns.
    """
    store = folder.store_of(checkout.repository_id)
    if checkout.path:
        found = await find_repository(checkout.path)
        source = Source(git=Git(found.top), git_dir=found.git_dir, store=store, subfolder=found.subfolder)
    else:
        source = Source(git=Git(store.path), git_dir=store.path, store=store)
        source.remote = Remote.at_url_of(checkout)
    async with folder.repository_lock(source.git_dir):
        if source.git_dir.exists():
            await source.read()
        if checkout.path and checkout.local_base:
            # The remote is never asked, but its branches as last fetched show which is the default.
            with suppress(Failed):
                source.remote_name = _remote_among(source.config, checkout.path) or ORIGIN
        elif checkout.path and (name := _remote_among(source.config, checkout.path)):
            source.remote, source.remote_name = Remote(name), name
            # Git would refuse to push one branch to a mirror.
            source.git = source.git.with_config((f"remote.{name}.mirror", "false"))
            if source.config.get(f"remote.{name}.tagopt") == "--tags":
                # Each fetch would fail once a tag has moved on the remote.
                source.git = source.git.with_config((f"remote.{name}.tagOpt", "--no-tags"))
        source.object_format = source.config.get("extensions.objectformat", "sha1")
        yield source


def names_under(prefix: str, refs: dict[str, str]) -> dict[str, str]:
    return {name.removeprefix(prefix): commit for name, commit in refs.items() if name.startswith(prefix)}


def checkout_for(record: RepositoryRecord, checkout: Checkout | None) -> Checkout:
    """Returns the checkout of the source that a task's repository or a submodule was made from."""
    for each in (checkout, *checkout.others) if checkout else ():
        if each.repository_id == record.repository_id:
            return each
    is_local = bool(checkout and checkout.local_base) or record.is_local
    return Checkout(repository_id=record.repository_id, path=record.source, local_base=is_local)


async def find_repository(path: Path) -> Found:
    """Finds the user's repository at a path, or around it. It raises `Failed` if there is none."""
    if not await asyncio.to_thread(os.path.isdir, path):
        raise Failed(f"There is no folder {path} on this host. Correct the repository's path.")
    asked = ("rev-parse", "--path-format=absolute", "--git-common-dir")
    if (outcome := await Git(path).attempt(*asked)).succeeded:
        return Found(path, Path(outcome.output.removesuffix("\n")), "")
    # A folder that has lost its .git is not part of a repository around it, which tracks none of its files.
    git = Git(path).with_config(GIT_CEILING_DIRECTORIES="")
    if (tracked := await git.attempt("ls-files", "--", ".", limit=1)).output:
        git_dir, top, prefix = (await git.run(*asked, "--show-toplevel", "--show-prefix")).split("\n")
        return Found(Path(top), Path(git_dir), prefix.removesuffix("/"))
    reason = "the repository around it tracks no file there" if tracked.succeeded else tracked.reason()
    raise Failed(
        f"Git cannot use {path}: {reason}. "
        "Set the repository's path to a git repository, or to a folder that one tracks."
    )


async def remote_name_of(path: Path) -> str | None:
    """Returns the name of the remote that tasks use in the user's repository."""
    return _remote_among(await _config_of(Git((await find_repository(path)).top)), path)


async def push_address_of(path: Path) -> str:
    """Returns the address that the user's repository pushes to, or nothing if it has no remote."""
    name = await remote_name_of(path)
    git = Git((await find_repository(path)).top)
    return await git.run("remote", "get-url", "--push", "--", name) if name else ""


async def _config_of(git: Git) -> dict[str, str]:
    config: dict[str, str] = {}
    for entry in await git.listed("config", "--list", "-z"):
        key, has_value, value = entry.partition("\n")
        # The last value counts, but git fetches from the first of a remote's addresses.
        if not (key in config and _REMOTE_URL.fullmatch(key)):
            config[key] = value if has_value else "true"
    return config


def _remote_among(config: dict[str, str], path: Path) -> str | None:
    names = [found[1] for key in config if (found := _REMOTE_URL.fullmatch(key))]
    chosen = next((name for name in (ORIGIN, config.get("remote.pushdefault")) if name in names), None)
    if not chosen and names[1:]:
        raise Failed(
            f"{path} has the remotes {', '.join(names)}, and none is named origin. "
            "Choose one there with `git config remote.pushDefault NAME`, or start from the local branch."
        )
    return chosen or next(iter(names), None)
