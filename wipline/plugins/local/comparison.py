"""Compares the files in a task's folder with a commit, by reading each of them.

It asks git only which names are ignored and how a file is converted, so no index or setting can hide one.
"""

import asyncio
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field

from wipline.plugins.local import lfs
from wipline.plugins.local.files import Files, Kind
from wipline.plugins.local.git import lines
from wipline.plugins.local.gitmodules import GITLINK
from wipline.plugins.local.repositories import Repository
from wipline.plugins.local.snapshots import Snapshot

_CHECK_OUT = 'git cat-file --filters --path="$1" "$2" | git hash-object --stdin'


@dataclass
class Comparison:
    added: list[str] = field(default_factory=list)
    """The files that the commit lacks and git does not ignore."""
    changed: dict[str, str] = field(default_factory=dict)
    """The files whose bytes are not the commit's, each with its blob there. A filter may be the reason."""
    missing: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    """Each `.git` below the top, in a folder that git does not ignore."""


async def compare(snapshot: Snapshot) -> Comparison:
    """Compares one repository's folder with its snapshot. Its submodules have snapshots of their own."""
    repository = snapshot.repository
    tree = await repository.reader.tree(snapshot.commit)
    comparison = Comparison()
    found = await asyncio.to_thread(_compare_tracked, repository, tree, comparison)
    unknown = {path: kind for path, kind in found.items() if path not in snapshot.submodules}
    comparison.missing = [path for path in comparison.missing if path not in snapshot.left_out]
    while unknown:
        # A rule such as `.*` matches the name `.git`, and yet git does not ignore the repository.
        asked = lines((f"./{path}" for path in unknown if not path.endswith("/.git")), "\0")
        answer = await repository.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        ignored = {path.removeprefix("./") for path in answer.output.split("\0")}
        wanted = {path: unknown[path] for path in unknown.keys() - ignored - snapshot.withheld}
        unknown = await asyncio.to_thread(_look_inside, repository.files, wanted, comparison)
    return comparison


def _compare_tracked(
    repository: Repository, tree: dict[str, tuple[str, str]], comparison: Comparison
) -> dict[str, Kind]:
    """Compares the files that the tree has, and returns what else is in their folders."""
    files, folders = repository.files, {""}
    for path in tree:
        while (path := path.rpartition("/")[0]) not in folders:
            folders.add(path)
    found = {path: kind for folder in folders for path, kind in files.entries(folder).items()}
    for path, (mode, blob) in tree.items():
        kind = found.get(path)
        if mode == GITLINK:
            continue
        if kind not in (Kind.FILE, Kind.LINK):
            comparison.missing.append(path)
            continue
        del found[path]
        if blob_id(files, path, repository.object_format) != blob:
            comparison.changed[path] = blob
    found.pop(".git", None)
    return {path: kind for path, kind in found.items() if not (path in folders and kind is Kind.FOLDER)}


def _look_inside(files: Files, entries: dict[str, Kind], comparison: Comparison) -> dict[str, Kind]:
    inside: dict[str, Kind] = {}
    for path, kind in entries.items():
        if path.endswith("/.git"):
            comparison.repositories.append(path)
        elif kind is Kind.FOLDER:
            inside |= files.entries(path)
        elif kind is not Kind.SPECIAL:
            comparison.added.append(path)
    return inside


def blob_id(files: Files, path: str, object_format: str) -> str:
    """Returns the id that git gives a file's bytes, or a link's target."""
    if files.kind(path) is Kind.LINK:
        return _id_of(files.target(path), object_format)
    with files.open(path) as file:
        start = b"blob %d\0" % os.fstat(file.fileno()).st_size
        return hashlib.file_digest(file, lambda: hashlib.new(object_format, start)).hexdigest()


async def not_stored_as(repository: Repository, changed: dict[str, str]) -> list[str]:
    """Returns those of the changed files that git, with its filters, would not store as their blobs."""
    if not changed:
        return []
    quoted = (f'"{_escaped(path)}"' for path in changed)
    git = repository.git.with_config(("core.safecrlf", "false"))
    stored = (await git.run("hash-object", "--stdin-paths", stdin=lines(quoted))).split("\n")
    if len(stored) != len(changed):
        return list(changed)
    differing = {path: blob for (path, blob), now in zip(changed.items(), stored, strict=True) if now != blob}
    return await not_given_back(repository, differing)


async def not_given_back(repository: Repository, changed: dict[str, str]) -> list[str]:
    """Returns those of the changed files that a checkout of their blobs would not give back.

    A filter can drop part of a file. Line endings alone do not count, and nor does Git LFS.
    """
    lost = await asyncio.to_thread(_not_plainly_stored, repository, changed)
    for path in list(lost):
        said = await repository.git.script("cat-file", _CHECK_OUT, path, changed[path])
        if said != await asyncio.to_thread(blob_id, repository.files, path, repository.object_format):
            break
        lost.remove(path)
    return lost


def _not_plainly_stored(repository: Repository, changed: dict[str, str]) -> list[str]:
    """Returns the files whose blobs are neither their text with LF, nor their Git LFS pointers."""
    files, object_format = repository.files, repository.object_format

    def is_stored(path: str, blob: str) -> bool:
        return files.kind(path) is Kind.FILE and (
            blob == _id_of(lfs.pointer_to(files, path), object_format)
            or blob == _id_with_lf(files, path, object_format)
        )

    return [path for path, blob in changed.items() if not is_stored(path, blob)]


def _id_with_lf(files: Files, path: str, object_format: str) -> str:
    """Returns the id that git gives a file once each CRLF in it is an LF."""

    def parts() -> Iterator[bytes]:
        with files.open(path) as file:
            while part := file.read(2**20):
                if part.endswith(b"\r") and file.peek().startswith(b"\n"):
                    part += file.read(1)
                yield part.replace(b"\r\n", b"\n")

    digest = hashlib.new(object_format, b"blob %d\0" % sum(map(len, parts())))
    for part in parts():
        digest.update(part)
    return digest.hexdigest()


def _id_of(content: bytes, object_format: str) -> str:
    return hashlib.new(object_format, b"blob %d\0%s" % (len(content), content)).hexdigest()


def _escaped(path: str) -> str:
    return path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
