"""Finds the newest commit of the branch or tag that a task is based on."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from wipline.plugins import Failed
from wipline.plugins.local.git import printable
from wipline.plugins.local.sources import ORIGIN, Source, names_under

USUAL_DEFAULTS = ("main", "master")


@dataclass(frozen=True)
class Base:
    commit: str
    ref: str | None
    """The full name of the branch or tag. It is None for a HEAD that is on no branch."""
    note: str | None = None
    """What a person should know about how it was found."""

    @property
    def branch(self) -> str | None:
        return (
            self.ref.removeprefix("refs/heads/") if self.ref and self.ref.startswith("refs/heads/") else None
        )


async def fetch_base(source: Source, name: str | None, task_id: str) -> Base:
    """Returns the base of this name, or the default one. If there is a remote, it is always the remote's.

    A local branch could hold commits that its owner never meant to publish.
    """
    if not source.remote:
        return await _local_base(source, name)
    try:
        default = await source.ask_remote(with_default=not name)
    except Failed as failure:
        if base := await _as_last_fetched(source, name):
            note = f"The base, {base.branch or name}, is as it was last fetched, and may be out of date."
            return replace(base, note=f"{note} {failure}")
        raise
    refs = source.remote_refs or {}
    if default:
        await source.store.create(source.object_format)
        source.store.remember_default_branch(default)
    wanted = name or default or await _likely_default(source, names_under("refs/heads/", refs))
    ref = next((ref for ref in _meanings(source, wanted) if ref in refs), None)
    if ref is None:
        raise await _missing(source, name)
    if not (branch := Base("", ref).branch):
        return Base(await source.fetch_ref(ref, task_id), ref)
    if not (commit := await source.fetch_branch(branch)):
        raise await _missing(source, name)
    return Base(commit, ref, await _note_on_local_commits(source, branch, commit))


def _meanings(source: Source, name: str | None) -> list[str]:
    """Returns the refs that a name can stand for, the likeliest first."""
    if not name:
        return []
    branches = [f"refs/heads/{branch}" for branch in branches_meant_by(name, source.remote_name)]
    return [*branches, f"refs/tags/{name.removeprefix('refs/tags/')}"]


def branches_meant_by(name: str, remote: str) -> list[str]:
    """Returns the branches of a remote that a base's name can stand for, the likeliest first."""
    prefixes = ("", f"{remote}/", f"{ORIGIN}/", f"refs/remotes/{remote}/", "refs/heads/")
    return list(dict.fromkeys(name.removeprefix(prefix) for prefix in prefixes))


async def _likely_default(source: Source, branches: Collection[str]) -> str | None:
    """Returns which of these branches is the remote's default, when it names none or is not asked."""
    # Git sets this ref only in a clone, and leaves it behind when the default changes.
    cloned = await source.git.find("symbolic-ref", "--quiet", source.tracking_ref("HEAD")) or ""
    likely = (source.store.default_branch, cloned.removeprefix(source.tracking_ref("")), *USUAL_DEFAULTS)
    only = next(iter(branches)) if len(branches) == 1 else None
    return next((name for name in likely if name in branches), only)


async def _local_base(source: Source, name: str | None) -> Base:
    if name:
        await source.check_name(name)
    on_both = names_under("refs/heads/", source.refs).keys() & source.tracked_branches().keys()
    for ref in _meanings(source, name or await _likely_default(source, on_both)):
        if commit := source.refs.get(ref) or (
            ref.startswith("refs/tags/") and await source.git.commit_at(ref)
        ):
            return Base(commit, ref)
    if not name and (commit := await source.git.commit_at("HEAD") or ""):
        return Base(commit, await source.git.find("symbolic-ref", "--quiet", "HEAD"))
    raise await _missing(source, name)


async def _as_last_fetched(source: Source, name: str | None) -> Base | None:
    if not source.git_dir.exists():
        return None
    tracked = {f"refs/heads/{branch}": commit for branch, commit in source.tracked_branches().items()}
    for ref in _meanings(source, name or await _likely_default(source, source.tracked_branches())):
        if ref in tracked:
            return Base(tracked[ref], ref)
    if name and (commit := await source.git.commit_at(tag := _meanings(source, name)[-1])):
        return Base(commit, tag) if await source.has_published(commit) else None
    return None


async def _note_on_local_commits(source: Source, branch: str, commit: str) -> str | None:
    local = source.refs.get(f"refs/heads/{branch}", commit)
    if local == commit or (count := await source.git.run("rev-list", "--count", f"{commit}..{local}")) == "0":
        return None
    return printable(
        f"The local branch {branch} is ahead of {source.remote_name}'s by {count}, and this task does not "
        "have those commits. Push them, or set the repository to start from the local branch."
    )


async def _missing(source: Source, name: str | None) -> Failed:
    if name:
        await source.check_name(name)
    lacking = f"branch {name}" if name else "default branch with a commit"
    if source.remote and source.is_the_users:
        return Failed(
            f"The remote {source.remote_name} has no {lacking}. Push it, name another base branch, "
            "or set the repository to start from the local branch."
        )
    return Failed(f"The repository has no {lacking}. Create it, or name another base branch.")
