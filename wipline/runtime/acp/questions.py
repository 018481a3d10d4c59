"""Passes an agent's permission requests and forms to the listener, until they are withdrawn."""

import asyncio
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from wipline.runtime.acp import messages
from wipline.runtime.acp.board_tools import ALWAYS_ALLOWED, CHANGING, board_tool_of
from wipline.runtime.acp.turns import Tool, Turn
from wipline.runtime.acp.types import Option, ToolRequest, TurnListener
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.presets.base import Preset

T = TypeVar("T")

MAX_OPEN = 100


class _Withdrawn(Exception):
    """Raised when a question is taken back before it has an answer."""


class Questions:
    """The permission requests and forms that an agent is waiting on."""

    def __init__(
        self, listener: TurnListener, folder: Path, cwd: Path, files_dir: Path, preset: Preset
    ) -> None:
        self._preset = preset
        self._listener = listener
        self._folder = folder
        self._cwd = cwd
        self._files_dir = files_dir
        self._open: set[asyncio.Task[Any]] = set()
        self.are_refused = False
        self.is_planning = False

    async def permit(self, params: dict[str, Any], turn: Turn) -> dict[str, Any]:
        """Answers the agent's `session/request_permission` with the listener's choice."""
        match params:
            case {"toolCall": dict(call)}:
                params = params | {"toolCall": self._preset.translate(call, turn)}
        asked = msgspec.convert(params, messages.PermissionRequest)
        tool = turn.track(asked.tool_call)
        board_tool = board_tool_of(tool)
        request = ToolRequest(
            kind=tool.kind,
            title=tool.title or "A tool call",
            inside_folder=tool.is_inside(self._folder, self._cwd, self._files_dir),
            options=tuple(Option(each.option_id, each.name, each.kind) for each in asked.options),
            detail_json=messages.as_json(tool.add_details(params["toolCall"])),
            needs_no_permission=board_tool in ALWAYS_ALLOWED or self._writes_its_plan(tool),
            changes_the_board=board_tool in CHANGING,
        )
        try:
            chosen = await self._ask(lambda: self._listener.permit(request))
        except _Withdrawn:
            chosen = None
        else:
            turn.denied_kind = None if request.is_allowed_by(chosen) else tool.kind
        if chosen is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": chosen}}

    async def answer(self, params: dict[str, Any]) -> dict[str, Any]:
        """Answers the agent's `elicitation/create` with the form that the listener fills in."""
        asked = msgspec.convert(params, messages.Elicitation)
        if asked.mode != "form":
            return {"action": "decline"}
        try:
            form = await self._ask(lambda: self._listener.answer(asked.message, asked.requested_schema or {}))
        except _Withdrawn:
            return {"action": "cancel"}
        return {"action": "decline"} if form is None else {"action": "accept", "content": form}

    def withdraw(self) -> None:
        for question in self._open:
            _cancel_once(question)

    async def wait_closed(self) -> None:
        if self._open:
            await asyncio.wait(self._open)

    def _writes_its_plan(self, tool: Tool) -> bool:
        is_an_edit = self.is_planning and tool.kind == "edit" and bool(tool.paths)
        return is_an_edit and all(self._preset.is_plan_file(path, self._folder) for path in tool.paths)

    async def _ask(self, ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
        if self.are_refused:
            raise _Withdrawn
        if len(self._open) >= MAX_OPEN:
            raise AgentFailed(f"The agent asked more than {MAX_OPEN} questions at once.")
        question = asyncio.create_task(ask())
        self._open.add(question)
        question.add_done_callback(self._open.discard)
        try:
            await asyncio.wait([question])
        finally:
            # The agent can take its request back.
            _cancel_once(question)
        if question.cancelled() or self.are_refused:
            raise _Withdrawn
        return question.result()


def _cancel_once(question: asyncio.Task[Any]) -> None:
    """Cancels a question only once, since a second time would interrupt the listener's clean-up."""
    if not question.cancelling():
        question.cancel()
