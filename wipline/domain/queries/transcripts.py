"""Reads transcripts."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_each, one_page_of
from wipline.domain.core.rows import fetch, oldest_first, only, select_rows
from wipline.domain.core.storage.batches import Given, Request
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry, transcript


class TranscriptPage(NamedTuple):
    session_id: str
    after_id: str
    limit: int


def transcript_pages(
    connection: sa.Connection, pages: Sequence[TranscriptPage], names: frozenset[str] | None = None
) -> list[list[TranscriptEntry]]:
    """Answers many requests with one statement. With `names`, the entries have only those fields."""
    row_type = only(TranscriptEntry, names)
    requests = [Request(_entries_after, (row_type,), page._asdict()) for page in pages]
    return list(map(oldest_first, fetch_each(connection, row_type, requests)))


def _entries_after(given: Given, row_type: type[TranscriptEntry]) -> sa.Select[Any]:
    # A range that only the index of sessions can answer. Given one of ids, PostgreSQL may walk every entry.
    session_id, key = given("session_id", sa.Text), (transcript.c.session_id, transcript.c.id)
    return (
        select_rows(row_type)
        .where(key[0] <= session_id, sa.tuple_(*key) > sa.tuple_(session_id, given("after_id", sa.Text)))
        .order_by(*key)
        .limit(given("limit", sa.Integer))
    )


def page_of_entries(connection: sa.Connection, page: TranscriptPage) -> tuple[list[TranscriptEntry], bool]:
    """Returns a page's entries, or fewer if they are large, and whether more may follow."""
    (found,) = transcript_pages(connection, [page])
    kept = list(one_page_of(found, lambda entry: len(entry.text) + len(entry.update_json or "")))
    return kept, len(kept) < len(found) or len(kept) == page.limit


def entries_before(
    connection: sa.Connection, session_id: str, before_id: str | None, limit: int
) -> list[TranscriptEntry]:
    """Returns the entries just before this one, or the last ones, oldest first."""
    entries = transcript.select().where(transcript.c.session_id == session_id)
    if before_id:
        entries = entries.where(transcript.c.id < before_id)
    return fetch(connection, TranscriptEntry, entries.order_by(transcript.c.id.desc()).limit(limit))[::-1]


def latest_conversation(
    connection: sa.Connection, session_id: str, first_turn_id: str | None, limit: int
) -> list[TranscriptEntry]:
    """The end of what was said to and by an agent from this turn on, oldest first."""
    entries = transcript.select().where(
        transcript.c.session_id == session_id,
        transcript.c.turn_id >= first_turn_id if first_turn_id else sa.true(),
        transcript.c.kind.in_([EntryKind.PROMPT, EntryKind.MESSAGE]),
    )
    return fetch(connection, TranscriptEntry, entries.order_by(transcript.c.id.desc()).limit(limit))[::-1]
