"""Reads a task's changes a page at a time, for the board, GraphQL and MCP alike."""

import asyncio
from bisect import bisect_left
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter

from wipline.domain.core.rows import fetch_by_id, fetch_where
from wipline.domain.core.storage.database import Database
from wipline.domain.core.texts import LongText
from wipline.domain.model import interdiffs
from wipline.domain.model.diffs import DiffFile, Patch, StoredDiff, path_key
from wipline.domain.model.patches import ChangedFile, files_in
from wipline.domain.queries.diffs import files_from, files_only_in

FILES_AT_ONCE = 500
TEXT_CHARACTERS = 8_000_000
"""The most of a diff that is given as one text. A query can ask for that of every turn of every task."""
CUT_NOTICE = "[The diff is cut here, at 8 MB.]\n"


@dataclass(frozen=True, slots=True)
class Entry:
    """One file of some changes. Its patch is stored under `patch_id`, or else is `patch`."""

    file: ChangedFile
    key: str
    patch_id: str | None = None
    patch: str = ""
    is_whole: bool = False


@dataclass(frozen=True)
class Changes:
    """A stored diff, or changes that were worked out in memory and are all in `entries`."""

    database: Database
    diff_id: str
    version: str
    file_count: int
    added: int
    removed: int
    stored: StoredDiff | None = None
    entries: Sequence[Entry] = ()

    async def page(self, count: int, start: str = "") -> Sequence[Entry]:
        """Returns files in the order of their paths, from the first whose key is not before `start`."""
        if self.stored:
            return _entries(await self.database.read(files_from, self.stored, start, count))
        index = bisect_left(self.entries, start, key=attrgetter("key"))
        return self.entries[index : index + count]

    async def after(self, count: int, key: str | None) -> Sequence[Entry]:
        # No text that can be stored sorts between a key and this.
        return await self.page(count, "" if key is None else f"{key}\x01")

    async def find(self, key: str) -> Entry | None:
        return next((entry for entry in await self.page(1, key) if entry.key == key), None)

    async def patches(self, entries: Sequence[Entry]) -> list[str]:
        ids = [entry.patch_id for entry in entries if entry.patch_id]
        rows = await self.database.read(fetch_where, Patch, "id", ids) if ids else []
        texts = {row.id: row.text for row in rows}
        return [texts.get(entry.patch_id or "", entry.patch) for entry in entries]

    async def pages(self) -> AsyncIterator[Sequence[Entry]]:
        key = None
        while entries := await self.after(FILES_AT_ONCE, key):
            yield entries
            key = entries[-1].key

    async def text(self) -> str:
        """Returns the changes as a unified diff, with as many whole files as fit `TEXT_CHARACTERS`."""
        texts, room = [], TEXT_CHARACTERS
        async for entries in self.pages():
            fitting = [entry for entry in entries if (room := room - entry.file.characters) >= 0]
            texts += await self.patches(fitting)
            if room < 0:
                return "".join([*texts, CUT_NOTICE])
        return "".join(texts)


async def read_changes(database: Database, diff_id: str, reviewed_id: str | None = None) -> Changes:
    """Reads a diff, or what the task changed between an earlier diff and this one."""
    present = await _read(database, diff_id)
    if reviewed_id is None:
        return present
    reviewed = await _read(database, reviewed_id)
    earlier, later = await _only_in(reviewed, present), await _only_in(present, reviewed)
    found = await asyncio.to_thread(lambda: list(interdiffs.since(earlier, later)))
    entries = (Entry(each.file, path_key(each.file.path), None, each.patch, each.is_whole) for each in found)
    return _in_memory(database, diff_id, present.version, entries)


async def read_text(database: Database, diff_id: str) -> str:
    """Returns a diff as one text. That of release 0.1 is as it was stored."""
    (old,) = await database.read(fetch_by_id, LongText, [diff_id])
    return old.text if old else await (await _read(database, diff_id)).text()


async def _read(database: Database, diff_id: str) -> Changes:
    (diff,) = await database.read(fetch_by_id, StoredDiff, [diff_id])
    if diff:
        return Changes(database, diff_id, diff.version, diff.file_count, diff.added, diff.removed, diff)
    # Release 0.1 stored one text, of 2 MB at most.
    (old,) = await database.read(fetch_by_id, LongText, [diff_id])
    files = await asyncio.to_thread(files_in, old.text if old else "")
    return _in_memory(
        database, diff_id, "", (Entry(file, path_key(file.path), None, patch) for file, patch in files)
    )


def _in_memory(database: Database, diff_id: str, version: str, found: Iterable[Entry]) -> Changes:
    entries = sorted(found, key=attrgetter("key"))
    added, removed = sum(each.file.added for each in entries), sum(each.file.removed for each in entries)
    return Changes(database, diff_id, version, len(entries), added, removed, entries=entries)


async def _only_in(changes: Changes, other: Changes) -> list[interdiffs.Patched]:
    if changes.stored and other.stored:
        entries = _entries(await changes.database.read(files_only_in, changes.stored, other.stored))
    else:
        entries = [entry async for page in changes.pages() for entry in page]
    return list(zip((entry.file for entry in entries), await changes.patches(entries), strict=True))


def _entries(rows: Iterable[DiffFile]) -> list[Entry]:
    return [Entry(row.file, row.path_key, row.id) for row in rows]
