"""Defines the GraphQL types for a task's changes, and for the caller's review of them."""

from collections.abc import Awaitable
from typing import Annotated, Any

import strawberry
from strawberry import ID

from wipline.domain.core import limits
from wipline.domain.model.diffs import Patch, path_key
from wipline.domain.model.patches import FileStatus
from wipline.domain.model.reviews import PATH_CHARACTERS, Comment as CommentRow, Side
from wipline.domain.model.tasks import Task as TaskRow
from wipline.runtime.changes import Changes as ChangesRead, Entry
from wipline.schema.context import Info
from wipline.schema.fields import argument, field, resolved
from wipline.schema.pages import After, First, Page, PageInfo, check_page


def _of_file(name: str, graphql_type: Any, description: str) -> Any:
    def read(root: Entry) -> Any:
        return getattr(root.file, name)

    return resolved(graphql_type, description)(read)


@strawberry.type(description="What a task does to one file.")
class ChangedFile:
    path = _of_file(
        "path", str, "Its path in the task's folder. A byte that is not UTF-8 is written as \\xNN."
    )
    old_path = _of_file("old_path", str | None, "Its path before it was renamed.")
    status = _of_file("status", FileStatus, "What became of it.")
    added = _of_file("added", int, "The lines that it gains, also beyond a cut.")
    removed = _of_file("removed", int, "The lines that it loses, also beyond a cut.")
    old_mode = _of_file("old_mode", str | None, "Git's mode before, if it is deleted or its mode changes.")
    new_mode = _of_file("new_mode", str | None, "Git's mode after, if it is added or its mode changes.")
    binary = _of_file("is_binary", bool, "Whether it is not text, and so has no lines.")
    submodule = _of_file("is_submodule", bool, "Whether it is the link to a submodule.")
    generated = _of_file("is_generated", bool, "Whether it is a lock file, minified or linguist-generated.")
    cut = _of_file("is_cut", bool, "Whether its patch was too long to keep whole.")
    is_whole: bool = field(
        "In changes since a review, whether this is all of the task's change to the file, "
        "because the reviewed part could not be told apart.",
        name="includesReviewed",
    )

    @resolved(str, "Its part of the unified diff.")
    async def patch(root: Entry, info: Info) -> str:
        stored = await info.context.load.row(Patch, root.patch_id) if root.patch_id else None
        return stored.text if stored else root.patch


@strawberry.type(description="A page of changed files.")
class ChangedFileConnection:
    nodes: list[ChangedFile] = field("The files on this page.")
    page_info: PageInfo = field("Where the page ends.")


async def page_of_files(changes: ChangesRead, first: int, after: str | None) -> Page[Entry]:
    cursor = check_page(first, after, r"f(?:(?!00)[0-9a-f]{2})*")
    key = bytes.fromhex(cursor[1:]).decode(errors="replace") if cursor else None
    return Page(await changes.after(first + 1, key), first, lambda entry: f"f{entry.key.encode().hex()}")


async def file_at(changes: ChangesRead, path: str) -> Entry | None:
    return await changes.find(path_key(limits.check_text(path, PATH_CHARACTERS, "path")))


@strawberry.type(description="The files that a task changes.")
class Changes:
    version: str = field("Names the task's files as they were then. Give it to taskApprove.")
    file_count: int = field("How many files.")
    added: int = field("The lines that they gain.")
    removed: int = field("The lines that they lose.")

    @resolved(ChangedFileConnection, "The files, in the order of their paths.")
    def files(root: ChangesRead, first: First = 100, after: After = None) -> Awaitable[Page[Entry]]:
        return page_of_files(root, first, after)

    @resolved(ChangedFile | None, "One of the files.")
    def file(root: ChangesRead, path: Annotated[str, argument("Its whole path.")]) -> Awaitable[Entry | None]:
        return file_at(root, path)


@strawberry.type(description="A draft comment, which only its writer sees until taskRequestChanges sends it.")
class Comment:
    id: ID = field("Its id.")
    path: str = field("Its file.")
    line: int | None = field("Its line's number when it was written. Null for a comment on the whole file.")
    side: Side = field("Which number that is.")
    quote: str | None = field("The start of that line.")
    text: str = field("What it says.")


@strawberry.type(description="The caller's own review of a task.")
class Review:
    @resolved(list[Comment], "The caller's drafts, by file and line.")
    def comments(root: TaskRow, info: Info) -> Awaitable[list[CommentRow]]:
        return info.context.drafts(root)

    @resolved(
        Changes | None,
        "What the task has changed since the caller last approved it or requested changes. "
        "Null if they have done neither.",
    )
    async def changes_since(root: TaskRow, info: Info) -> ChangesRead | None:
        reviewed_id = await info.context.reviewed_diff_id(root)
        return (
            await info.context.load.changes(root.diff_id, reviewed_id)
            if root.diff_id and reviewed_id
            else None
        )
