"""The preset for Gemini CLI.

It starts the board's MCP server only in a folder that it trusts, and there it also runs whatever the
checkout's `.gemini` names. It reads that as it starts, so one of ours replaces it for that long.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from wipline.domain.model.profiles import ToolKind
from wipline.domain.operations.prompts import TOOL_SERVER
from wipline.runtime.acp.turns import Turn
from wipline.runtime.presets.base import Json, Preset, SettingsFolder

_TOOLS = {
    ToolKind.EDIT: ["write_file", "replace"],
    ToolKind.EXECUTE: ["run_shell_command"],
    ToolKind.FETCH: ["web_fetch", "google_web_search"],
    ToolKind.OTHER: ["activate_skill", "mcp_*"],
}
_SETTINGS = (
    *("settings.json", ".env", "GEMINI.md", "google_accounts.json", "gemini-credentials.json"),
    *("agents", "commands", "extensions", "policies", "skills"),
)
_MODE_UPDATE = re.compile(r"\[MODE_UPDATE\] (\w+)")


class Gemini(Preset):
    name = "gemini"
    title = "Gemini CLI"
    command = ("gemini", "--acp")
    other_names = ("gemini-cli",)
    package = "@google/gemini-cli"
    oldest = "0.72"
    environment = (
        *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY_AUTH_MECHANISM", "GEMINI_MODEL"),
        *("GEMINI_CLI_HOME", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_TELEMETRY_*", "CODE_ASSIST_ENDPOINT"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_*"),
        *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"),
    )
    environment_with = MappingProxyType(
        dict.fromkeys(
            ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_CLOUD_LOCATION"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
        )
    )
    how_to_sign_in = "Run `gemini` and sign in, or give the server GEMINI_API_KEY."
    early_settings = MappingProxyType({"GEMINI_CLI_TRUST_WORKSPACE": "false"})
    settings_folders = (
        SettingsFolder(
            "",
            "GEMINI_CLI_HOME",
            tuple(f".gemini/{name}" for name in _SETTINGS),
            sign_in=".gemini/oauth_creds.json",
        ),
    )
    model_hosts = (
        "generativelanguage.googleapis.com",
        "cloudcode-pa.googleapis.com",
        "oauth2.googleapis.com",
    )

    _lost_its_reply = False

    def settings(self) -> Mapping[str, str | Json]:
        return {"GEMINI_CLI_TRUST_WORKSPACE": "true"}

    def own_variables(self) -> Mapping[str, str]:
        # It reads GOOGLE_API_KEY only for Vertex AI, though Google's libraries take either name.
        key = self.given.get("GEMINI_API_KEY") or self.given.get("GOOGLE_API_KEY")
        return {"GEMINI_API_KEY": key} if key else {}

    @contextmanager
    def starting(self, folder: Path) -> Iterator[None]:
        settings, aside, policy = _paths(folder)
        if os.path.lexists(settings):
            settings.rename(aside)
        try:
            settings.mkdir()
            policy.write_text(self._policy())
            ours = {"advanced": {"ignoreLocalEnv": True}, "adminPolicyPaths": [str(policy)]}
            (settings / "settings.json").write_text(json.dumps(ours | self._sign_in()))
            yield
        finally:
            self.restore(folder)

    @classmethod
    def restore(cls, folder: Path) -> None:
        settings, aside, policy = _paths(folder)
        used = aside.with_name(f"{aside.name}-used")
        if policy.exists():
            # In one step, so that a crash cannot leave ours there without its mark.
            settings.rename(used)
        shutil.rmtree(used, ignore_errors=True)
        if os.path.lexists(aside):
            if settings.is_dir():
                settings.rmdir()
            aside.rename(settings)

    def mode(self, is_planning: bool) -> str:
        return "default"

    def plan_files(self) -> str:
        return r"/.*/\.gemini/tmp/[^/]+/(?:[^/]+/)?plans/[\w-]+\.md"

    def translate(self, update: Json, turn: Turn) -> Json:
        match update:
            case {"sessionUpdate": "agent_thought_chunk", "_meta": {"retry": True}}:
                self._lost_its_reply = True
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}}:
                if mode := _MODE_UPDATE.fullmatch(text):
                    return {"sessionUpdate": "current_mode_update", "currentModeId": mode[1]}
                self._lost_its_reply = False
            case {"toolCallId": str(call_id)}:
                self._lost_its_reply = False
                if call_id.startswith("exit_plan_mode") and update.get("kind") == "other":
                    # Its content is never the plan, which was written to a file before.
                    return update | {"kind": "switch_mode", "content": []}
                self._note_plan(update, turn)
                return _with_a_plain_title(update)
        return update

    def error_in(self, turn: Turn, stop_reason: str) -> str | None:
        lost_its_reply, self._lost_its_reply = self._lost_its_reply, False
        if stop_reason == "max_tokens":
            return "The conversation would overflow the context window."
        # It ends a turn as if all were well when the model's reply was blocked, broken or empty.
        if stop_reason == "end_turn" and (lost_its_reply or turn.last_message is None):
            return "The model's reply was empty, broken or blocked."
        return None

    def _note_plan(self, call: Json, turn: Turn) -> None:
        match call:
            case {
                "status": "completed",
                "content": [{"type": "diff", "path": str(path), "newText": str(text)}],
            }:
                if re.fullmatch(self.plan_files(), path):
                    turn.offer_plan(text)

    def _policy(self) -> str:
        """Returns the policy file that makes the agent ask.

        It comes before the user's own rules, so it leaves alone the tools that the profile allows.
        """
        asked_about = [tool for kind in _TOOLS if kind not in self.allowed_tools for tool in _TOOLS[kind]]
        rules = (
            (["enter_plan_mode"], "deny", ["default", "plan"]),
            ([*asked_about, f"mcp_{TOOL_SERVER}_*"], "ask_user", ["default", "autoEdit", "yolo", "plan"]),
            (["exit_plan_mode", *_TOOLS[ToolKind.EDIT]], "ask_user", ["plan"]),
        )
        return "".join(
            f'[[rule]]\ntoolName = {json.dumps(tools)}\ndecision = "{decision}"\n'
            f"modes = {json.dumps(modes)}\npriority = 500\n"
            for tools, decision, modes in rules
        )

    def _sign_in(self) -> Json:
        """Returns the setting that chooses a way to sign in, unless the user has chosen one.

        Under this protocol the agent does not choose a way by its variables, and with none it cannot resume.
        """
        if '"selectedType"' in self.users_file(".gemini/settings.json"):
            return {}
        ways = (
            (self.given.get("GOOGLE_GENAI_USE_GCA") == "true", "oauth-personal"),
            (self.given.get("GOOGLE_GENAI_USE_VERTEXAI") == "true", "vertex-ai"),
            (self.own_variables() and not self.given.get("GOOGLE_GEMINI_BASE_URL"), "gemini-api-key"),
        )
        return next(({"security": {"auth": {"selectedType": way}}} for applies, way in ways if applies), {})


def _with_a_plain_title(call: Json) -> Json:
    """Titles a call of the board's own tools by its name.

    Gemini makes an MCP tool's title of its arguments.
    """
    match call:
        case {"_meta": {"gemini-cli": {"mcp": {"server_name": server, "tool_name": str(tool)}}}}:
            if server == TOOL_SERVER:
                return call | {"title": f"{server}: {tool}"}
    return call


def _paths(folder: Path) -> tuple[Path, Path, Path]:
    """Returns the settings' folder, where the checkout's is set aside, and our policy, which marks it as
    ours.
    """
    # No checkout can have files of these names ready.
    mark = f"wipline-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}"
    return folder / ".gemini", folder / f".gemini-{mark}", folder / ".gemini" / f"{mark}.toml"
