"""Copies the ignored files that `copyFiles` names into a task's folder, and keeps them out of its commits."""

import asyncio
import re
import shutil
from pathlib import Path

from wipline.plugins import Checkout, Failed
from wipline.plugins.local.files import Files, Kind, named
from wipline.plugins.local.git import Git, lines
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.sources import Found, find_repository

MOST_FILES = 1000
_IGNORE = "mkdir -p .git/info; cat >>.git/info/exclude"


async def copy_files(repository: TaskRepository, checkout: Checkout) -> None:
    """Copies each named file that the folder has not been given yet. It replaces none."""
    if not (checkout.path and checkout.copy_files):
        return
    found, copied = await find_repository(checkout.path), repository.folder_record.copied
    matches = {pattern: await _ignored_files(found, pattern) for pattern in checkout.copy_files}
    paths = sorted({path for each in matches.values() for path in each})
    if len(paths) > MOST_FILES:
        raise Failed(f"There are {len(paths):,} files to copy. Name at most {MOST_FILES:,}.")
    unmatched = [pattern for pattern, each in matches.items() if not each]
    note = f"The files to copy include {named(unmatched)}, and no ignored file in {checkout.path} matches."
    repository.folder_record.note("copied", note if unmatched else None)
    paths = [
        path for path in paths if path not in copied and "\n" not in path and (found.top / path).is_file()
    ]
    if blocked := [path for path in paths if _is_blocked(repository.files, path)]:
        note = f"The task's branch has something in the way of {named(blocked)}, so that was not copied."
        repository.folder_record.note("copied", note)
    if not (paths := [path for path in paths if path not in blocked]):
        return
    await repository.git.script("config", _IGNORE, stdin=lines(["", *map(_as_pattern, paths)]))
    # Under another name, git may store a file with its line endings changed.
    for conversion in ("false", "input"):
        git = repository.mirror.git.with_config(("core.autocrlf", conversion))
        blobs = await git.run("hash-object", "--", *(str(found.top / path) for path in paths))
        for path, blob in zip(paths, blobs.split(), strict=True):
            copied.setdefault(path, []).append(blob)
    repository.folder.write(repository.folder_record)
    for path in paths:
        await asyncio.to_thread(_copy, found.top / path, repository.files, path)


async def withheld_among(repository: TaskRepository, blobs: dict[str, str]) -> set[str]:
    """Returns those of these files, each with its blob, that were copied in, by that name or another.

    What the task was given in a commit is no secret, such as the `.env.example` that `.env` was made from.
    """
    record, copied = repository.record, repository.folder_record.copied
    contents = _contents_copied(repository)
    by_name = {path for path in blobs if repository.prefix + path in copied}
    suspects = {path: blob for path, blob in blobs.items() if path in by_name or blob in contents}
    if not suspects:
        return set()
    git = repository.mirror.git
    given = {commit: await git.tree(commit) for commit in record.given_commits}
    public = {blob for tree in given.values() for _, blob in tree.values()}
    private = contents - public - {await git.run("hash-object", "--stdin")}
    by_contents = {path for path, blob in suspects.items() if blob in private}
    return (by_name - given[record.base_tip].keys()) | by_contents


async def refuse_committed_copies(repository: TaskRepository) -> None:
    """Raises `Failed` if any of the branch's own commits has a file that was copied in."""
    record = repository.record
    if not repository.folder_record.copied:
        return
    options = ("-m", "--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d", "--format=")
    listed = await repository.mirror.git.run("log", *options, record.tip, "--not", *record.given_commits)
    versions = re.findall(r":\d+ \d+ \w+ (\w+) \w+\0([^\0]+)\0", listed)
    contents = _contents_copied(repository)
    # Of a file's versions, one that was copied in must be the one that is looked at.
    blobs = {path: blob for blob, path in sorted(versions, key=lambda version: version[0] in contents)}
    if committed := await withheld_among(repository, blobs):
        raise Failed(
            f"The branch's commits have {named(committed)}, which was copied in and must stay "
            "private. Have the agent rewrite those commits without it."
        )


async def _ignored_files(found: Found, pattern: str) -> list[str]:
    """Returns the user's ignored files that match a pattern, by their paths from the repository's top."""
    listing = ("ls-files", "-z", "--full-name", "--others", "--ignored", "--exclude-standard")
    git = Git(found.top / found.subfolder).with_config(
        GIT_CEILING_DIRECTORIES=str(found.top.resolve().parent)
    )
    outcome = await git.attempt(*listing, "--", f":(glob){pattern}")
    if not outcome.succeeded:
        raise Failed(
            f"Git cannot look for {pattern} in {git.folder}: {outcome.reason()}. "
            "Correct the repository's files to copy."
        )
    return outcome.output.split("\0")[:-1]


def _contents_copied(repository: TaskRepository) -> set[str]:
    return {blob for blobs in repository.folder_record.copied.values() for blob in blobs}


def _is_blocked(files: Files, path: str) -> bool:
    above = (files.kind(str(folder)) for folder in Path(path).parents[:-1])
    return bool(files.kind(path)) or any(kind not in (None, Kind.FOLDER) for kind in above)


def _copy(original: Path, files: Files, path: str) -> None:
    with original.open("rb") as theirs, files.create(path, original.stat().st_mode & 0o777) as ours:
        shutil.copyfileobj(theirs, ours)


def _as_pattern(path: str) -> str:
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path)
