"""Moves the contents of Git LFS files between a remote, the source and a task's folder.

Only the source talks to the remote, and it never reads `.lfsconfig`, which can name any address.
"""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from wipline.plugins import Failed
from wipline.plugins.local.files import Files, Kind, named
from wipline.plugins.local.git import Git, lines
from wipline.plugins.local.records import RepositoryRecord
from wipline.plugins.local.sources import Source
from wipline.plugins.local.stores import Store

FILTER = {
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
}
POINTER_SIZES = range(100, 1024)
UPLOADED_AT_ONCE = 500
_VERSION = "version https://git-lfs.github.com/spec/v1\n"
_POINTER = re.compile(
    rf"^(\w+) blob \d+\n{_VERSION}(?:ext-.*\n)*oid sha256:([0-9a-f]{{64}})\nsize \d+\n", re.M
)
_ADDRESS_KEY = re.compile(r"lfs\.(push)?url|remote\..*\.lfs(push)?url")


def is_installed() -> bool:
    return shutil.which("git-lfs") is not None


async def is_used_in(git: Git, commit: str) -> bool:
    return (await git.attempt("grep", "-qF", "filter=lfs", commit, "--", "*.gitattributes")).succeeded


async def lend(source: Source, mirror: Store, commit: str, into: Store) -> str | None:
    """Lets a task read the contents of a commit's LFS files. If any is lacking, returns a note."""
    if not await is_used_in(mirror.git, commit):
        return None
    wanted = await _pointers(mirror.git, "--no-walk", commit)
    wanted = _lacking(_lacking(wanted, source.store.large_files), mirror.large_files)
    reason = await _download(source, commit) if _lacking(wanted, _storage_of(source)) else ""
    await asyncio.to_thread(_share, wanted, _storage_of(source), into.large_files)
    if not is_installed():
        return "The repository uses Git LFS, and git-lfs is not installed. Its files are only pointers."
    if lacking := _lacking(wanted, into.large_files):
        return f"These Git LFS files are only pointers: {named(lacking.values())}. {reason}".strip()
    return None


async def bring_out(files: Files, git_dir: str, mirror: Store, record: RepositoryRecord, commit: str) -> None:
    """Copies the contents of a commit's new LFS files from a task's git folder to its mirror."""
    if files.kind(f"{git_dir}/lfs/objects") is Kind.FOLDER:
        for oid in _lacking(await _own_pointers(mirror, record, commit), mirror.large_files):
            await asyncio.to_thread(_copy_checked, files, f"{git_dir}/lfs/objects", oid, mirror.large_files)


async def share_all(origin: Store, into: Store) -> None:
    oids = (file.name for file in origin.large_files.glob("*/*/*") if not file.suffix)
    await asyncio.to_thread(_share, oids, origin.large_files, into.large_files)


async def copy_to_source(source: Source, mirror: Store, record: RepositoryRecord) -> dict[str, str]:
    """Copies the contents of the branch's new LFS files to the source, and returns those that it cannot."""
    lacking = own = await _own_pointers(mirror, record, record.tip)
    for store in (mirror, source.store):
        await asyncio.to_thread(_share, own, store.large_files, _storage_of(source))
        lacking = _lacking(lacking, store.large_files)
    return lacking


async def upload(source: Source, mirror: Store, record: RepositoryRecord) -> None:
    """Sends the contents of the branch's new LFS files to the remote, or with none to the source alone.

    It raises `Failed` if a clone would not get them all.
    """
    lacking = await copy_to_source(source, mirror, record)
    if lacking and source.remote:
        # A file that was put back to an earlier version is on the remote already.
        await _download(source, record.tip)
    lacking = _lacking(lacking, _storage_of(source))
    needed = await _needed_pointers(source, mirror, record) if lacking else {}
    if paths := {path for oid, path in needed.items() if oid in lacking}:
        raise Failed(
            f"The task has only Git LFS pointers, and not the contents, for {named(paths)}. "
            "Put the real files there, and take any pointer without contents out of its commits."
        )
    if not (source.remote and (own := await _own_pointers(mirror, record, record.tip))):
        return
    if not is_installed():
        raise Failed(f"Git LFS tracks {named(own.values())}. Install git-lfs on the server, and try again.")
    await _check_address(source, mirror, record.tip)
    oids = sorted(own.keys() - lacking.keys())
    for first in range(0, len(oids), UPLOADED_AT_ONCE):
        await _run(
            source, "push LFS files to", ["push", "--object-id"], oids[first : first + UPLOADED_AT_ONCE]
        )


def pointer_to(files: Files, path: str) -> bytes:
    """Returns the pointer that Git LFS stores for a file."""
    with files.open(path) as file:
        oid = hashlib.file_digest(file, "sha256").hexdigest()
        return f"{_VERSION}oid sha256:{oid}\nsize {file.tell()}\n".encode()


async def _check_address(source: Source, mirror: Store, commit: str) -> None:
    listed = await mirror.git.find("config", f"--blob={commit}:.lfsconfig", "--no-includes", "--list", "-z")
    for key, _, value in (entry.partition("\n") for entry in (listed or "").split("\0")):
        if _ADDRESS_KEY.fullmatch(key) and source.config.get(key) != value:
            raise Failed(
                f"The branch's .lfsconfig sets {named([key])}, so a clone would look for its Git LFS files "
                f"elsewhere. If that address is yours, set the same with `git config` in {source.git.folder}."
            )


async def _download(source: Source, commit: str) -> str:
    """Fetches the contents of a commit's LFS files into the source. Returns why not, if it could not."""
    if source.remote and is_installed():
        try:
            await _run(source, "fetch LFS files from", ["fetch"], [commit])
        except Failed as failure:
            return str(failure)
    return ""


async def _run(source: Source, doing: str, command: list[str], arguments: list[str]) -> None:
    assert source.remote
    with tempfile.TemporaryDirectory() as empty:
        # Without a file of this name, git-lfs reads the one in the index or at HEAD.
        Path(empty, ".lfsconfig").touch()
        git = replace(source.git, folder=Path(empty)).with_config(
            ("credential.useHttpPath", "true") if source.remote.secret else ("lfs.locksverify", "false"),
            GIT_DIR=str(source.git_dir),
            GIT_WORK_TREE=empty,
        )
        await source.remote.run(git, doing, ["lfs", *command], *arguments, where=source.git.folder)


async def _own_pointers(mirror: Store, record: RepositoryRecord, commit: str) -> dict[str, str]:
    return await _pointers(mirror.git, commit, "--not", *record.given_commits)


async def _needed_pointers(source: Source, mirror: Store, record: RepositoryRecord) -> dict[str, str]:
    """Returns the LFS files at the branch's tip, and in those of its commits that the remote lacks."""
    published = await mirror.git.existing(source.tracked_branches().values())
    unpublished = await _pointers(mirror.git, record.tip, "--not", *record.given_commits, *published)
    return unpublished | await _pointers(mirror.git, "--no-walk", record.tip)


async def _pointers(git: Git, *revisions: str) -> dict[str, str]:
    """Returns the path of each LFS file in these revisions, by the id of its contents."""
    objects = await git.run("rev-list", "--objects", "--missing=allow-any", *revisions)
    form = "--batch-check=%(objecttype) %(objectsize) %(objectname) %(rest)"
    blobs = re.findall(
        r"^blob (\d+) (\w+) (.*)$", await git.run("cat-file", form, stdin=objects), re.MULTILINE
    )
    paths = {blob: path for size, blob, path in blobs if int(size) in POINTER_SIZES}
    contents = await git.run("cat-file", "--batch", stdin=lines(paths)) if paths else ""
    return {oid: paths[blob] for blob, oid in _POINTER.findall(contents) if blob in paths}


def _storage_of(source: Source) -> Path:
    return source.git_dir / source.config.get("lfs.storage", "lfs") / "objects"


def _place(oid: str) -> str:
    return f"{oid[:2]}/{oid[2:4]}/{oid}"


def _lacking(pointers: dict[str, str], storage: Path) -> dict[str, str]:
    return {oid: path for oid, path in pointers.items() if not (storage / _place(oid)).is_file()}


def _share(oids: Iterable[str], origin: Path, storage: Path) -> None:
    for oid in oids:
        theirs, ours = origin / _place(oid), storage / _place(oid)
        if theirs.is_file() and not ours.exists():
            ours.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(theirs, ours)
            except OSError:
                _copy_checked(Files(origin.resolve()), "", oid, storage)


def _copy_checked(files: Files, folder: str, oid: str, storage: Path) -> None:
    """Copies the contents of an LFS file, if they are there and are what their id says."""
    if files.kind(f"{folder}/{_place(oid)}") is not Kind.FILE:
        return
    ours, digest = storage / _place(oid), hashlib.sha256()
    ours.parent.mkdir(parents=True, exist_ok=True)
    draft = ours.with_suffix(".draft")
    with files.open(f"{folder}/{_place(oid)}") as theirs, draft.open("wb") as copy:
        while chunk := theirs.read(2**20):
            digest.update(chunk)
            copy.write(chunk)
    if digest.hexdigest() == oid:
        draft.replace(ours)
    draft.unlink(missing_ok=True)
