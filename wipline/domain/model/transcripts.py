"""Transcripts: what was said to and by an agent, entry by entry."""

import json
import re
from enum import StrEnum

import sqlalchemy as sa

from wipline.domain.core.ids import Micros
from wipline.domain.core.rows import Row, table_of
from wipline.domain.model.leases import LeaseKey

HIGHEST_COUNTED_FENCE = 0xFFFFFF
"""A higher fence comes from the stamp that a restore gave its session."""


class EntryKind(StrEnum):
    PROMPT = "PROMPT"
    MESSAGE = "MESSAGE"
    THOUGHT = "THOUGHT"
    TOOL_CALL = "TOOL_CALL"
    DIFF = "DIFF"
    PLAN = "PLAN"
    USAGE = "USAGE"
    PERMISSION = "PERMISSION"
    QUESTION = "QUESTION"
    ANSWER = "ANSWER"
    OTHER = "OTHER"


class TranscriptEntry(Row, frozen=True, kw_only=True):
    """One thing that was said or done in a session. `entry_id` makes its id."""

    workspace_id: str
    session_id: str
    kind: EntryKind
    text: str
    occurred_at: Micros
    turn_id: str | None = None
    update_json: str | None = None

    @property
    def identity(self) -> tuple[str, str | None]:
        """A key under which subscribers can share one rendering of the entry.

        The id is not enough: the note that is left of an expired transcript takes an entry's id, and has no
        turn.
        """
        return self.id, self.turn_id


transcript = table_of(
    TranscriptEntry, "transcript_entries", "entry", sa.Index("transcript_by_session", "session_id", "id")
)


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


def entry_id(lease: LeaseKey, count: int) -> str:
    """Returns the session's id, the fence and a count, so that ids sort in the order of the transcript."""
    # A restore makes the fence a stamp. That has more digits, and begins with a higher one than any count.
    return f"{lease[0]}.{lease[1]:06x}{count:08x}"


def fence_in(entry_id: str) -> int:
    """Returns the fence that an entry was written under, or 0 if the text is too short to have one."""
    return int(entry_id.partition(".")[2][:-8] or "0", 16)
