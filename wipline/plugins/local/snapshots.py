"""Makes a commit of a task's folder as it is, and brings it into the mirror.

The diff, the push and the clean-up all start from such a commit, so they cannot disagree about the work.
"""

from dataclasses import dataclass

from wipline.plugins import Failed
from wipline.plugins.local.files import Kind
from wipline.plugins.local.git import ConfinedGit, lines
from wipline.plugins.local.repositories import State, TaskRepository, object_id

GITLINK = "160000"
INDEX = "wipline-index"
"""The copy of the index that files are added to, since the agent may be using the real one."""
MOST_NESTING = 20
# Each of these, set otherwise, lets git pass over a change.
THOROUGH = (
    *(("core.ignoreStat", "false"), ("core.trustctime", "true"), ("core.checkStat", "default")),
    *(("core.sparseCheckout", "false"), ("core.untrackedCache", "false"), ("core.splitIndex", "false")),
    ("core.safecrlf", "false"),
)
_COPY_INDEX = """
git_dir=$(git rev-parse --absolute-git-dir)
export GIT_INDEX_FILE="$git_dir/$1"
rm -f "$GIT_INDEX_FILE" "$GIT_INDEX_FILE.lock"
if [ -f "$git_dir/index" ]; then cp -p "$git_dir/index" "$GIT_INDEX_FILE"; else git read-tree "$2"; fi
printf '%s\\0' "$GIT_INDEX_FILE"
git ls-files -z --stage -v
"""
_COMMIT = """
head=$1; shift
tree=$(git write-tree)
if [ $# = 2 ] && [ "$tree" = "$(git rev-parse "$head^{tree}")" ]; then echo "$head"; else
git commit-tree --no-gpg-sign "$@" "$tree"; fi
"""


@dataclass(frozen=True)
class Snapshot:
    commit: str
    """The commit on top of HEAD, or HEAD itself if nothing has changed since."""
    left_out: frozenset[str]
    """The files that it has and that a sparse checkout keeps out of the folder."""
    git: ConfinedGit
    """Runs commands with the index that it was made from."""


async def take_snapshot(
    repository: TaskRepository, state: State, message: str = "Snapshot", *, is_strict: bool = True
) -> Snapshot:
    """Commits all that git does not ignore, and moves no branch.

    Unless it is strict, it leaves out what git cannot read.
    """
    git = repository.git.with_config(*THOROUGH, *state.lacking_identity)
    copied = await git.script("ls-files", _COPY_INDEX, INDEX, state.head or "--empty")
    index, *entries = copied.split("\0")[:-1]
    git = git.with_config(GIT_INDEX_FILE=index)
    listing = (
        "config",
        "--file=.gitmodules",
        "--no-includes",
        "-z",
        "--get-regexp",
        r"^submodule\..*\.path$",
    )
    declared = await git.find(*listing) if repository.files.kind(".gitmodules") is Kind.FILE else None
    submodules = {entry.partition("\n")[2] for entry in (declared or "").split("\0")}
    changes, left_out = [], set()
    for entry in entries:
        if entry.startswith("H 1") and not entry.startswith(f"H {GITLINK}"):
            continue
        details, _, path = entry.partition("\t")
        flag, mode, blob, _ = details.split(" ")
        if flag in "Ss" and not repository.files.kind(path):
            left_out.add(path)
        elif mode == GITLINK and path not in submodules and repository.files.entries(path):
            changes += [f"0 {blob}\t{path}", _opening(repository, path)]
        elif flag not in "HM":
            # An entry that is added again loses the marks that tell git not to look at its file.
            changes.append(f"{mode} {blob}\t{path}")
    await _update_index(repository, git, changes)
    added = await git.attempt("add", "--all", "--ignore-errors")
    if is_strict and not added.succeeded:
        raise git.failure("add", added)
    parents = [word for parent in (state.head, state.merging) if parent for word in ("-p", parent)]
    commit = object_id(await git.script("commit", _COMMIT, state.head or "", *parents, stdin=f"{message}\n"))
    if not commit:
        raise Failed(f"Git made no commit in {repository.path}. Check its configuration there.")
    await repository.mirror.fetch_from(repository.git, commit)
    return Snapshot(commit, frozenset(left_out), git)


async def _update_index(repository: TaskRepository, git: ConfinedGit, changes: list[str]) -> None:
    """Makes the changes, and then opens each repository inside the folder, so that its files are added."""
    for _ in range(MOST_NESTING):
        if changes:
            await git.run("update-index", "-z", "--index-info", stdin=lines(changes, "\0"))
        untracked = await git.listed("ls-files", "-z", "--others", "--exclude-standard")
        nested = [path.removesuffix("/") for path in untracked if path.endswith("/")]
        # Git does not look into a folder that has taken the place of a tracked file.
        replaced = await git.listed("diff-files", "-z", "--name-only", "--diff-filter=DT")
        nested += [path for path in replaced if repository.files.kind(path) is Kind.FOLDER]
        if not (changes := [_opening(repository, path) for path in nested]):
            return


def _opening(repository: TaskRepository, folder: str) -> str:
    """Returns an entry for a file that is not there. Git adds a folder's files once it tracks one of them."""
    return f"100644 {'1' * len(repository.record.start)}\t{folder}/.wipline-opening"
