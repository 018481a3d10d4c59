"""The preset for OpenCode."""

import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType

from wipline.domain.model.profiles import AgentProfile
from wipline.domain.operations.prompts import TOOL_SERVER
from wipline.runtime.agents.processes import AgentFailed
from wipline.runtime.presets.base import FOLDER, Json, Preset, SettingsFolder, text_inside
from wipline.runtime.sandbox.reading import read_inside

_ASKS = dict.fromkeys(("edit", "bash", "webfetch", "websearch", f"{TOOL_SERVER}_*"), "ask")
_PROVIDERS = {
    "amazon-bedrock": ("AWS_*",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "azure": ("AZURE_API_KEY", "AZURE_RESOURCE_NAME"),
    "google": ("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
    "google-vertex": ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_PROJECT", "VERTEX_LOCATION"),
    "openai": ("OPENAI_API_KEY",),
    "openrouter": ("OPENROUTER_API_KEY",),
}
_HOSTS = {
    "anthropic": ("api.anthropic.com",),
    "google": ("generativelanguage.googleapis.com",),
    "openai": ("api.openai.com", "chatgpt.com", "auth.openai.com"),
    "opencode": ("opencode.ai",),
    "openrouter": ("openrouter.ai",),
}
_USERS_SETTINGS = ("opencode.json", "opencode.jsonc", "config.json")
_USERS_OTHER_FILES = (
    *("AGENTS.md", "package.json", "package-lock.json", "node_modules"),
    *(f"{name}{s}" for name in ("agent", "command", "plugin", "skill", "tool") for s in ("", "s")),
)
# Its settings can have comments, which no JSON parser takes.
_BASE_URL = re.compile(r'"baseURL"\s*:\s*"([^"]+)"')
_SETTINGS_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
# A key can also be spelt with escapes, which nobody does for another reason.
_NAMES_PLUGINS = re.compile(rb'"plugins?"(?!\s*:\s*\[\s*\])|\\u00[67]')
_LONGEST_SETTINGS = 2**20


class OpenCode(Preset):
    name = "opencode"
    title = "OpenCode"
    command = ("opencode", "acp")
    other_names = ("opencode-ai",)
    package = "opencode-ai"
    oldest = "1.19"
    environment = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_API_KEY", "OPENCODE_DISABLE_*")
    early_settings = MappingProxyType({"OPENCODE_DISABLE_PROJECT_CONFIG": "1"})
    how_to_sign_in = "Run `opencode auth login`."
    settings_folders = (
        SettingsFolder(
            ".config",
            "XDG_CONFIG_HOME",
            tuple(f"opencode/{name}" for name in (*_USERS_SETTINGS, *_USERS_OTHER_FILES)),
        ),
        SettingsFolder(".local/share", "XDG_DATA_HOME", sign_in="opencode/auth.json"),
        SettingsFolder(".cache", "XDG_CACHE_HOME", ("opencode/models.json",)),
    )

    def __init__(self, profile: AgentProfile | None = None) -> None:
        self._provider = ((profile and profile.model) or "").partition("/")[0].lower()
        super().__init__(profile)

    def patterns_to_inherit(self) -> list[str]:
        """Adds the variables of the provider of the profile's model, and no other's, since it can use any
        key.
        """
        return [*super().patterns_to_inherit(), *_PROVIDERS.get(self._provider, ())]

    def model_urls(self) -> list[str]:
        texts = [self.users_file(f".config/opencode/{name}") for name in _USERS_SETTINGS]
        if self.given.get("OPENCODE_CONFIG"):
            file = Path(self.given["OPENCODE_CONFIG"]).resolve()
            texts.append(text_inside(file.parent, file))
        hosts = (f"https://{host}" for host in _HOSTS.get(self._provider, ()))
        return [*_BASE_URL.findall("\n".join(texts)), *hosts, *super().model_urls()]

    def settings(self) -> Mapping[str, str | Json]:
        return {
            **self.early_settings,
            "OPENCODE_PERMISSION": _ASKS,
            "OPENCODE_CONFIG_CONTENT": {
                "agent": {"build": {"permission": _ASKS}},
                "instructions": [f"{FOLDER}/AGENTS.md"],
                # After an edit these run the checkout's own tools and their configuration, unasked.
                "formatter": False,
                "lsp": False,
                # Otherwise a denial ends the turn as if the work were done.
                "experimental": {"continue_loop_on_deny": True},
            },
        }

    def own_variables(self) -> Mapping[str, str]:
        # It listens on a port, where anyone on the host could otherwise give it commands.
        return {"OPENCODE_SERVER_PASSWORD": secrets.token_hex(16)}

    @contextmanager
    def starting(self, folder: Path) -> Iterator[None]:
        """Refuses a checkout that has plugins.

        OpenCode loads them even when told not to, and at any later time.
        """
        if found := next(_plugins_in(folder), None):
            raise AgentFailed(
                f"OpenCode would run the checkout's plugins ({found.relative_to(folder)}), whatever the "
                "profile allows. Use another agent, or move them to your own OpenCode settings."
            )
        yield


def _plugins_in(folder: Path) -> Iterator[Path]:
    for name in ("plugin", "plugins"):
        yield from (folder / ".opencode" / name).glob("*.[jtJT][sS]")
    for file in filter(os.path.lexists, (folder / name for name in _SETTINGS_FILES)):
        # One that cannot be read here, such as a link out of the folder, could name anything.
        content = read_inside(folder, file, _LONGEST_SETTINGS + 1)
        if content is None or len(content) > _LONGEST_SETTINGS or _NAMES_PLUGINS.search(content):
            yield file
