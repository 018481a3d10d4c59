"""Checks out a task's submodules.

`.gitmodules` may be a stranger's, so it only chooses among sources that the owner has set up. Any other
submodule is cloned as the agent could clone it: over http, in its sandbox, and with no credential.
"""

import asyncio
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from wipline.plugins import Checkout, Failed
from wipline.plugins.local import filling
from wipline.plugins.local.files import Files, Kind
from wipline.plugins.local.git import VARIABLES, Git, Outcome, printable
from wipline.plugins.local.git_folders import refs_to_give
from wipline.plugins.local.gitmodules import Declaration, declarations, links_in, place_of, resolve_url
from wipline.plugins.local.processes import running
from wipline.plugins.local.records import RepositoryRecord
from wipline.plugins.local.repositories import Repository, TaskRepository
from wipline.plugins.local.sources import Source, checkout_for, open_source

MOST_DEPTH = 8
_NETWORK_VARIABLE = re.compile(r"PATH|SSL_CERT_(DIR|FILE)|(https?|no)_proxy", re.IGNORECASE)
_ANONYMOUS = {
    # Without a home folder of its own, git finds the user's .netrc.
    "HOME": os.devnull,
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "http:https",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "60",
}
_CLONE = """
git clone --quiet --no-checkout --template= -- "$1" .
git cat-file -e "$2" 2>/dev/null || git fetch --quiet origin "$2"
git checkout --quiet --detach "$2"
git submodule --quiet update --init --recursive || :
"""
_ACTIVATE = 'git config "submodule.$1.url" "$2"; git config "submodule.$1.active" true'


@dataclass(frozen=True)
class _Wanted:
    """A submodule as the task's branch has it."""

    path: str
    declared: Declaration
    commit: str
    url: str
    is_in_base: bool
    """True if the base declares it in the same way."""
    is_bases_commit: bool
    is_given: bool
    """True if the commit is the base's or the pull request's, and so not the task's own choice."""


async def update_submodules(
    parent: TaskRepository, checkout: Checkout, environment: Mapping[str, str] | None = None
) -> None:
    """Moves each untouched submodule to where the branch has it.

    Given the environment of an agent that is about to start, it also fills the empty ones. A task can often
    do without a submodule, so a failure is only noted.
    """
    if parent.files.kind(".gitmodules") is not Kind.FILE or parent.key.count("/") > MOST_DEPTH:
        return
    own, git = parent.record, parent.reader
    declared, in_base = await declarations(git, own.tip), await declarations(git, own.base_tip)
    bases_links, starts_links = await links_in(git, own.base_tip), await links_in(git, own.start)
    for path, commit in (await links_in(git, own.tip)).items():
        if path not in declared or parent.files.kind(path) is not Kind.FOLDER:
            continue
        wanted = _Wanted(
            path=path,
            declared=declared[path],
            commit=commit,
            url=resolve_url(declared[path].url, own.address),
            is_in_base=declared[path] in in_base.values(),
            is_bases_commit=bases_links.get(path) == commit,
            is_given=commit in (bases_links.get(path), starts_links.get(path)),
        )
        inner, note = parent.submodule(path, wanted.declared), None
        if (is_empty := not inner.files.entries()) and environment is None:
            continue
        try:
            if is_empty and environment is not None:
                inner = await _fill(parent, inner, wanted, checkout, environment)
            elif isinstance(inner, TaskRepository) and wanted.is_given:
                await _catch_up(inner, wanted, checkout)
        except Failed as failure:
            note = f"The submodule {printable(parent.prefix + path)} is not at {commit[:12]}. {failure}"
        parent.folder_record.note(f"submodule {inner.key}", note)
        if isinstance(inner, TaskRepository):
            await update_submodules(inner, checkout, environment)


async def checked_out_in(repository: Repository) -> list[Repository]:
    """Returns the submodules that have a repository in their folders, the innermost first."""
    found = []
    for path, declared in (await repository.declarations()).items():
        inner = repository.submodule(path, declared)
        if inner.files.kind(".git") in (Kind.FOLDER, Kind.FILE) and inner.key.count("/") <= MOST_DEPTH:
            found += [*await checked_out_in(inner), inner]
    return found


async def _fill(
    parent: TaskRepository,
    inner: Repository,
    wanted: _Wanted,
    checkout: Checkout,
    environment: Mapping[str, str],
) -> Repository:
    folder_record = parent.folder_record
    if isinstance(inner, TaskRepository):
        own_checkout: Checkout | None = checkout_for(inner.record, checkout)
    else:
        own_checkout = await _users_submodule(parent, wanted, checkout)
        own_checkout = own_checkout or (None if parent.record.is_local else _registered(wanted, checkout))
    if own_checkout:
        async with open_source(parent.folder, own_checkout) as source:
            if not isinstance(inner, TaskRepository):
                await _fetch(source, wanted, parent.record.branch)
                await asyncio.to_thread(parent.folder.remove_mirror, inner.key)
                inner = inner.with_record(
                    _record_of(inner, wanted, own_checkout, source, parent.record.branch)
                )
            await filling.draft_repository(
                inner, source, await refs_to_give(source, inner.record.start, None)
            )
        await filling.check_out(inner)
        folder_record.submodules[inner.key] = inner.record
    else:
        await _clone_anonymously(inner, wanted, environment)
    folder_record.checked_out[inner.key] = (
        inner.record.start if isinstance(inner, TaskRepository) else wanted.commit
    )
    parent.folder.write(folder_record)
    filling.move_in(inner)
    await parent.git.script("config", _ACTIVATE, wanted.declared.name, wanted.url)
    return inner


async def _catch_up(inner: TaskRepository, wanted: _Wanted, checkout: Checkout) -> None:
    """Gives a submodule the commit that a merge has linked, and moves it there if it has no work."""
    own, checked_out = inner.record, inner.folder_record.checked_out
    await inner.remove_stale_locks()
    state = await inner.state()
    is_untouched = state.head == checked_out.get(inner.key)
    if wanted.commit == state.head or (not is_untouched and await inner.git.commit_at(wanted.commit)):
        return
    if not await inner.reader.commit_at(wanted.commit):
        async with open_source(inner.folder, checkout_for(own, checkout)) as source:
            await _fetch(source, wanted, own.branch)
            await source.give(inner.mirror, wanted.commit)
            await filling.lend_large_files(inner, source, wanted.commit)
    own.base_tip = wanted.commit
    if is_untouched:
        await inner.git.run("switch", "--no-overwrite-ignore", "--detach", wanted.commit)
        await filling.fill_in_large_files(inner, inner.git)
        own.start = own.tip = own.base_commit = checked_out[inner.key] = wanted.commit


async def _users_submodule(parent: TaskRepository, wanted: _Wanted, checkout: Checkout) -> Checkout | None:
    """Returns the user's own checkout of a submodule, which their configuration shows that they asked for."""
    parents = checkout_for(parent.record, checkout)
    if not parents.path:
        return None
    async with open_source(parent.folder, parents) as source:
        if not (url := source.config.get(f"submodule.{wanted.declared.name}.url")):
            return None
    absorbed = f"modules/{wanted.declared.name}"
    if Files(source.git_dir.resolve()).kind(f"{absorbed}/HEAD"):
        path = source.git_dir / absorbed
    else:
        # `git submodule add` leaves a repository that was there already in its place.
        path = source.git.folder / wanted.path
        has_one = Files(source.git.folder.resolve()).kind(f"{wanted.path}/.git")
        if not has_one or await Git(path).find("config", "remote.origin.url") != url:
            return None
    name = hashlib.sha256(bytes(path)).hexdigest()[:16]
    return Checkout(
        repository_id=f"{checkout.repository_id}-{name}", path=path, local_base=parent.record.is_local
    )


def _registered(wanted: _Wanted, checkout: Checkout) -> Checkout | None:
    """Returns the workspace's repository at a submodule's address. A pull request cannot bring one in."""
    matching = (
        other for other in checkout.others if other.url and place_of(other.url) == place_of(wanted.url)
    )
    return next(matching, None) if wanted.is_in_base else None


async def _fetch(source: Source, wanted: _Wanted, branch: str) -> None:
    """Makes sure that the source has a submodule's commit, and that it is not the user's private work."""

    async def is_there() -> bool:
        if not (source.git_dir.exists() and await source.git.commit_at(wanted.commit)):
            return False
        return wanted.is_bases_commit or await source.has_published(wanted.commit, f"refs/heads/{branch}")

    if source.remote and not await is_there():
        await source.ask_remote(with_default=False)
        await source.fetch_branches()
        if wanted.is_bases_commit and not await is_there():
            with suppress(Failed):
                await source.remote.fetch(source.git, {wanted.commit: ""})
    if not await is_there():
        raise Failed(f"No branch of {source.address} has that commit. Push it, for the agent's next start.")


def _record_of(
    inner: Repository, wanted: _Wanted, checkout: Checkout, source: Source, branch: str
) -> RepositoryRecord:
    return RepositoryRecord(
        repository_id=checkout.repository_id,
        key=inner.key,
        declared_url=wanted.declared.url,
        source=source.git_dir,
        address=source.address,
        object_format=source.object_format,
        is_local=not source.remote,
        branch=branch,
        base_tip=wanted.commit,
        base_commit=wanted.commit,
        start=wanted.commit,
        tip=wanted.commit,
    )


async def _clone_anonymously(inner: Repository, wanted: _Wanted, environment: Mapping[str, str]) -> None:
    remedy = (
        "Check it out in your own repository, or add its address as a repository of this workspace, "
        "for the agent's next start."
    )
    if not re.match(r"https?://[^/@]+/", wanted.url):
        raise Failed(f"Its address is not a public one. {remedy}")
    variables = {name: value for name, value in environment.items() if _NETWORK_VARIABLE.fullmatch(name)}
    command, draft = ["sh", "-ec", _CLONE, "sh", wanted.url, wanted.commit], await filling.new_draft(inner)
    with open(os.devnull, "rb") as nothing, tempfile.TemporaryFile() as output:  # noqa: PTH123
        async with running(
            command, draft, variables | VARIABLES | _ANONYMOUS, inner.sandbox, stdin=nothing, output=output
        ) as process:
            if await process.wait() == 0:
                return
        output.seek(0)
        reason = Outcome(False, "", False, printable(os.fsdecode(output.read(10_000)))).reason()
    raise Failed(f"It could not be cloned without a credential: {reason}. {remedy}")
