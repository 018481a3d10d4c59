"""The parts of an agent's messages that are read here.

The library's models follow one draft of the schema. They drop what agents still send from
earlier drafts, such as a turn's tokens, and refuse what later ones add.
"""

from typing import Annotated, Any

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Message(msgspec.Struct, frozen=True, rename="camel"):
    """The base of these structs, whose fields are in camel case on the wire."""


class PromptCapabilities(Message, frozen=True):
    image: bool | None = None
    embedded_context: bool | None = None


class McpCapabilities(Message, frozen=True):
    http: bool | None = None


class Capabilities(Message, frozen=True):
    mcp_capabilities: McpCapabilities | None = None
    load_session: bool | None = None
    prompt_capabilities: PromptCapabilities | None = None
    session_capabilities: dict[str, Any] | None = None
    auth: dict[str, Any] | None = None


class AgentInfo(Message, frozen=True):
    name: str = ""
    version: str = ""


class InitializeResult(Message, frozen=True):
    protocol_version: int
    agent_capabilities: Capabilities | None = None
    agent_info: AgentInfo | None = None


class Account(Message, frozen=True):
    label: str | None = None


class AuthStatus(Message, frozen=True):
    state: str = "unknown"
    accounts: tuple[Account, ...] = ()


class Mode(Message, frozen=True):
    id: str


class ModeState(Message, frozen=True):
    current_mode_id: str
    available_modes: tuple[Mode, ...] = ()


class Model(Message, frozen=True):
    model_id: str
    name: str | None = None


class ModelState(Message, frozen=True):
    current_model_id: str = ""
    available_models: tuple[Model, ...] = ()


class Choice(Message, frozen=True):
    """A value that a config option offers, or a group of them."""

    value: str | None = None
    name: str | None = None
    options: tuple["Choice", ...] = ()


class ConfigOption(Message, frozen=True):
    id: str
    category: str | None = None
    current_value: Any = None
    options: tuple[Choice, ...] | None = None


class Settings(Message, frozen=True):
    modes: ModeState | None = None
    models: ModelState | None = None
    config_options: tuple[ConfigOption, ...] | None = None


class NewSession(Settings, frozen=True, kw_only=True):
    session_id: str


class Content(Message, frozen=True):
    type: str
    text: str | None = None
    uri: str | None = None


class Chunk(Message, frozen=True):
    content: Content
    message_id: str | None = None


class ToolContent(Message, frozen=True):
    type: str
    content: Content | None = None
    path: str = ""
    old_text: str | None = None
    new_text: str | None = None


class Location(Message, frozen=True):
    path: str


class ToolCall(Message, frozen=True):
    tool_call_id: str
    kind: str | None = None
    title: str | None = None
    status: str | None = None
    locations: tuple[Location, ...] | None = None
    content: tuple[ToolContent, ...] | None = None
    raw_input: Any = None


class PermissionOption(Message, frozen=True):
    option_id: str
    name: str
    kind: str


class PermissionRequest(Message, frozen=True):
    tool_call: ToolCall
    options: tuple[PermissionOption, ...]


class Elicitation(Message, frozen=True):
    message: str
    mode: str = "form"
    requested_schema: dict[str, Any] | None = None


class PlanEntry(Message, frozen=True):
    content: str
    status: str = "pending"


class Plan(Message, frozen=True):
    entries: tuple[PlanEntry, ...]


class Cost(Message, frozen=True):
    amount: Annotated[float, msgspec.Meta(ge=0)]
    currency: str


class ContextUsage(Message, frozen=True):
    used: Count
    size: Count
    cost: Cost | None = None


class Tokens(Message, frozen=True):
    total_tokens: Count | None = None
    input_tokens: Count | None = None
    output_tokens: Count | None = None
    thought_tokens: Count | None = None
    cached_read_tokens: Count | None = None
    cached_write_tokens: Count | None = None


class Stop(Message, frozen=True):
    stop_reason: str
    usage: Any = None


def as_json(message: object) -> str:
    return msgspec.json.encode(message).decode()
