"""Keeps the objects that tasks borrow, in bare repositories of the server's own that are never pruned."""

import asyncio
import os
import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from wipline.plugins import Failed
from wipline.plugins.local.files import remove_tree
from wipline.plugins.local.git import FETCH, ConfinedGit, Git, PlainGit, lines

MOST_PACKS = 50
_PACK = ("pack-objects", "--quiet", "--non-empty", "--window=0", "--delta-base-offset")


@dataclass(frozen=True)
class Store:
    """A bare repository whose objects agents read, and whose other files they never see.

    Objects are copied in and not linked, so that it holds nothing but what tasks were given.
    """

    path: Path

    @property
    def git(self) -> Git:
        return PlainGit(self.path)

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    @property
    def large_files(self) -> Path:
        """The contents of Git LFS files. It looks for this folder beside borrowed objects."""
        return self.path / "lfs/objects"

    @property
    def shallow(self) -> set[str]:
        """The commits at which its history is cut off."""
        return _words(self.path / "shallow")

    @property
    def default_branch(self) -> str:
        """The remote's default branch when it last named one, or nothing."""
        file = self.path / "default-branch"
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""

    def remember_default_branch(self, name: str) -> None:
        (self.path / "default-branch").write_bytes(os.fsencode(name))

    async def create(self, object_format: str, lender: "Store | None" = None) -> None:
        """Makes the store unless it exists. It can read the objects of `lender`."""
        if self.path.exists():
            return
        draft = self.path.with_suffix(".draft")
        await asyncio.to_thread(remove_tree, draft)
        draft.mkdir(parents=True)
        await PlainGit(draft).run("init", "--bare", "--template=", f"--object-format={object_format}")
        (draft / "lfs/objects").mkdir(parents=True)
        if lender:
            (draft / "objects/info/alternates").write_bytes(bytes(lender.objects) + b"\n")
        draft.rename(self.path)

    async def copy_from(self, git_dir: Path, wanted: Iterable[str], lender: "Store | None" = None) -> None:
        """Copies objects and all that they lead to from a repository, whose configuration is not read."""
        self.cut_history_at(_words(git_dir / "shallow") | (lender.shallow if lender else set()))
        copied = _words(self.path / "copied")
        known = copied | (_words(lender.path / "copied") if lender else set())
        if (lender or self).path == git_dir or not (new := set(wanted) - known):
            return
        # A partial clone lacks old files' contents.
        await self._pack(git_dir, [*new, *(f"^{each}" for each in known)], "--revs", "--missing=allow-any")
        _replace_words(self.path / "copied", copied | new)

    async def copy_since(self, known: str, other: "Store", commit: str) -> None:
        """Copies a commit from another store, without what a commit that this one has leads to."""
        await self._pack(other.path, [commit, f"^{known}"], "--revs", "--missing=allow-any")

    async def copy_objects(self, git_dir: Path, objects: Collection[str]) -> None:
        """Copies just these objects from a repository."""
        await self._pack(git_dir, objects)

    async def fetch_from(self, theirs: ConfinedGit, commit: str) -> None:
        """Fetches a commit out of a task's folder, through its sandbox, and checks all that arrives.

        It fails if the commit leads to an object that was neither sent nor lent.
        """
        # An earlier snapshot is no ancestor. Git sends its files again, unless it has a ref and --shallow.
        theirs = theirs.with_config(("uploadpack.packObjectsHook", 'f() { "$@" --shallow; }; f'))
        landing = f"refs/fetched-{commit}"
        environment = theirs.environment() | {"GIT_PROTOCOL": "version=2"}
        # The shell takes the address that git appends, and drops it.
        serve = theirs.wrapped(["sh", "-c", 'exec git upload-pack --strict "$GIT_DIR"'])
        command = ["env", "-i", *(f"{name}={value}" for name, value in environment.items()), *serve]
        git = self.git.with_config(("fetch.fsckObjects", "true"), ("protocol.version", "2"))
        outcome = await git.attempt(
            *(
                *FETCH,
                "--no-tags",
                f"--upload-pack=cd {shlex.quote(str(theirs.top))} && {shlex.join(command)}",
            ),
            *("--", str(theirs.top), f"+{commit}:{landing}"),
        )
        # Git only warns of a history that has been cut short.
        if not outcome.succeeded or await git.commit_at(landing) != commit:
            raise Failed(
                f"Commit {commit[:12]} could not be read whole from {theirs.folder}: {outcome.reason()}. "
                "Run `git fsck` there, and put right what it finds."
            )

    def cut_history_at(self, commits: set[str]) -> None:
        if commits - self.shallow:
            _replace_words(self.path / "shallow", commits | self.shallow)

    def extend_history_past(self, commits: set[str]) -> None:
        """Ends the cut at these commits. All that is asked for is then copied again, with older history."""
        if commits:
            (self.path / "copied").unlink(missing_ok=True)
            _replace_words(self.path / "shallow", self.shallow - commits)

    async def tidy(self) -> None:
        """Joins the packs once they are many enough to slow git down. No object is dropped."""
        if len(list(self.objects.glob("pack/*.pack"))) > MOST_PACKS:
            await self.git.attempt("repack", "-adnq", "--keep-unreachable", "--no-write-bitmap-index")

    async def _pack(self, git_dir: Path, names: Iterable[str], *options: str) -> None:
        await borrowing(self.git, git_dir).run(*_PACK, *options, "objects/pack/pack", stdin=lines(names))


def borrowing(git: Git, git_dir: Path) -> Git:
    """Returns a `Git` that also reads the objects of another repository."""
    quoted = str(git_dir / "objects").replace("\\", "\\\\").replace('"', '\\"')
    return git.with_config(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')


def _words(file: Path) -> set[str]:
    return set(file.read_text().split()) if file.is_file() else set()


def _replace_words(file: Path, words: set[str]) -> None:
    if not words:
        # Git takes a repository with an empty `shallow` file for a shallow one.
        file.unlink()
        return
    draft = file.with_suffix(f".{os.getpid()}")
    draft.write_text(lines(sorted(words)))
    draft.replace(file)
