"""Copies the ignored files that `copyFiles` names into a task's folder, and keeps them out of its commits."""

import asyncio
import re
import shutil
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.files import Files, Kind, named
from wipline.plugins.local.git import Git, lines
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.sources import find_repository

MOST_FILES = 1000
_IGNORE = "mkdir -p .git/info; cat >>.git/info/exclude"


async def copy_files(repository: TaskRepository, checkout: Checkout) -> None:
    """Copies each named file that the folder has not been given yet. It replaces none."""
    if not (checkout.path and checkout.copy_files):
        return
    found, copied = await find_repository(checkout.path), repository.folder_record.copied
    patterns = [f":(glob){Path(found.subfolder, pattern)}" for pattern in checkout.copy_files]
    git = Git(found.top)
    paths = await git.listed("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--", *patterns)
    if len(paths) > MOST_FILES:
        raise Failed(f"copyFiles names {len(paths):,} files. Name at most {MOST_FILES:,}.")
    note = f"No file that git ignores in {checkout.path} matches copyFiles, so none was copied."
    repository.folder_record.note("copied", None if paths else note)
    paths = [
        path for path in paths if path not in copied and "\n" not in path and (found.top / path).is_file()
    ]
    if blocked := [path for path in paths if _is_blocked(repository.files, path)]:
        note = f"The task's branch has something in the way of {named(blocked)}, so that was not copied."
        repository.folder_record.note("copied", note)
    if not (paths := [path for path in paths if path not in blocked]):
        return
    await repository.git.script("config", _IGNORE, stdin=lines(["", *map(_as_pattern, paths)]))
    blobs = await git.run("hash-object", "--no-filters", "--", *paths)
    copied.update(zip(paths, blobs.split(), strict=True))
    repository.folder.write(repository.folder_record)
    for path in paths:
        await asyncio.to_thread(_copy, found.top / path, repository.files, path)


async def withheld_among(repository: TaskRepository, blobs: dict[str, str]) -> set[str]:
    """Returns those of these files, each with its blob, that were copied in, by that name or another.

    What the base has too is no secret.
    """
    record, copied = repository.record, repository.folder_record.copied
    contents = set(copied.values())
    by_name = {path for path in blobs if repository.prefix + path in copied}
    suspects = {path: blob for path, blob in blobs.items() if path in by_name or blob in contents}
    if not suspects:
        return set()
    listed = await repository.mirror.git.listed("ls-tree", "-r", "-z", record.base_tip)
    base = {path: details.split(" ")[2] for details, _, path in (entry.partition("\t") for entry in listed)}
    public = {*base.values(), await repository.mirror.git.run("hash-object", "--stdin")}
    return (by_name - base.keys()) | {path for path, blob in suspects.items() if blob in contents - public}


async def refuse_committed_copies(repository: TaskRepository) -> None:
    """Raises `Failed` if any of the branch's own commits has a file that was copied in."""
    record = repository.record
    if not repository.folder_record.copied:
        return
    options = ("-m", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d", "--format=")
    listed = await repository.mirror.git.run("log", *options, record.tip, "--not", *record.given_commits)
    versions = re.findall(r":\d+ \d+ \w+ (\w+) \w+\0([^\0]+)\0", listed)
    contents = set(repository.folder_record.copied.values())
    # Of a file's versions, one that was copied in must be the one that is looked at.
    blobs = {path: blob for blob, path in sorted(versions, key=lambda version: version[0] in contents)}
    if committed := await withheld_among(repository, blobs):
        raise Failed(
            f"The branch's commits have {named(committed)}, which copyFiles brought and which must stay "
            "private. Have the agent rewrite those commits without it."
        )


def _is_blocked(files: Files, path: str) -> bool:
    above = (files.kind(str(folder)) for folder in Path(path).parents[:-1])
    return bool(files.kind(path)) or any(kind not in (None, Kind.FOLDER) for kind in above)


def _copy(original: Path, files: Files, path: str) -> None:
    with original.open("rb") as theirs, files.create(path, original.stat().st_mode & 0o777) as ours:
        shutil.copyfileobj(theirs, ours)


def _as_pattern(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)
