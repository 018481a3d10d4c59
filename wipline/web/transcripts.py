"""Joins a transcript's entries into the blocks that a person reads."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from wipline.domain.core import limits
from wipline.domain.core.rows import fetch_where
from wipline.domain.model.messages import Attachment
from wipline.domain.model.sessions import Launch, Turn, TurnState
from wipline.domain.model.transcripts import EntryKind, TranscriptEntry
from wipline.domain.queries.transcripts import TranscriptPage, entries_before, transcript_pages

ENTRIES = 1_000
CHARACTERS = 500_000
LONGEST_DETAIL = 20_000

_STREAMED = (EntryKind.MESSAGE, EntryKind.THOUGHT)
_BAD_ENDS = (TurnState.FAILED, TurnState.CANCELLED, TurnState.INTERRUPTED)


@dataclass
class Block:
    """The entries that are shown as one: a message in all its fragments, or a tool call with its updates."""

    first: TranscriptEntry
    start: int
    end: int = 0
    """The index of its last entry among those that were read, as `start` is of its first."""
    pieces: list[str] = field(default_factory=list)
    call: dict[str, Any] = field(default_factory=dict)
    """All the updates of a tool call, merged into one."""
    attachments: tuple[Attachment, ...] = ()
    """The files that went with it, if it is a turn's prompt."""
    ended_badly: Turn | None = None
    """Its turn, if that failed, was cancelled or was interrupted after this block."""

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def is_unfinished_call(self) -> bool:
        return bool(self.call) and self.call.get("status") not in ("completed", "failed")


@dataclass
class Segment:
    """A run of consecutive blocks, with the cursors for reading on in either direction."""

    blocks: list[Block]
    resume_after: str = ""
    """The entry to read again from as the transcript grows. Every block before it is final."""
    earlier_before: str = ""
    """The id of its first entry, if there are others before that."""
    has_later: bool = False
    open_turn_id: str = ""
    """The turn of its last block, if that has not ended. Its end adds no entry to follow."""


def segment_before(connection: sa.Connection, session_id: str, before_id: str | None) -> Segment:
    """Reads the blocks that come before an entry, or with None the transcript's last blocks."""
    entries = entries_before(connection, session_id, before_id, ENTRIES)
    blocks = _blocks(entries)
    cut = _first_that_fits(entries, blocks)
    if not cut and len(entries) < ENTRIES:
        return _with_turns(connection, _segment(entries, ""))
    # The first block may have begun earlier, so it is left for the earlier segment to show whole.
    cut = cut or (blocks[1].start if len(blocks) > 1 and blocks[1].start < ENTRIES // 2 else 1)
    segment = _segment(entries[cut:], entries[cut - 1].id)
    segment.earlier_before = entries[cut].id
    return _with_turns(connection, segment)


def segment_after(connection: sa.Connection, session_id: str, after_id: str) -> Segment:
    """Reads the blocks that follow an entry."""
    (entries,) = transcript_pages(connection, [TranscriptPage(session_id, after_id, ENTRIES)])
    segment = _segment(entries, after_id)
    segment.has_later = len(entries) == ENTRIES
    if segment.has_later and segment.resume_after == after_id:
        segment.resume_after = entries[-1].id
    return _with_turns(connection, segment)


def _with_turns(connection: sa.Connection, segment: Segment) -> Segment:
    """Adds what the turns know and the entries do not: each prompt's files, and how each turn ended."""
    last_blocks = {block.first.turn_id: block for block in segment.blocks}
    turns = fetch_where(connection, Turn, "id", [id for id in last_blocks if id])
    launch_ids = [turn.launch_id for turn in turns if turn.launch_id]
    launches = {each.id: each for each in fetch_where(connection, Launch, "id", launch_ids)}
    prompts = {
        each.first.turn_id: each for each in reversed(segment.blocks) if each.first.kind is EntryKind.PROMPT
    }
    for turn in turns:
        if turn.id in prompts:
            prompts[turn.id].attachments = turn.attachments_with(launches.get(turn.launch_id or ""))
        is_last = last_blocks[turn.id] is segment.blocks[-1]
        if turn.state in _BAD_ENDS and not (is_last and segment.has_later):
            last_blocks[turn.id].ended_badly = turn
        elif is_last and turn.ended_at is None:
            segment.open_turn_id = turn.id
    return segment


def details_of(call: dict[str, Any]) -> list[str]:
    """Returns the texts to show for a tool call: what it was given, and what it answered."""
    content = call["content"] if isinstance(call.get("content"), list) else []
    said = [text for each in content if (text := _text_in(each))]
    details = [call.get("rawInput"), "\n".join(said) or call.get("rawOutput")]
    return [limits.cut(_readable(each), LONGEST_DETAIL) for each in details if each]


def _text_in(content: object) -> str | None:
    match content:
        case {"content": {"text": str(text)}} | {"type": "diff", "newText": str(text)}:
            return text
    return None


def _readable(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_flat(each)}" for name, each in value.items())
    return _flat(value)


def _flat(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _first_that_fits(entries: Sequence[TranscriptEntry], blocks: Sequence[Block]) -> int:
    """Returns the index from which about `CHARACTERS` follow, keeping a tool call with its updates."""
    sizes = (len(entry.text) + len(entry.update_json or "") for entry in entries)
    before = list(accumulate(sizes, initial=0))
    cut, reached = 0, -1
    for block in blocks:
        if before[-1] - before[cut] <= CHARACTERS:
            break
        if block.start > reached:
            cut = block.start
        reached = max(reached, block.end)
    return cut


def _segment(entries: Sequence[TranscriptEntry], after_id: str) -> Segment:
    blocks = _blocks(entries)
    cut = len(entries)
    for block in reversed(blocks):
        is_current = block.first.turn_id == entries[-1].turn_id
        may_grow = block is blocks[-1] or (is_current and block.is_unfinished_call)
        if may_grow or block.end >= cut:
            cut = block.start
    return Segment(blocks, entries[cut - 1].id if cut else after_id)


def _blocks(entries: Sequence[TranscriptEntry]) -> list[Block]:
    blocks: list[Block] = []
    calls: dict[object, Block] = {}
    for index, entry in enumerate(entries):
        if entry.kind is EntryKind.USAGE or (entry.kind is EntryKind.OTHER and entry.update_json):
            continue
        block, last = Block(entry, index), blocks[-1].first if blocks else None
        if entry.kind is EntryKind.TOOL_CALL:
            update = json.loads(entry.update_json or "{}")
            key = entry.turn_id, update.get("toolCallId")
            if key not in calls and not (update.get("title") or update.get("status")):
                # It adds to a call that is in an earlier segment.
                continue
            block = calls.setdefault(key, block)
            block.call |= {name: value for name, value in update.items() if value is not None}
        elif entry.kind in _STREAMED and last and (last.kind, last.turn_id) == (entry.kind, entry.turn_id):
            block = blocks[-1]
        if block.first is entry:
            blocks.append(block)
        block.end = index
        block.pieces.append(entry.text)
    return blocks
