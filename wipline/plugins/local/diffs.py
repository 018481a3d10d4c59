"""Makes the diff of a task's own work: from where it last met its base, to its folder as it is."""

from wipline.plugins import Changes
from wipline.plugins.local.git import printable
from wipline.plugins.local.gitmodules import links_in
from wipline.plugins.local.repositories import TaskRepository, object_id
from wipline.plugins.local.snapshots import Snapshot, take_snapshot, version_of

LIMIT = 1_000_000
CUT_NOTICE = "[The diff is cut here, at 1 MB.]\n"
PLAIN_FORMAT = (
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--ignore-submodules=none",
)


async def changes_in(repository: TaskRepository) -> Changes:
    """Returns the diff. The mirror makes it, so nothing in the folder can change how it is shown."""
    snapshot = await take_snapshot(repository, is_strict=False)
    for each in snapshot.with_submodules():
        if isinstance(each.repository, TaskRepository):
            each.repository.record.snapshot = each.commit
    diff = await _diff_since(await repository.fork_point(snapshot.commit), snapshot)
    if len(diff.encode()) > LIMIT:
        whole_lines, newline, _ = diff.encode()[:LIMIT].decode(errors="ignore").rpartition("\n")
        diff = whole_lines + newline + CUT_NOTICE
    return Changes(diff=diff, version=await version_of(snapshot))


async def _diff_since(start: str, snapshot: Snapshot) -> str:
    """Returns the changes in a repository, and then those inside its submodules."""
    prefix = snapshot.repository.prefix
    git = snapshot.repository.reader.with_config(("core.quotePath", "false"))
    before, after = [
        await links_in(git, commit) if snapshot.submodules else {} for commit in (start, snapshot.commit)
    ]
    # The link to such a submodule names a snapshot, which will never be a commit of the branch.
    dirty = [path for path, inner in snapshot.submodules.items() if path in before and not inner.is_clean]
    unshown = [f":(exclude,literal){path}" for path in dirty]
    options = (*PLAIN_FORMAT, f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
    outcome = await git.attempt("diff", *options, start, snapshot.commit, "--", *unshown, limit=LIMIT + 1)
    if not outcome.succeeded:
        raise git.failure("diff", outcome)
    diff = printable(outcome.output)
    for path, inner in snapshot.submodules.items():
        has_moved = before.get(path) != after.get(path)
        if has_moved and len(diff) <= LIMIT and (since := await _fork_point(inner, before.get(path))):
            diff += await _diff_since(since, inner)
    return diff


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
