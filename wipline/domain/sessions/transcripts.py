"""Reads transcripts."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wipline.domain.ids import Micros
from wipline.domain.pages import fetch_pages, together
from wipline.domain.rows import fetch
from wipline.domain.sessions.model import EntryKind, TranscriptEntry, transcript


class TranscriptPage(NamedTuple):
    session_id: str
    after_id: str
    limit: int


def output_of(entry: TranscriptEntry) -> str | None:
    """What a tool answered, if this entry ends its call."""
    call = json.loads(entry.update_json or "{}") if entry.kind is EntryKind.TOOL_CALL else {}
    if call.get("status") not in ("completed", "failed"):
        return None
    contents = [each.get("content") or {} for each in call.get("content") or ()]
    raw = call.get("rawOutput")
    text = "\n".join(filter(None, (each.get("text") for each in contents))) or (isinstance(raw, str) and raw)
    fenced = re.fullmatch(r"(`{3,})\w*\n(.*)\n\1", text or "", re.S)
    return fenced[2] if fenced else text or None


def transcript_pages(
    connection: sa.Connection, pages: Sequence[TranscriptPage]
) -> list[list[TranscriptEntry]]:
    statement = together(
        transcript.select()
        .where(transcript.c.session_id == session_id, transcript.c.id > after_id)
        .order_by(transcript.c.id)
        .limit(limit)
        for session_id, after_id, limit in pages
    )
    return fetch_pages(connection, TranscriptEntry, statement, len(pages))


def entries_before(
    connection: sa.Connection, session_id: str, before_id: str | None, limit: int
) -> list[TranscriptEntry]:
    """Those that come just before an entry, or at the end, oldest first."""
    entries = transcript.select().where(transcript.c.session_id == session_id)
    if before_id:
        entries = entries.where(transcript.c.id < before_id)
    return fetch(connection, TranscriptEntry, entries.order_by(transcript.c.id.desc()).limit(limit))[::-1]


def latest_talk(
    connection: sa.Connection, session_id: str, since: Micros, limit: int
) -> list[TranscriptEntry]:
    """The end of what was said to and by an agent, oldest first."""
    talk = transcript.select().where(
        transcript.c.session_id == session_id,
        transcript.c.occurred_at >= since,
        transcript.c.kind.in_([EntryKind.PROMPT, EntryKind.MESSAGE]),
    )
    return fetch(connection, TranscriptEntry, talk.order_by(transcript.c.id.desc()).limit(limit))[::-1]


def shows_receipt(connection: sa.Connection, session_id: str, turn_id: str) -> bool:
    """Whether the agent did anything that shows that it got the turn's prompt."""
    signs = sa.exists().where(
        transcript.c.session_id == session_id,
        transcript.c.turn_id == turn_id,
        transcript.c.kind.not_in([EntryKind.PROMPT, EntryKind.OTHER]),
    )
    return bool(connection.scalar(sa.select(signs)))
