"""Merges the base into a task's folder, and concludes that merge once its agent has left no marker."""

import re
from collections import Counter

from wipline.plugins.local import filling
from wipline.plugins.local.git import Git, lines
from wipline.plugins.local.joins import join
from wipline.plugins.local.records import CatchUpRecord
from wipline.plugins.local.repositories import TaskRepository
from wipline.plugins.local.snapshots import keep_snapshot, take_snapshot

SUBJECT = "Merge the base"
_MARKERS = ("^(<{7,} task|>{7,} base)(:|[[:space:]]?$)", "^(<{7,}|>{7,})( |$)", "^={7}[[:space:]]?$")
"""Each kind is counted by itself, so that a file's headings or examples do not hide a real marker."""
_APPLY = """
git read-tree --reset -u "$1"
git update-index -z --index-info
echo "$3" >"$GIT_DIR/MERGE_MSG"
echo "$2" >"$GIT_DIR/MERGE_HEAD"
"""


async def catch_up(repository: TaskRepository) -> list[str]:
    """Brings a folder in which all is committed up to its base. Returns the files that are in conflict."""
    own, git = repository.record, repository.reader
    if await git.is_ancestor(own.base_tip, own.tip):
        return []
    await git.run("update-ref", "refs/task", own.tip)
    joined = await join(git, "task", "base")
    repository.folder_record.catch_up = CatchUpRecord(
        tip=own.tip, base=own.base_tip, tree=joined.tree, stages=joined.stages, conflicts=joined.conflicts
    )
    repository.folder.write(repository.folder_record)
    await write_files(repository)
    return joined.conflicts


async def write_files(repository: TaskRepository) -> None:
    """Writes the files of a catch-up that has begun. After a crash, doing so again finishes the job."""
    plan = repository.folder_record.catch_up
    if plan is None or plan.is_written:
        return
    await repository.remove_stale_locks()
    if (await repository.state()).head == plan.tip:
        removals = [f"0 {plan.tree}\t{path}" for path in plan.conflicts]
        index = lines([*removals, *plan.stages], "\0")
        await repository.git.script("merge", _APPLY, plan.tree, plan.base, SUBJECT, stdin=index)
        await filling.fill_in_large_files(repository, repository.git)
    plan.is_written = True
    repository.folder.write(repository.folder_record)
    if not plan.conflicts:
        await conclude(repository)


async def conclude(repository: TaskRepository) -> list[str]:
    """Commits a catch-up unless markers are left, and returns the files that have them.

    The agent may have committed or aborted the merge by itself, markers and all.
    """
    await write_files(repository)
    if (plan := repository.folder_record.catch_up) is None:
        return []
    snapshot = await take_snapshot(repository, SUBJECT)
    if marked := await files_with_markers(repository, snapshot.commit):
        return marked
    if snapshot.state.merging == plan.base:
        for each in snapshot.with_submodules():
            await keep_snapshot(each, SUBJECT)
        await repository.git.run("merge", "--quit")
    repository.folder_record.catch_up = None
    return []


async def files_with_markers(repository: TaskRepository, commit: str) -> list[str]:
    """Returns the catch-up's files that have more markers in a commit than both sides had before."""
    plan, git = repository.folder_record.catch_up, repository.reader
    if not (plan and plan.conflicts):
        return []
    listing = ("diff", "-z", "--name-only", "--no-renames", plan.tree, commit)
    suspects = set(plan.conflicts)
    if suspects.intersection(await git.listed(*listing, "--diff-filter=D")):
        # The agent may have moved the file, markers and all.
        suspects.update(await git.listed(*listing, "--diff-filter=A"))
    if not (now := await _markers_in(git, commit, suspects)):
        return []
    ours, theirs = [await _markers_in(git, each, suspects) for each in (plan.tip, plan.base)]
    return sorted({path for path, _ in now - ours - theirs})


async def _markers_in(git: Git, commit: str, paths: set[str]) -> Counter[tuple[str, str]]:
    """Counts the markers in these files, by path and kind."""
    counts: Counter[tuple[str, str]] = Counter()
    for marker in _MARKERS:
        search = ("--literal-pathspecs", "grep", "-z", "--count", "-E", marker, commit, "--", *paths)
        for path, count in re.findall(rf"{commit}:([^\0]*)\0(\d+)", await git.find(*search) or ""):
            counts[path, marker] = int(count)
    return counts
