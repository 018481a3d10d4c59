"""Reads a session's updates into transcript entries, and into the state that they change."""

from collections.abc import Iterator
from typing import Any

import msgspec

from wipline.domain.model.transcripts import EntryKind
from wipline.domain.model.unified_diffs import unified_diff
from wipline.runtime.acp import messages
from wipline.runtime.acp.messages import as_json
from wipline.runtime.acp.options import SessionOptions
from wipline.runtime.acp.turns import Turn
from wipline.runtime.acp.usage import Spending, add_tokens, read_tokens

Entry = tuple[EntryKind, str, str | None]

LONGEST_TOOL_TEXT = 100_000
LONGEST_DIFF = 1_000_000
DEEPEST_CUT = 20


class Updates:
    """The state that a session's updates change: its current turn, its options and its cost."""

    def __init__(self) -> None:
        self.turn = Turn()
        self.options = SessionOptions()
        self.spending = Spending()

    def read(self, update: dict[str, Any]) -> list[Entry]:
        """Applies one update, and returns the transcript entries for it."""
        try:
            return list(self._entries(update))
        except msgspec.ValidationError:
            # The protocol asks clients to bear with an update that they cannot read.
            return [_other(update)]

    def _entries(self, update: dict[str, Any]) -> Iterator[Entry]:
        match update:
            case {"sessionUpdate": "agent_message_chunk"}:
                yield self._chunk(EntryKind.MESSAGE, update)
            case {"sessionUpdate": "agent_thought_chunk"}:
                yield self._chunk(EntryKind.THOUGHT, update)
            case {"sessionUpdate": "user_message_chunk"}:
                pass  # An echo of the prompt.
            case {"sessionUpdate": "tool_call" | "tool_call_update"}:
                yield from self._tool_call(update)
            case {"sessionUpdate": "plan"}:
                yield EntryKind.PLAN, _checklist(msgspec.convert(update, messages.Plan)), as_json(update)
            case {"sessionUpdate": "usage_update"}:
                usage = msgspec.convert(update, messages.ContextUsage)
                self.spending.reported = usage.cost or self.spending.reported
                yield EntryKind.USAGE, _describe_context(usage), as_json(update)
            case {"sessionUpdate": "token_usage", "usage": usage}:
                tokens = read_tokens(usage)
                self.turn.tokens = add_tokens(self.turn.tokens, tokens)
                yield EntryKind.USAGE, describe_tokens(*tokens), as_json(update)
            case {"sessionUpdate": "current_mode_update", "currentModeId": str(mode)}:
                self.options.set_current_mode(mode)
                yield EntryKind.OTHER, f"Mode: {mode}", as_json(update)
            case {"sessionUpdate": "config_option_update"}:
                self.options.update(msgspec.convert(update, messages.Settings))
                yield _other(update)
            case _:
                yield _other(update)

    def _chunk(self, kind: EntryKind, update: dict[str, Any]) -> Entry:
        chunk = msgspec.convert(update, messages.Chunk)
        if chunk.content.text is None:
            return kind, f"[{chunk.content.uri or chunk.content.type}]", as_json(update)
        if kind is EntryKind.MESSAGE:
            self.turn.add_text(chunk.content.text, chunk.message_id)
        # With no JSON, which would only repeat the text, fragments can be joined into one entry.
        return kind, chunk.content.text, None

    def _tool_call(self, update: dict[str, Any]) -> Iterator[Entry]:
        call = msgspec.convert(update, messages.ToolCall)
        tool = self.turn.track(call)
        tool.add_details(update)
        status = f" ({call.status.replace('_', ' ')})" if call.status else ""
        yield EntryKind.TOOL_CALL, f"{tool.title or 'A tool call'}{status}", as_json(_shortened(update))
        for diff in tool.take_new_diffs(call):
            text = _cut(unified_diff(diff.path, diff.old_text, diff.new_text or ""), LONGEST_DIFF)
            yield EntryKind.DIFF, text, as_json({"toolCallId": call.tool_call_id, "path": diff.path})


def describe_tokens(taken: int | None, given: int | None) -> str:
    counts = [f"{count:,} {way}" for count, way in ((taken, "in"), (given, "out")) if count is not None]
    return f"Tokens: {', '.join(counts) or 'not reported'}"


def _shortened(value: Any, depth: int = 0) -> Any:
    """Cuts every long text in a tool's update.

    A tool can answer with megabytes, which nobody reads and every reader of the transcript would load.
    """
    if isinstance(value, str):
        return _cut(value, LONGEST_TOOL_TEXT)
    if isinstance(value, dict) and depth < DEEPEST_CUT:
        return {key: _shortened(each, depth + 1) for key, each in value.items()}
    if isinstance(value, list) and depth < DEEPEST_CUT:
        return [_shortened(each, depth + 1) for each in value]
    return value


def _cut(text: str, length: int) -> str:
    """Cuts the middle out of a long text. It keeps both ends, since a command's verdict is at the end."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[{len(text) - length:,} characters left out]\n{text[-length // 2 :]}"


def _describe_context(usage: messages.ContextUsage) -> str:
    context = f"Context: {usage.used:,} of {usage.size:,} tokens"
    return f"{context}. Cost so far: {usage.cost.amount:.4f} {usage.cost.currency}" if usage.cost else context


def _checklist(plan: messages.Plan) -> str:
    return "\n".join(
        f"- [{'x' if entry.status == 'completed' else ' '}] {entry.content}"
        + (" (in progress)" if entry.status == "in_progress" else "")
        for entry in plan.entries
    )


def _other(update: dict[str, Any]) -> Entry:
    name = update["sessionUpdate"].replace("_", " ").capitalize()
    title = update.get("title")
    return EntryKind.OTHER, f"{name}: {title}" if isinstance(title, str) else name, as_json(update)
