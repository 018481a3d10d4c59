"""The values, errors and callbacks that pass between a conversation and its caller."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from wipline.domain.model.transcripts import EntryKind
from wipline.runtime.agents.processes import AgentFailed


@dataclass(frozen=True)
class Option:
    """One of the answers that an agent offers for its permission request."""

    id: str
    name: str
    kind: str
    """One of allow_once, allow_always, reject_once and reject_always."""


@dataclass(frozen=True)
class ToolRequest:
    """An agent's request for permission to use a tool."""

    kind: str
    """The protocol's kind of tool, such as read, edit or execute, or "other"."""
    title: str
    inside_folder: bool
    """True if it names at least one path, and all that it names are in the agent's folder or its attachments.
    """
    options: Sequence[Option]
    detail_json: str
    needs_no_permission: bool = False
    """True for the board's tools that signal, ask or read, and for an agent that writes its own plan file."""
    changes_the_board: bool = False

    def is_allowed_by(self, option_id: str | None) -> bool:
        return any(option.id == option_id and option.kind.startswith("allow") for option in self.options)


@dataclass(frozen=True)
class File:
    """An attachment of a prompt."""

    name: str
    mime_type: str
    data: bytes


@dataclass(frozen=True)
class TurnEnd:
    """How a turn ended, and the agent's last message."""

    cancelled: bool = False
    error: str | None = None
    last_message: str | None = None
    """The plan that the agent offered, else its text after its last tool call, else its last text."""
    was_denied: bool = False
    """True if the agent itself cancelled the turn, because a person denied its request."""
    may_have_left_commands: bool = False
    """True if the agent was told to cancel, and commands that it had started may still be running."""


class OutOfService(AgentFailed):
    """An error that every session of the same profile would meet, such as a spent quota."""

    may_be_the_prompt = False
    """True if one prompt could cause it every time, or if it could be that prompt's honest answer."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds from now until it may work again, if the agent said."""


class SignedOut(OutOfService):
    """The agent has no valid sign-in or key."""


class RateLimited(OutOfService):
    """The model's provider refused a request as too frequent. That is likely to pass within seconds."""


class Outage(OutOfService):
    """The model is overloaded, failing or out of reach. That is likely to pass soon too."""

    may_be_the_prompt = True


class ContextFull(AgentFailed):
    """The conversation has outgrown the model's context, so no later turn of it would get through."""


class NotOffered(AgentFailed):
    """The profile names a model or an effort that the agent does not have."""

    def __init__(self, message: str, field: str) -> None:
        super().__init__(message)
        self.field = field


class TurnListener(Protocol):
    """The callbacks by which a conversation reports what the agent does, and passes its questions on."""

    def note(self, kind: EntryKind, text: str, update_json: str | None) -> None:
        """Takes a transcript entry, in the order in which the agent wrote.

        Text and thoughts come in fragments.
        """

    async def permit(self, request: ToolRequest) -> str | None:
        """Decides a permission request.

        It returns the id of one of the options, or None to answer "cancelled".
        """

    async def answer(self, text: str, schema: dict[str, Any]) -> dict[str, Any] | None:
        """Has a form filled in. It returns the values, or None to decline."""
