"""Compares the files in a task's folder with a commit, by reading each of them.

It asks git only which names are ignored and how a file is converted, so no index or setting can hide one.
"""

import asyncio
import hashlib
import os
from dataclasses import dataclass, field

from wipline.plugins.local.files import Files, Kind
from wipline.plugins.local.git import lines
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import GITLINK, Snapshot

LONGEST_TEXT = 50_000_000
_CHECK_OUT = 'git cat-file --filters --path="$1" "$2" | git hash-object --stdin'


@dataclass
class Comparison:
    added: list[str] = field(default_factory=list)
    """The files that the commit lacks and git does not ignore."""
    changed: dict[str, str] = field(default_factory=dict)
    """The files whose bytes are not the commit's, each with its blob there. A filter may be the reason."""
    missing: list[str] = field(default_factory=list)
    repositories: list[str] = field(default_factory=list)
    """Each `.git` below the top that git does not ignore."""


async def compare(repository: TaskRepository, snapshot: Snapshot) -> Comparison:
    tree = {}
    for entry in await repository.mirror.git.listed("ls-tree", "-r", "-z", snapshot.commit):
        details, _, path = entry.partition("\t")
        mode, _, blob = details.split(" ")
        tree[path] = (mode, blob)
    comparison = Comparison()
    unknown = await asyncio.to_thread(_compare_tracked, repository, tree, comparison)
    comparison.missing = [path for path in comparison.missing if path not in snapshot.left_out]
    while unknown:
        asked = lines((f"./{path}" for path in unknown), "\0")
        answer = await repository.git.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        ignored = {path.removeprefix("./") for path in answer.output.split("\0")}
        wanted = {path: kind for path, kind in unknown.items() if path not in ignored}
        unknown = await asyncio.to_thread(_look_inside, repository.files, wanted, comparison)
    return comparison


def _compare_tracked(
    repository: TaskRepository, tree: dict[str, tuple[str, str]], comparison: Comparison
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
            if files.kind(f"{path}/.git"):
                comparison.repositories.append(f"{path}/.git")
                del found[path]
            continue
        if kind not in (Kind.FILE, Kind.LINK):
            comparison.missing.append(path)
            continue
        del found[path]
        if blob_id(files, path, repository.record.object_format) != blob:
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
        digest = hashlib.new(object_format, b"blob %d\0" % os.fstat(file.fileno()).st_size)
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()


async def not_stored_as(repository: TaskRepository, changed: dict[str, str]) -> list[str]:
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


async def not_given_back(repository: TaskRepository, changed: dict[str, str]) -> list[str]:
    """Returns those of the changed files that a checkout of their blobs would not give back.

    A filter can drop part of a file. Line endings alone do not count.
    """
    lost = await asyncio.to_thread(_beyond_line_endings, repository, changed)
    for path in list(lost):
        said = await repository.git.script("cat-file", _CHECK_OUT, path, changed[path])
        if said != await asyncio.to_thread(blob_id, repository.files, path, repository.record.object_format):
            break
        lost.remove(path)
    return lost


def _beyond_line_endings(repository: TaskRepository, changed: dict[str, str]) -> list[str]:
    def is_the_same_with_lf(path: str) -> bool:
        if repository.files.kind(path) is not Kind.FILE:
            return False
        with repository.files.open(path) as file:
            text = file.read(LONGEST_TEXT + 1)
        with_lf = _id_of(text.replace(b"\r\n", b"\n"), repository.record.object_format)
        return len(text) <= LONGEST_TEXT and with_lf == changed[path]

    return [path for path in changed if not is_the_same_with_lf(path)]


def _id_of(content: bytes, object_format: str) -> str:
    return hashlib.new(object_format, b"blob %d\0%s" % (len(content), content)).hexdigest()


def _escaped(path: str) -> str:
    return path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
