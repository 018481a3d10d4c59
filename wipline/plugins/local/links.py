"""Makes sure that a clone of the task's branch can get each commit that a submodule is linked at."""

import re
from dataclasses import dataclass

from wipline.plugins import Failed
from wipline.plugins.local.git import lines, printable
from wipline.plugins.local.gitmodules import Declaration, declarations, links_in, place_of, resolve_url
from wipline.plugins.local.repositories import OBJECT_ID, Repository, TaskRepository
from wipline.plugins.local.snapshots import Snapshot

_LIST_TRANSFERS = """
git log --walk-reflogs --format=%gs HEAD -- | grep '^clone: from ' || :
cat "$(git rev-parse --git-path FETCH_HEAD)" 2>/dev/null || :
"""


@dataclass(frozen=True)
class Push:
    """A repository whose snapshot is to be pushed."""

    repository: TaskRepository
    snapshot: Snapshot
    parents_address: str = ""
    """What a submodule's relative address is relative to."""


async def submodules_to_push(repository: TaskRepository, snapshot: Snapshot) -> list[Push]:
    """Returns the submodules that the task has moved, the innermost first.

    It raises `Failed` for one that cannot be pushed, and that a clone would therefore lack.
    """
    own, git = repository.record, repository.reader
    if not (links := await _declared_links(repository, snapshot.commit)):
        return []
    given = [
        await _declared_links(repository, commit) for commit in {*own.given_commits, own.pushed or own.start}
    ]
    in_base = await links_in(git, await repository.fork_point(snapshot.commit))
    pushed = []
    for path, (link, declared) in links.items():
        if any((link, declared) in known.values() for known in given):
            continue
        inner, name = snapshot.submodules.get(path), printable(repository.prefix + path)
        if not (inner and declared and inner.commit == link):
            raise Failed(
                f"The branch links {name} to the commit {link[:12]}, and no submodule there has it. "
                f"Check that submodule out, or undo the change with `git rm --cached {name}`."
            )
        if isinstance(inner.repository, TaskRepository):
            await _refuse_if_behind(inner.repository, link, in_base.get(path))
            pushed += [
                *await submodules_to_push(inner.repository, inner),
                Push(inner.repository, inner, own.address),
            ]
        elif not (inner.is_clean and await _can_be_cloned(inner.repository, declared, own.address)):
            raise Failed(
                f"The submodule {name} has work that is not at its address, and the server may not push "
                "there. Push it yourself, or undo it. If the address is new, run `git fetch` in the "
                "submodule. Later tasks can push it once it is checked out in your own repository, or its "
                "address is a repository of this workspace."
            )
    return pushed


async def _declared_links(
    repository: TaskRepository, commit: str
) -> dict[str, tuple[str, Declaration | None]]:
    links = await links_in(repository.reader, commit)
    declared = await declarations(repository.reader, commit) if links else {}
    return {path: (link, declared.get(path)) for path, link in links.items()}


async def _refuse_if_behind(inner: TaskRepository, link: str, bases: str | None) -> None:
    """Refuses work on an older commit than the base's, which would undo the base's change unseen."""
    if bases and bases != inner.record.start and not await inner.reader.is_ancestor(bases, link):
        raise Failed(
            f"The base has moved {inner.name} to {bases[:12]}, and the work there lacks that commit. "
            "Have the agent merge it there."
        )


async def _can_be_cloned(inner: Repository, declared: Declaration, parents_address: str) -> bool:
    """Whether a submodule with no source is at a commit that git fetched from its declared address."""
    place = place_of(resolve_url(declared.url, parents_address))
    is_only_here = place.startswith("/") and not place_of(parents_address).startswith("/")
    if is_only_here or place.startswith(f"{inner.folder.path.parent}/"):
        return False
    if place != place_of(await inner.git.find("config", "remote.origin.url") or ""):
        return False
    # When an address is changed, origin's branches stay as the old address had them.
    transfers = await inner.git.script("log", _LIST_TRANSFERS)
    clones = re.findall(r"^clone: from (.*)", transfers, re.MULTILINE)
    fetches = re.findall(rf"^({OBJECT_ID.pattern})\t.*\t(?:.*' of )?(.*)", transfers, re.MULTILINE)
    branches = ["--remotes=origin"] if place in map(place_of, clones) else []
    fetched = lines(f"^{commit}" for commit, address in fetches if place_of(address) == place)
    other = await inner.git.find("rev-list", "-1", "--stdin", "HEAD", "--not", *branches, "--", stdin=fetched)
    return other == ""
