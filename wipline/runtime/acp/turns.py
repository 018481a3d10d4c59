"""Collects a running turn's text and tool calls from the agent's updates."""

import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from wipline.domain.model.permission_requests import completed
from wipline.runtime.acp.messages import ToolCall, ToolContent
from wipline.runtime.acp.usage import InputAndOutput

MAX_MESSAGE_LENGTH = 1_000_000

_UNNAMED = ""


@dataclass
class Tool:
    """The state of one tool call, put together from updates that each give only what has changed."""

    kind: str = "other"
    title: str = ""
    status: str | None = None
    paths: tuple[str, ...] = ()
    stated_kinds: set[str] = field(default_factory=set)
    argument_names: set[str] | None = None
    """The names of the arguments in all its updates, or None until one gives the call's input."""
    diffs_seen: set[int] = field(default_factory=set)
    details: dict[str, Any] = field(default_factory=dict)
    """What its updates have said, until it ends. A request for permission may not repeat that."""

    def add_details(self, update: dict[str, Any]) -> dict[str, Any]:
        """Returns an update together with the details of those before it, and keeps that for the next."""
        whole = completed(update, self.details)
        self.details = {} if self.status in ("completed", "failed") else whole
        return whole

    def is_inside(self, folder: Path, cwd: Path, files_dir: Path) -> bool:
        """Tells whether the call names paths, and all of them are in the task's folder or its attachments."""
        try:
            root, files = folder.resolve(), files_dir.resolve()
            named = [cwd.resolve() / Path(path).expanduser() for path in self.paths]
            # An agent may apply ".." before it follows links, or after.
            resolved = [way.resolve() for path in named for way in (path, Path(os.path.normpath(path)))]
        except (OSError, RuntimeError, ValueError):
            return False
        are_paths = all(path and "://" not in path for path in self.paths)
        are_ours = all(path.is_relative_to(root) or path.is_relative_to(files) for path in resolved)
        return bool(resolved) and are_paths and are_ours

    def take_new_diffs(self, call: ToolCall) -> list[ToolContent]:
        """Returns the diffs that no earlier update had, since agents repeat a call's content as its status
        changes.
        """
        diffs = [each for each in call.content or () if each.type == "diff"]
        unseen = [diff for diff in diffs if hash(diff) not in self.diffs_seen]
        self.diffs_seen.update(map(hash, unseen))
        return unseen


class Turn:
    """What the agent has said and done so far in one turn."""

    def __init__(self) -> None:
        self.tokens: InputAndOutput = (None, None)
        self.denied_kind: str | None = None
        """The kind of tool in its latest request for permission, if that was denied."""
        self._tools: dict[str, Tool] = {}
        self._text = io.StringIO()
        self._message_id: str | None = None
        self._earlier_text = ""
        self._plan = ""

    @property
    def closing_text(self) -> str:
        """What the agent has said since its last tool call."""
        return self._text.getvalue().strip()

    @property
    def has_earlier_text(self) -> bool:
        return bool(self._earlier_text)

    @property
    def last_message(self) -> str | None:
        return self._plan or self.closing_text or self._earlier_text or None

    @property
    def is_empty(self) -> bool:
        return not (self._tools or self.closing_text)

    @property
    def has_run_commands(self) -> bool:
        # An agent may report a command by what it seems to do, such as reading.
        return any(tool.kind == "execute" or tool.status == "in_progress" for tool in self._tools.values())

    @property
    def is_running_commands(self) -> bool:
        return any(tool.kind == "execute" and tool.status == "in_progress" for tool in self._tools.values())

    def offer_plan(self, plan: str) -> None:
        self._plan = plan.strip()[:MAX_MESSAGE_LENGTH] or self._plan

    def add_text(self, text: str, message_id: str | None) -> None:
        if message_id and self._message_id not in (None, message_id):
            text = f"\n\n{text}"
        self._message_id = message_id or self._message_id
        self._text.write(text[: MAX_MESSAGE_LENGTH - self._text.tell()])

    def track(self, call: ToolCall) -> Tool:
        """Merges an update into its tool call, and returns that call."""
        if call.tool_call_id not in self._tools:
            self._tools[call.tool_call_id] = Tool()
            self._earlier_text = self.closing_text or self._earlier_text
            self._text = io.StringIO()
        tool = self._tools[call.tool_call_id]
        tool.kind = call.kind or tool.kind
        tool.title = call.title or tool.title
        tool.status = call.status or tool.status
        if call.kind:
            tool.stated_kinds.add(call.kind)
        if call.raw_input is not None:
            names = call.raw_input if isinstance(call.raw_input, dict) else [_UNNAMED]
            tool.argument_names = {*(tool.argument_names or ()), *names}
        if call.locations is not None:
            tool.paths = tuple(location.path for location in call.locations)
        if tool.kind == "switch_mode":
            self.offer_plan(_offered_plan(call))
        return tool


def _offered_plan(call: ToolCall) -> str:
    match call.raw_input:
        case {"plan": str(plan)}:
            return plan
    if call.status in ("completed", "failed"):
        # By now its content is the verdict on the plan.
        return ""
    return "\n\n".join(each.content.text for each in call.content or () if each.content and each.content.text)
