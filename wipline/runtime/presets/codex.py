"""The preset for Codex, through its Agent Client Protocol adapter."""

import tomllib
from collections.abc import Mapping

from wipline.domain.model.profiles import AgentProfile, ToolKind
from wipline.runtime.acp.turns import Turn
from wipline.runtime.presets.base import FOLDER, Json, Preset, SettingsFolder

_LOCAL_PROVIDERS = {"ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234"}


class Codex(Preset):
    name = "codex"
    title = "Codex"
    command = ("codex-acp",)
    package = "@agentclientprotocol/codex-acp"
    oldest = "2.14"
    environment = (
        *("OPENAI_API_KEY", "CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"),
        *("CODEX_HOME", "CODEX_SQLITE_HOME", "CODEX_CA_CERTIFICATE", "CODEX_PATH", "MODEL_PROVIDER"),
        *("AZURE_OPENAI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AWS_REGION"),
    )
    sign_in_method = "api-key"
    how_to_sign_in = "Run `codex-acp cli login`, or give the server OPENAI_API_KEY."
    instruction_files = ("AGENTS.md",)
    settings_folders = (
        SettingsFolder(
            ".codex",
            "CODEX_HOME",
            (
                "config.toml",
                ".env",
                "AGENTS.md",
                "AGENTS.override.md",
                "hooks.json",
                "agents",
                "prompts",
                "rules",
                "skills",
            ),
            sign_in="auth.json",
        ),
        SettingsFolder(".codex", "CODEX_SQLITE_HOME"),
    )
    model_hosts = ("api.openai.com", "chatgpt.com", "auth.openai.com")

    def __init__(self, profile: AgentProfile | None = None) -> None:
        super().__init__(profile)
        self._error: str | None = None
        self._mcp_calls: set[str] = set()
        self._output: dict[str, list[str]] = {}

    def settings(self) -> Mapping[str, str | Json]:
        return {
            "INITIAL_AGENT_MODE": "read-only",
            "CODEX_CONFIG": {
                # Otherwise the adapter trusts the folder, and Codex loads its servers, hooks and rules.
                "projects": {FOLDER: {"trust_level": "untrusted"}},
                # By itself it waits a second for the board's tools, and then goes on without them.
                "mcp_optional_startup_grace_ms": 30_000,
            },
        }

    def model_urls(self) -> list[str]:
        try:
            config = tomllib.loads(self.users_file(".codex/config.toml"))
        except ValueError:
            config = {}
        provider = str(self.given.get("MODEL_PROVIDER") or config.get("model_provider"))
        match config:
            case {"model_providers": dict(known)} if isinstance(known.get(provider), dict):
                url = known[provider].get("base_url")
            case _:
                url = _LOCAL_PROVIDERS.get(provider) or config.get("openai_base_url")
        return [str(url)] if url else super().model_urls()

    def mode(self, is_planning: bool) -> str:
        may_write = {ToolKind.EDIT, ToolKind.EXECUTE} <= set(self.allowed_tools) and not is_planning
        return "workspace-write" if may_write else "read-only"

    def translate(self, update: Json, turn: Turn) -> Json:
        match update:
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:
                self._error = self._error or ""
            case {"_meta": {"codex": {"threadStatus": {"type": "active"}}}}:
                self._error = None
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                # After the status, the error's own words come as if the model had said them.
                self._error = None if self._error is None else self._error + text
            case {"toolCallId": str(call_id)}:
                return self._with_output(call_id, self._as_a_tool(call_id, update))
        return update

    def error_in(self, turn: Turn, stop_reason: str) -> str | None:
        error, self._error = self._error, None
        return None if error is None else error.strip() or turn.closing_text or "It gave no reason."

    def _as_a_tool(self, call_id: str, call: Json) -> Json:
        """Gives a call of an MCP tool the kind `other`.

        Codex calls it a command, which a profile allows apart.
        """
        match call:
            case {"_meta": {"is_mcp_tool_call": True}, "rawInput": dict(given)}:
                self._mcp_calls.add(call_id)
                call = call | {"rawInput": given.get("arguments")}
        return call | {"kind": "other"} if call_id in self._mcp_calls else call

    def _with_output(self, call_id: str, call: Json) -> Json:
        """Makes a command's output the call's content.

        Codex sends it in pieces, beside the protocol's fields.
        """
        match call:
            case {"_meta": {"terminal_output_delta": {"data": str(piece)}} as meta}:
                self._output.setdefault(call_id, []).append(piece)
                call = call | {"_meta": {key: meta[key] for key in meta.keys() - {"terminal_output_delta"}}}
        if call.get("status") in ("completed", "failed") and (pieces := self._output.pop(call_id, None)):
            call = call | {
                "content": [{"type": "content", "content": {"type": "text", "text": "".join(pieces)}}]
            }
        return call
