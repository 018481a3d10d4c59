"""Makes the diff of a task's own work: from where it last met its base, to its folder as it is."""

import asyncio
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from wipline.plugins import Changes, shortened_diff
from wipline.plugins.local.git import lines
from wipline.plugins.local.gitmodules import links_in
from wipline.plugins.local.repositories import TaskRepository, object_id
from wipline.plugins.local.snapshots import Snapshot, take_snapshot, version_of

PLAIN_FORMAT = (
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--ignore-submodules=none",
)
GENERATED = "linguist-generated"


@dataclass
class _Output:
    """Git's diff of each repository. These are files, since they can be larger than the memory."""

    folder: Path
    parts: list[Path] = field(default_factory=list)
    generated: list[str] = field(default_factory=list)


async def changes_in(repository: TaskRepository) -> Changes:
    """Returns the diff. The mirror makes it, so nothing in the folder can change how it is shown."""
    snapshot = await take_snapshot(repository, is_strict=False)
    for each in snapshot.with_submodules():
        if isinstance(each.repository, TaskRepository):
            each.repository.record.snapshot = each.commit
    with tempfile.TemporaryDirectory(prefix="wipline-diff-") as folder:
        output = _Output(Path(folder))
        await _write_diff(output, await repository.fork_point(snapshot.commit), snapshot)
        diff = await asyncio.to_thread(shortened_diff, _files_in(output.parts))
    return Changes(diff=diff, version=await version_of(snapshot), generated=output.generated)


async def _write_diff(output: _Output, start: str, snapshot: Snapshot) -> None:
    """Adds the changes in a repository to the output, and then those inside its submodules."""
    prefix = snapshot.repository.prefix
    git = snapshot.repository.reader.with_config(("core.quotePath", "false"))
    before, after = [
        await links_in(git, commit) if snapshot.submodules else {} for commit in (start, snapshot.commit)
    ]
    # The link to such a submodule names a snapshot, which will never be a commit of the branch.
    dirty = [path for path, inner in snapshot.submodules.items() if path in before and not inner.is_clean]
    compared = (start, snapshot.commit, "--", *(f":(exclude,literal){path}" for path in dirty))
    options = (*PLAIN_FORMAT, f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    output.parts.append(part := output.folder / f"{len(output.parts)}.diff")
    if isinstance(snapshot.repository, TaskRepository):
        await git.run("diff", *options, f"--output={part}", *compared)
        output.generated += await _generated(start, snapshot, part.with_suffix(".index"))
    else:
        # A submodule with no mirror is read in the sandbox, which cannot write here.
        text = await git.run("diff", *options, *compared)
        part.write_bytes(os.fsencode(text and f"{text}\n"))
    for path, inner in snapshot.submodules.items():
        if before.get(path) != after.get(path) and (since := await _fork_point(inner, before.get(path))):
            await _write_diff(output, since, inner)


async def _generated(start: str, snapshot: Snapshot, index: Path) -> list[str]:
    """Returns the changed files that the snapshot's attributes mark as generated."""
    git = snapshot.repository.reader.with_config(GIT_INDEX_FILE=str(index))
    if not await git.find("grep", "-l", GENERATED, snapshot.commit, "--", ":(glob)**/.gitattributes"):
        return []
    await git.run("read-tree", snapshot.commit)
    changed = await git.listed("diff-tree", "-r", "-z", "--name-only", start, snapshot.commit)
    found = await git.listed("check-attr", "--cached", "-z", "--stdin", GENERATED, stdin=lines(changed, "\0"))
    marked = (path for path, value in zip(found[::3], found[2::3], strict=True) if value in ("set", "true"))
    return [_as_name(os.fsencode(snapshot.repository.prefix + path)) for path in marked]


def _files_in(parts: Sequence[Path]) -> Iterator[Iterable[str]]:
    for part in parts:
        with part.open("rb") as diff:
            for _, of_file in groupby(_numbered_by_file(diff), itemgetter(0)):
                yield map(itemgetter(1), of_file)


def _numbered_by_file(diff: Iterable[bytes]) -> Iterator[tuple[int, str]]:
    number, is_in_header = 0, True
    for line in diff:
        if line.startswith(b"diff --git "):
            number, is_in_header = number + 1, True
        is_in_header = is_in_header and not line.startswith(b"@@ ")
        # PostgreSQL cannot store NUL, and git looks for it only at the start of a file.
        text = _as_name(line) if is_in_header else line.decode(errors="replace")
        yield number, text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def _as_name(name: bytes) -> str:
    """Decodes a name so that two which are not UTF-8 still differ."""
    return name.decode(errors="backslashreplace")


async def _fork_point(inner: Snapshot, link: str | None) -> str | None:
    """Returns where the work in a submodule begins, given the commit at which the base links it."""
    repository = inner.repository
    if (
        link
        and object_id(link)
        and (shared := await repository.reader.find("merge-base", link, inner.commit))
    ):
        return object_id(shared)
    return repository.record.start if isinstance(repository, TaskRepository) else inner.state.head
