"""Defines the tools that read a task's changes, and those with which a person reviews them."""

from typing import Annotated

import msgspec

from wipline.domain.commands import reviews, task_controls
from wipline.domain.core import limits
from wipline.domain.core.actors import Actor, Role
from wipline.domain.core.refusals import invalid
from wipline.domain.model.reviews import Comment, Side
from wipline.domain.model.tasks import Task
from wipline.mcp.tasks import WithTaskView
from wipline.mcp.tools import Caller, Integer, Json, TaskId, Tool, about
from wipline.runtime.changes import Changes, Entry
from wipline.schema.reviews import file_at, page_of_files

PATCH_CHARACTERS = 50_000
"""How much of a patch, or of a page's patches, one answer holds. A model has to read it all."""


class GetChanges(Tool, frozen=True):
    """Read the files that a task changes, with their counts, its version and your draft comments. Short
    patches are included. For any other, give its path."""

    tool_name = "get_changes"
    needs = Role.VIEWER
    task_id: TaskId = None
    path: Annotated[str | None, about("Read only this file's patch.")] = None
    offset: Annotated[int, msgspec.Meta(ge=0, description="With a path, the last next_offset.")] = 0
    after: Annotated[str | None, about("The next_cursor of the last page of files.")] = None
    since_last_review: bool = False

    async def call(self, caller: Caller) -> Json:
        task, context = await caller.get(Task, caller.task_id(self.task_id), "task_id"), caller.context
        if task.diff_id is None:
            return {"version": "", "file_count": 0, "files": []}
        reviewed_id = await context.reviewed_diff_id(task) if self.since_last_review else None
        changes = await context.load.changes(task.diff_id, reviewed_id)
        view = {name: getattr(changes, name) for name in ("version", "file_count", "added", "removed")}
        files = await self._page(changes) if self.path is None else await self._file(changes, self.path)
        return view | files | {"comments": [*map(_comment_view, await context.drafts(task))]}

    async def _page(self, changes: Changes) -> Json:
        page, short, room = await page_of_files(changes, limits.LIST, self.after), [], PATCH_CHARACTERS
        for entry in page.nodes:
            if not entry.file.is_generated and entry.file.characters <= room:
                short.append(entry)
                room -= entry.file.characters
        patches = dict(zip((entry.key for entry in short), await changes.patches(short), strict=True))
        return {
            "files": [_file_view(entry, patches.get(entry.key)) for entry in page.nodes],
            "next_cursor": page.page_info.end_cursor if page.page_info.has_next_page else None,
        }

    async def _file(self, changes: Changes, path: str) -> Json:
        if (entry := await file_at(changes, path)) is None:
            raise invalid("These changes have no such file. Leave the path out to list them.", "path")
        (patch,), end = await changes.patches([entry]), self.offset + PATCH_CHARACTERS
        return {
            "files": [_file_view(entry, patch[self.offset : end])],
            "next_offset": end if end < len(patch) else None,
        }


class _PersonsTool(Tool, frozen=True):
    """A tool that is not shown to agents, whose commands refuse them."""

    @classmethod
    def is_offered_to(cls, actor: Actor) -> bool:
        return actor.is_a_person and super().is_offered_to(actor)


class AddComment(_PersonsTool, frozen=True):
    """Draft a comment on a line of a task's changes. The agent gets it only with request_changes."""

    tool_name = "add_comment"
    task_id: str
    path: str
    text: str
    line: Annotated[Integer | None, about("The whole file if left out.")] = None
    side: Annotated[Side, about("OLD for the number of a removed line.")] = Side.NEW

    async def call(self, caller: Caller) -> Json:
        return _comment_view(await caller.run(reviews.AddComment(**self.given())))


class EditComment(_PersonsTool, frozen=True):
    """Change one of your draft comments."""

    tool_name = "edit_comment"
    comment_id: str
    text: str

    async def call(self, caller: Caller) -> Json:
        return _comment_view(await caller.run(reviews.EditComment(self.comment_id, self.text)))


class RemoveComment(_PersonsTool, frozen=True):
    """Remove one of your draft comments."""

    tool_name = "remove_comment"
    is_destructive = True
    comment_id: str

    async def call(self, caller: Caller) -> Json:
        await caller.run(reviews.RemoveComment(self.comment_id))
        return {"removed_comment_id": self.comment_id}


class RequestChanges(_PersonsTool, frozen=True):
    """Send your draft comments and a summary to a task's agent as one message. The task goes back to the
    step where that agent worked."""

    tool_name = "request_changes"
    task_id: str
    summary: str = ""
    version: Annotated[str | None, about("The version that you read.")] = None

    async def call(self, caller: Caller) -> Json:
        return await caller.run(
            WithTaskView(reviews.RequestChanges(self.task_id, self.summary, self.version))
        )


class ApproveTask(_PersonsTool, frozen=True):
    """Approve a task that waits for a person, such as at a gate. Do so only if the user has asked you to. It
    is refused with STALE if the files have changed since you read them."""

    tool_name = "approve_task"
    task_id: str
    version: Annotated[str, about("The version that get_changes gave.")]

    async def call(self, caller: Caller) -> Json:
        return await caller.run(WithTaskView(task_controls.ApproveTask(self.task_id, self.version)))


def _file_view(entry: Entry, patch: str | None) -> Json:
    file = entry.file
    unusual = {
        "old_path": file.old_path,
        "old_mode": file.old_mode,
        "new_mode": file.new_mode,
        "binary": file.is_binary,
        "submodule": file.is_submodule,
        "generated": file.is_generated,
        "cut": file.is_cut,
        "includes_reviewed": entry.is_whole,
    }
    view = {"path": file.path, "status": file.status, "added": file.added, "removed": file.removed}
    return view | {name: value for name, value in unusual.items() if value} | {"patch": patch}


def _comment_view(comment: Comment) -> Json:
    return {name: getattr(comment, name) for name in ("id", "path", "line", "side", "quote", "text")}
