"""Makes a commit of a task's folder as it is, and of each submodule in it.

The diff, the push and the clean-up all start from such a commit, so they cannot disagree about the work.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from wipline.plugins import Failed
from wipline.plugins.local.copied_files import withheld_among
from wipline.plugins.local.files import Kind
from wipline.plugins.local.git import ConfinedGit, lines
from wipline.plugins.local.gitmodules import GITLINK, Declaration
from wipline.plugins.local.repositories import Repository, State, TaskRepository, object_id

INDEX = "wipline-index"
"""The copy of the index that files are added to, since the agent may be using the real one."""
MOST_NESTING = 20
# Each of these, set otherwise, lets git pass over a change or refuse one.
THOROUGH = (
    *(("core.ignoreStat", "false"), ("core.trustctime", "true"), ("core.checkStat", "default")),
    *(("core.sparseCheckout", "false"), ("core.untrackedCache", "false"), ("core.splitIndex", "false")),
    ("core.safecrlf", "false"),
)
_COPY_INDEX = """
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
if [ -f "$1/index" ]; then cp -p "$1/index" "$GIT_INDEX_FILE"; else git read-tree "$2"; fi
git ls-files -z --stage -v
"""
_COMMIT = """
head=$1; shift
tree=$(git write-tree)
if [ $# = 2 ] && [ "$tree" = "$(git rev-parse "$head^{tree}")" ]; then echo "$head"; else
git commit-tree --no-gpg-sign "$@" "$tree"; fi
"""
_KEEP = 'git update-ref -m "commit: $3" HEAD "$1" "$2"; mv -f "$GIT_INDEX_FILE" "$4/index"'


@dataclass
class Snapshot:
    repository: Repository
    state: State
    git: ConfinedGit
    """Runs commands with the index that it was made from."""
    commit: str = ""
    """The commit on top of HEAD, or HEAD itself if nothing has changed since."""
    submodules: dict[str, "Snapshot"] = field(default_factory=dict)
    """The snapshots of the submodules that are checked out, by their paths."""
    strays: dict[str, str] = field(default_factory=dict)
    """The links of the submodules that are not checked out and yet have files, by their paths."""
    left_out: set[str] = field(default_factory=set)
    """The files that it has and that a sparse checkout keeps out of the folder."""
    withheld: set[str] = field(default_factory=set)
    """The files that it lacks because `copyFiles` brought them."""

    @property
    def is_clean(self) -> bool:
        return self.commit == self.state.head

    def with_submodules(self) -> Iterator["Snapshot"]:
        """Yields the snapshots of the submodules, the innermost first, and then this one."""
        for submodule in self.submodules.values():
            yield from submodule.with_submodules()
        yield self


async def take_snapshot(
    repository: Repository, message: str = "Snapshot", *, is_strict: bool = True
) -> Snapshot:
    """Commits all that git does not ignore, and moves no branch.

    Unless it is strict, it leaves out what git cannot read.
    """
    state = await repository.state()
    git = repository.git.with_config(
        *THOROUGH, *state.lacking_identity, GIT_INDEX_FILE=f"{state.git_dir}/{INDEX}"
    )
    snapshot, declared = Snapshot(repository, state, git), await repository.declarations()
    links = await _copy_index(snapshot, declared)
    for path, link in links.items():
        inner = await take_snapshot(repository.submodule(path, declared[path]), message, is_strict=is_strict)
        snapshot.submodules[path] = inner
        links[path] = link if await _was_left_behind(repository, path, link, inner) else inner.commit
    added = await git.attempt("add", "--all", "--ignore-errors")
    # After a fatal error, such as a required filter's, git has added nothing at all.
    if not added.succeeded and (is_strict or "fatal:" in added.errors):
        raise git.failure("add", added)
    for path in list(snapshot.strays):
        if await _has_only_ignored_files(git, path):
            links[path] = snapshot.strays.pop(path)
    if isinstance(repository, TaskRepository) and repository.folder_record.copied:
        entries = (entry.partition("\t") for entry in await git.listed("ls-files", "-z", "--stage"))
        blobs = {path: details.split(" ")[1] for details, _, path in entries}
        snapshot.withheld = await withheld_among(repository, blobs)
    changes = [f"{GITLINK} {link}\t{path}" for path, link in links.items()]
    await _change_index(git, [*changes, *(f"0 {_any_id(repository)}\t{path}" for path in snapshot.withheld)])
    parents = [word for parent in (state.head, state.merging) if parent for word in ("-p", parent)]
    commit = object_id(await git.script("commit", _COMMIT, state.head or "", *parents, stdin=f"{message}\n"))
    if not commit:
        raise Failed(f"Git made no commit in {repository.name}. Check its configuration there.")
    snapshot.commit = commit
    await repository.bring_out(commit, state)
    return snapshot


async def keep_snapshot(snapshot: Snapshot, subject: str) -> None:
    """Makes a snapshot the commit of its repository's HEAD, with the index that it was made from."""
    repository, state = snapshot.repository, snapshot.state
    await repository.remove_stale_locks()
    await snapshot.git.script("commit", _KEEP, snapshot.commit, state.head or "", subject, state.git_dir)
    if isinstance(repository, TaskRepository):
        repository.record.tip = snapshot.commit


async def version_of(snapshot: Snapshot) -> str:
    """Returns a name for a snapshot's files, which is the same whenever and however they are committed."""
    git = snapshot.repository.reader
    if not snapshot.submodules:
        return await git.run("rev-parse", f"{snapshot.commit}^{{tree}}")
    entries = await git.tree(snapshot.commit)
    for path, inner in snapshot.submodules.items():
        if entries.get(path) == (GITLINK, inner.commit):
            entries[path] = (GITLINK, await version_of(inner))
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


async def _copy_index(snapshot: Snapshot, declared: dict[str, Declaration]) -> dict[str, str]:
    """Makes an index in which git will see every file. Returns the links of the checked-out submodules."""
    repository, state = snapshot.repository, snapshot.state
    files, links, changes = repository.files, {}, []
    copied = await snapshot.git.script("ls-files", _COPY_INDEX, state.git_dir, state.head or "--empty")
    for entry in copied.split("\0")[:-1]:
        if entry.startswith(("H 100", "H 120")):
            continue
        details, _, path = entry.partition("\t")
        flag, mode, blob, _ = details.split(" ")
        if flag in "Ss" and not files.kind(path):
            snapshot.left_out.add(path)
        elif mode == GITLINK and path in declared and files.kind(f"{path}/.git"):
            links[path] = blob
        elif mode == GITLINK and files.entries(path):
            snapshot.strays |= {path: blob} if path in declared else {}
            changes += [f"0 {blob}\t{path}", _opening(repository, path)]
        elif flag not in "HM":
            # An entry that is added again loses the marks that tell git not to look at its file.
            changes.append(f"{mode} {blob}\t{path}")
    for _ in range(MOST_NESTING):
        await _change_index(snapshot.git, changes)
        closed = await _closed_folders(snapshot)
        links |= {path: "" for path in closed if path in declared and files.kind(f"{path}/.git")}
        if not (changes := [_opening(repository, path) for path in closed if path not in links]):
            break
    return links


async def _closed_folders(snapshot: Snapshot) -> list[str]:
    """Returns the folders that git would not look into: repositories, and those in a tracked file's place."""
    untracked = await snapshot.git.listed("ls-files", "-z", "--others", "--exclude-standard")
    replaced = await snapshot.git.listed("diff-files", "-z", "--name-only", "--diff-filter=DT")
    return [
        *(path.removesuffix("/") for path in untracked if path.endswith("/")),
        *(path for path in replaced if snapshot.repository.files.kind(path) is Kind.FOLDER),
    ]


async def _has_only_ignored_files(git: ConfinedGit, submodule: str) -> bool:
    """Whether git added no file from a submodule's folder, though no rule ignores that folder as a whole."""
    if await git.run("ls-files", "--", f":(literal){submodule}"):
        return False
    return not await git.find("check-ignore", "--no-index", "--", f"./{submodule}")


async def _was_left_behind(repository: Repository, path: str, link: str, inner: Snapshot) -> bool:
    """Whether a merge of the base moved a submodule's link, and nobody has touched its folder since.

    Git does not move the folder along, and to commit it as it is would undo the base's change.
    """
    is_untouched = inner.is_clean and inner.commit == repository.folder_record.checked_out.get(
        inner.repository.key
    )
    if link == inner.commit or not is_untouched or not isinstance(repository, TaskRepository):
        return False
    given = repository.record.given_commits
    return link in [await repository.reader.find("rev-parse", f"{commit}:{path}") for commit in given]


async def _change_index(git: ConfinedGit, changes: list[str]) -> None:
    if changes:
        await git.run("update-index", "-z", "--index-info", stdin=lines(changes, "\0"))


def _opening(repository: Repository, folder: str) -> str:
    """Returns an entry for a file that is not there. Git adds a folder's files once it tracks one of them."""
    return f"100644 {_any_id(repository)}\t{folder}/.wipline-opening"


def _any_id(repository: Repository) -> str:
    return "1" * (64 if repository.object_format == "sha256" else 40)
