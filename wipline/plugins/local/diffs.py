"""Makes the diff of a task's own work: from where it last met its base, to its folder as it is."""

from wipline.plugins.local.git import printable
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import take_snapshot

LIMIT = 1_000_000
CUT_NOTICE = "[The diff is cut here, at 1 MB.]\n"


async def diff_of(repository: TaskRepository) -> str:
    """Returns the diff. The mirror makes it, so nothing in the folder can change how it is shown."""
    snapshot = await take_snapshot(repository, await repository.state(), is_strict=False)
    repository.record.snapshot = snapshot.commit
    git = repository.mirror.git.with_config(("core.quotePath", "false"))
    outcome = await git.attempt(
        "diff", await repository.fork_point(snapshot.commit), snapshot.commit, limit=LIMIT
    )
    if not outcome.succeeded:
        raise git.failure("diff", outcome)
    if not outcome.is_cut:
        return printable(outcome.output)
    whole_lines, newline, _ = outcome.output.rpartition("\n")
    return printable(whole_lines) + newline + CUT_NOTICE
