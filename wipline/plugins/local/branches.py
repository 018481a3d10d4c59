"""Names a task's branch, finds it again, and shows it in the source."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from wipline.plugins.local.records import RepositoryRecord
from wipline.plugins.local.sources import Source
from wipline.plugins.local.stores import Store

DEFAULT_TEMPLATE = "wipline/{{title}}-{{id}}"
SLUG_LENGTH = 40
# A workspace's ids all begin alike.
ID_LENGTH = 12


def branch_name(template: str | None, task_id: str, title: str, taken: Collection[str]) -> str:
    """Returns the name for a task's new branch, which can stand beside the branches that are `taken`."""
    unaccented = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    slug = "-".join(re.findall(r"[a-z0-9]+", unaccented.lower()))[:SLUG_LENGTH].rstrip("-")
    name = (
        (template or DEFAULT_TEMPLATE)
        .replace("{{title}}", slug or "task")
        .replace("{{id}}", _short_id(task_id))
    )
    # Git cannot have both `a` and `a/b`.
    is_blocked = any(name.casefold().startswith(f"{other.casefold()}/") for other in taken)
    return name.replace("/", "-") if is_blocked else name


def branch_among(task_id: str, names: Iterable[str]) -> str | None:
    """Returns the task's branch, whatever its title was. A longer name with the id is taken for a copy."""
    has_the_id = re.compile(rf"(?<![a-z0-9]){re.escape(_short_id(task_id))}(?![a-z0-9])")
    return min(filter(has_the_id.search, sorted(names)), key=len, default=None)


async def show_branch(source: Source, mirror: Store, record: RepositoryRecord) -> str | None:
    """Moves the task's branch in the source to its tip, or returns why that would harm the user.

    The tip is then at a ref beside the branch.
    """
    ref, beside = f"refs/heads/{record.branch}", _ref_beside(record)
    theirs = source.refs.get(ref)
    was_moved = theirs not in (None, record.shown, record.tip)
    if theirs == record.tip or (was_moved and await source.git.is_ancestor(record.tip, str(theirs))):
        await source.git.run("update-ref", "-d", beside)
        record.shown = record.shown if was_moved else record.tip
        return None
    await source.take(mirror, record.tip, beside)
    if was_moved and not await source.git.is_ancestor(str(theirs), record.tip):
        obstacle = "has commits that the task lacks"
    else:
        # Git refuses this for a branch that any of the user's worktrees has checked out, or is rebasing.
        moved = await source.git.attempt("branch", "--force", "--no-track", "--", record.branch, record.tip)
        if moved.succeeded:
            source.refs[ref] = record.tip
            return await show_branch(source, mirror, record)
        obstacle = f"cannot be moved ({moved.reason()})"
    return (
        f"The branch {record.branch} in {source.git.folder} {obstacle}, so it was left as it is. "
        f"To get the task's work there, run `git merge {beside.removeprefix('refs/')}`."
    )


async def remove_unused_branch(source: Source, record: RepositoryRecord) -> None:
    """Deletes the task's branch from the source if nobody has committed on it, or it has been merged."""
    theirs = source.refs.get(f"refs/heads/{record.branch}")
    if theirs and await source.git.is_ancestor(theirs, record.merged or record.start):
        await source.git.attempt("branch", "--delete", "--force", "--", record.branch)


def _ref_beside(record: RepositoryRecord) -> str:
    return f"refs/tasks/{record.branch}"


def _short_id(task_id: str) -> str:
    return task_id.replace("-", "")[-ID_LENGTH:]
