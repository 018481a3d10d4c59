"""Makes the diff of everything that has changed in a worktree since its base, untracked files included."""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from wipline.plugins.local.git import Git

CUT_NOTICE = "[The diff is cut here, at 1 MB.]\n"
PLAIN_FORMAT = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")


async def diff_since(folder: Path, base_commit: str) -> str:
    git = Git(folder)
    with tempfile.TemporaryDirectory() as scratch:
        # Untracked files are added to a copy of the index, since the agent may be using the real one.
        index = Path(scratch, "index")
        with suppress(FileNotFoundError):
            shutil.copy2(await git.path_of("--git-path", "index"), index)
        git = git.with_config(
            ("core.splitIndex", "false"), ("core.quotePath", "false"), GIT_INDEX_FILE=str(index)
        )
        # What git cannot add, such as a nested repository with no commit, does not hide the rest.
        await git.attempt("add", "--all", "--intent-to-add", "--ignore-errors")
        outcome = await git.attempt("diff", *PLAIN_FORMAT, "--end-of-options", base_commit, "--")
    if not outcome.succeeded:
        raise git.failure("diff", outcome)
    if not outcome.is_cut:
        return outcome.output
    whole_lines, newline, _ = outcome.output.rpartition("\n")
    return whole_lines + newline + CUT_NOTICE
