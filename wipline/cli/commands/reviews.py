"""The commands of `wipline task` that show a task's diff, and review it."""

import sys
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from typer import Argument, Option

from wipline.cli.client import options
from wipline.cli.client.api import PAGE, Json, given
from wipline.cli.client.failures import Failure
from wipline.cli.client.invocation import Invocation
from wipline.cli.client.output import in_words, lines_of, print_to_stderr, printable, table
from wipline.cli.commands.cards import CARD, cards

Version = Annotated[str | None, Option(help="The version that `task diff` named.")]
CommentId = Annotated[str, Argument(help="Its id, from `task comments`.")]

_FILE = "path oldPath status added removed oldMode newMode binary submodule generated cut includesReviewed"
_COMMENT = "id path line side quote text"
_ALL = "task(id: $id) { changes"
_SINCE = "review(taskId: $id) { changes: changesSince"
_COLOURS = {"+": "32", "-": "31", "@": "36", "d": "1"}


def diff(
    cli: Invocation,
    task: options.Task,
    paths: Annotated[list[str] | None, Argument(help="Only these files, folders or patterns.")] = None,
    stat: Annotated[bool, Option("--stat", help="Only each file's counts.")] = False,
    since_review: Annotated[
        bool, Option("--since-review", help="Only what is new since you reviewed.")
    ] = False,
) -> None:
    """Print a task's changes as a unified diff."""
    task_id, selection = cli.names.task(task, archived=None)["id"], _FILE if stat else f"{_FILE} patch"
    changes = _read(cli, task_id, _SINCE, selection) if since_review else None
    if since_review and changes is None:
        print_to_stderr("wipline: You have not reviewed this task yet, so these are all its changes.")
    changes = changes or _read(cli, task_id, _ALL, selection) or {"version": "", "files": []}
    files = [file for file in changes["files"] if not paths or _is_among(file, paths)]
    if paths and not files:
        raise Failure("No changed file matches those paths. `task diff --stat` lists them all.")
    if cli.as_json or stat:
        cli.show({"version": changes["version"], "files": files}, _counts(files, changes["version"]))
    else:
        _print_patches(files)
        if changes["version"] and sys.stderr.isatty():
            print_to_stderr(f"wipline: This is version {changes['version']}.")


def comment(
    cli: Invocation,
    task: options.Task,
    place: Annotated[str, Argument(help="A changed file, or PATH:LINE.")],
    text: str,
    old: Annotated[bool, Option("--old", help="The line's number is that of a removed line.")] = False,
) -> None:
    """Draft a comment on a task's changes. `task request-changes` sends it."""
    path, _, number = place.rpartition(":")
    has_a_line = bool(path) and number.isascii() and number.isdigit()
    made = cli.api.create(
        "comment",
        _COMMENT,
        taskId=cli.names.task(task)["id"],
        path=path if has_a_line else place,
        line=int(number) if has_a_line else None,
        side="OLD" if old else None,
        text=text,
    )
    cli.show(made, _comment_lines(made))


def comments(cli: Invocation, task: options.Task) -> None:
    """List your draft comments on a task."""
    document = f"query($id: ID!) {{ review(taskId: $id) {{ comments {{ {_COMMENT} }} }} }}"
    drafts = cli.api.get("task", document, id=cli.names.task(task, archived=None)["id"])["comments"]
    cli.show(drafts, [line for draft in drafts for line in _comment_lines(draft)])


def edit_comment(cli: Invocation, comment: CommentId, text: str) -> None:
    """Change a draft comment."""
    signature = "commentUpdate(id: ID!, text: String!)"
    changed = cli.api.change(signature, f"comment {{ {_COMMENT} }}", id=comment, text=text)
    cli.show(changed, _comment_lines(changed))


def remove_comment(cli: Invocation, comment: CommentId) -> None:
    """Remove a draft comment."""
    cli.api.mutate("commentDelete(id: ID!)", id=comment)
    cli.show({"id": comment}, ["Removed the comment."])


def request_changes(
    cli: Invocation,
    task: options.Task,
    summary: Annotated[str | None, Argument(help="Words that go before the comments.")] = None,
    version: Version = None,
) -> None:
    """Send your draft comments to a task's agent, and the task back to it."""
    arguments = given(id=cli.names.task(task)["id"], summary=summary, version=version)
    signature = "taskRequestChanges(id: ID!, summary: String, version: String)"
    changed = cli.api.change(signature, f"task {{ {CARD} }}", **arguments)
    cli.show(changed, cards([changed], cli.names))


COMMANDS = (diff, comment, comments, edit_comment, remove_comment, request_changes)


def _read(cli: Invocation, task_id: str, opening: str, selection: str) -> Json | None:
    """Reads every page of a task's changes, and fails unless they are all of one version."""
    document = f"""query($id: ID!, $after: String) {{ {opening} {{ version
      files(first: {PAGE}, after: $after) {{ nodes {{ {selection} }} pageInfo {{ hasNextPage endCursor }} }}
    }} }} }}"""
    files, versions, after = [], set(), None
    while changes := cli.api.get("task", document, id=task_id, after=after)["changes"]:
        files += changes["files"]["nodes"]
        versions.add(changes["version"])
        if len(versions) > 1:
            raise Failure("The files changed while they were being read. Run this again.")
        if not changes["files"]["pageInfo"]["hasNextPage"]:
            return {"version": changes["version"], "files": files}
        after = changes["files"]["pageInfo"]["endCursor"]
    return None


def _is_among(file: Json, patterns: Sequence[str]) -> bool:
    return any(
        pattern in ("", ".") or f"{path}/".startswith(f"{pattern}/") or fnmatchcase(path, pattern)
        for pattern in (each.removeprefix("./").rstrip("/") for each in patterns)
        for path in filter(None, (file["path"], file["oldPath"]))
    )


def _counts(files: Sequence[Json], version: str) -> list[str]:
    rows = [
        (file["path"], f"+{file['added']}", f"-{file['removed']}", ", ".join(_notes(file))) for file in files
    ]
    added, removed = (sum(file[count] for file in files) for count in ("added", "removed"))
    total = f"{len(files):,} {'file' if len(files) == 1 else 'files'}, +{added} -{removed}"
    return [*table((), rows), f"{total}, version {version}" if version else total]


def _notes(file: Json) -> Iterator[str]:
    yield in_words(file["status"]) + (f" from {file['oldPath']}" if file["oldPath"] else "")
    if file["oldMode"] and file["newMode"]:
        yield f"mode {file['oldMode']} to {file['newMode']}"
    yield from (flag for flag in ("binary", "submodule", "generated", "cut") if file[flag])
    if file["includesReviewed"]:
        yield "with what you have reviewed"


def _print_patches(files: Sequence[Json]) -> None:
    """Prints patches with their control characters escaped. In a pipe, CRLF is kept for `git apply`."""
    is_terminal = sys.stdout.isatty()
    for file in files:
        for line in file["patch"].removesuffix("\n").split("\n"):
            ending = "\r\n" if line.endswith("\r") and not is_terminal else "\n"
            text = printable(line if is_terminal else line.removesuffix("\r"))
            colour = is_terminal and _COLOURS.get(line[:1])
            sys.stdout.write(f"\x1b[{colour}m{text}\x1b[m{ending}" if colour else text + ending)
    sys.stdout.flush()


def _comment_lines(draft: Json) -> list[str]:
    place = f"{draft['path']}:{draft['line']}" if draft["line"] else draft["path"]
    heading = f"{place}{' (old)' if draft['side'] == 'OLD' else ''}  {draft['id']}"
    return [heading, *([f"  > {draft['quote']}"] if draft["quote"] else []), *lines_of(draft["text"], "  ")]
