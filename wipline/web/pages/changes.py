"""A task's Changes view, and the parts of it that are fetched as the reader gets to them."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from starlette.responses import PlainTextResponse, Response, StreamingResponse

from wipline.domain.core import limits
from wipline.domain.core.ids import workspace_of
from wipline.domain.core.refusals import not_found
from wipline.domain.model.patches import ChangedFile, FileStatus
from wipline.domain.model.tasks import Task
from wipline.runtime.changes import Changes, Entry
from wipline.web import patches
from wipline.web.page_requests import PageRequest

FILES_AT_ONCE = 20
NAMES_AT_ONCE = 200
LARGE_LINES = 500
LARGE_CHARACTERS = 60_000
CHARACTERS_AT_ONCE = 50_000
"""How much of its files' patches a page is drawn with. The rest is fetched as it comes into view."""


@dataclass(frozen=True)
class Shown:
    """The changes that a page shows. Its parts are fetched from these, even if the task has newer ones."""

    task_id: str
    diff_id: str
    reviewed_id: str | None

    def address(self, part: str, **more: object) -> str:
        query = {"diff": self.diff_id, "reviewed": self.reviewed_id or "", **more}
        return f"/tasks/{self.task_id}/{part}?{urlencode(query)}"


@dataclass(frozen=True)
class Section:
    entry: Entry
    is_folded: bool
    drawn: patches.DrawnPatch | None


async def facts_of(page: PageRequest, task: Task) -> dict[str, object]:
    """Reads the view. An open page keeps the diff that it names, until its reader asks for the latest."""
    pinned_id, _, pinned_key = page.request.headers.get("wipline-pinned", "").partition(" ")
    diff_id = pinned_id if workspace_of(pinned_id) == task.workspace_id else task.diff_id
    drafts, reviewed_id = await asyncio.gather(page.context.drafts(task), page.context.reviewed_diff_id(task))
    facts = {"drafts": drafts, "has_reviewed": bool(reviewed_id), "is_outdated": diff_id != task.diff_id}
    if diff_id is None:
        return facts | {"shown": None, "version": ""}
    shown = Shown(task.id, diff_id, reviewed_id if "since" in page.query else None)
    start, whole = _key_in(page, "from") or "", await page.load.changes(diff_id)
    key = hashlib.sha256(shown.address("", start=start).encode()).hexdigest()[:16]
    facts |= {
        "shown": shown,
        "version": whole.version,
        "whole": whole,
        "key": key,
        "is_kept": key == pinned_key,
    }
    if key == pinned_key:
        return facts
    changes = await page.load.changes(diff_id, shown.reviewed_id) if shown.reviewed_id else whole
    first = await changes.page(FILES_AT_ONCE + 1)
    entries = await changes.page(FILES_AT_ONCE + 1, start) if start else first
    facts |= {"changes": changes, "starts_later": entries[:1] != first[:1]}
    return facts | _names(first, FILES_AT_ONCE) | await _sections(changes, entries)


async def part(page: PageRequest) -> Response:
    """Draws more names for the list, more files, or more lines of one file."""
    shown, changes = await _asked_for(page)
    if (after := _key_in(page, "names_after")) is not None:
        facts = _names(await changes.after(NAMES_AT_ONCE + 1, after), NAMES_AT_ONCE)
    elif (after := _key_in(page, "files_after")) is not None:
        facts = await _sections(changes, await changes.after(FILES_AT_ONCE + 1, after))
    else:
        entry, given = await _file_in(page, changes), page.query.get("skip", "")
        skip = int(given) if given.isascii() and given.isdigit() and len(given) < 10 else 0
        (patch,) = await changes.patches([entry])
        (drawn,) = await asyncio.to_thread(patches.draw, [(entry.file.path, patch)], skip)
        facts = {"entry": entry, "drawn": drawn}
    return await page.show("changes_part.html", shown=shown, **facts)


async def as_text(page: PageRequest) -> Response:
    """Sends the whole diff, or one file's patch."""
    _, changes = await _asked_for(page)
    if "file" in page.query:
        return PlainTextResponse("".join(await changes.patches([await _file_in(page, changes)])))

    async def texts() -> AsyncIterator[str]:
        async for entries in changes.pages():
            yield "".join(await changes.patches(entries))

    return StreamingResponse(texts(), media_type="text/plain")


async def _asked_for(page: PageRequest) -> tuple[Shown, Changes]:
    task = await page.get(Task, page.subject_id)
    shown = Shown(
        task.id, page.query.get("diff") or task.diff_id or task.id, page.query.get("reviewed") or None
    )
    if any(workspace_of(each) != task.workspace_id for each in (shown.diff_id, shown.reviewed_id) if each):
        raise not_found("page")
    return shown, await page.load.changes(shown.diff_id, shown.reviewed_id)


async def _file_in(page: PageRequest, changes: Changes) -> Entry:
    if entry := await changes.find(_key_in(page, "file") or ""):
        return entry
    raise not_found("page")


def _key_in(page: PageRequest, name: str) -> str | None:
    return limits.cut(page.query[name], limits.URL) if name in page.query else None


def _names(entries: Sequence[Entry], count: int) -> dict[str, object]:
    return {"names": entries[:count], "has_more_names": len(entries) > count}


async def _sections(changes: Changes, found: Sequence[Entry]) -> dict[str, object]:
    entries, room = found[:FILES_AT_ONCE], CHARACTERS_AT_ONCE
    unfolded = (entry for entry in entries if not _starts_folded(entry.file))
    eager = [entry for entry in unfolded if (room := room - entry.file.characters) >= 0]
    texts = zip((entry.file.path for entry in eager), await changes.patches(eager), strict=True)
    drawn = dict(zip(eager, await asyncio.to_thread(patches.draw, list(texts)), strict=True))
    return {
        "sections": [Section(entry, _starts_folded(entry.file), drawn.get(entry)) for entry in entries],
        "has_more_files": len(found) > FILES_AT_ONCE,
    }


def _starts_folded(file: ChangedFile) -> bool:
    is_large = file.added + file.removed > LARGE_LINES or file.characters > LARGE_CHARACTERS
    return (
        is_large
        or file.is_generated
        or (file.status is FileStatus.DELETED and file.removed > LARGE_LINES // 10)
    )
