"""Reads transcripts."""

from collections.abc import Sequence
from operator import gt
from typing import Any, NamedTuple

import sqlalchemy as sa

from wipline.domain.core.pages import fetch_each, one_page_of
from wipline.domain.core.rows import fetch, oldest_first, only, select_rows
from wipline.domain.core.storage.batches import Given, Request
from wipline.domain.core.storage.lookups import beyond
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
    return (
        select_rows(row_type)
        .where(*beyond(transcript.c.session_id, given("session_id", sa.Text), given("after_id", sa.Text), gt))
        .order_by(transcript.c.session_id, transcript.c.id)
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
