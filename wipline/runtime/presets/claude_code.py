"""The preset for Claude Code, through its Agent Client Protocol adapter."""

import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import MappingProxyType

from wipline.runtime.presets.base import (
    LONGEST_INSTRUCTIONS,
    Json,
    Preset,
    SettingsFolder,
    base_urls_in,
    text_inside,
)
from wipline.runtime.sandbox.agent_files import AgentFile

_AWS = ("AWS_*",)
_GOOGLE_CLOUD = (
    *("CLOUD_ML_REGION", "CLOUDSDK_CONFIG", "GCLOUD_PROJECT", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("GOOGLE_CLOUD_PROJECT", "VERTEX_REGION_*"),
)
_IMPORT = re.compile(r"(?<!\S)@([^\s\0]{0,500}\w)")
MOST_IMPORTS = 1000


class ClaudeCode(Preset):
    name = "claude-code"
    title = "Claude Code"
    command = ("claude-agent-acp",)
    other_names = ("claude-code-acp",)
    package = "@agentclientprotocol/claude-agent-acp"
    oldest = "0.117"
    environment = (
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CLAUDE_CONFIG_DIR"),
        *("ANTHROPIC_*BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_BETAS", "ANTHROPIC_*MODEL*"),
        *("ANTHROPIC_AWS_*", "ANTHROPIC_BEDROCK_*", "ANTHROPIC_FOUNDRY_*", "ANTHROPIC_VERTEX_*"),
        *("CLAUDE_CODE_USE_*", "CLAUDE_CODE_SKIP_*_AUTH", "CLAUDE_CODE_CLIENT_*", "CLAUDE_CODE_EXECUTABLE"),
        *("CLAUDE_CODE_DISABLE_*", "CLAUDE_CODE_MAX_*", "CLAUDE_CODE_SUBAGENT_MODEL", "API_TIMEOUT_MS"),
        *("DISABLE_ERROR_REPORTING", "DISABLE_PROMPT_CACHING*", "DISABLE_TELEMETRY", "MAX_THINKING_TOKENS"),
    )
    environment_with = MappingProxyType(
        {
            "CLAUDE_CODE_USE_BEDROCK": _AWS,
            "CLAUDE_CODE_USE_MANTLE": _AWS,
            "CLAUDE_CODE_USE_ANTHROPIC_AWS": _AWS,
            "CLAUDE_CODE_USE_VERTEX": _GOOGLE_CLOUD,
            "CLAUDE_CODE_USE_FOUNDRY": ("AZURE_CLIENT_*", "AZURE_TENANT_ID", "AZURE_FEDERATED_TOKEN_FILE"),
        }
    )
    how_to_sign_in = "Run `claude-agent-acp --cli auth login`, or give the server ANTHROPIC_API_KEY."
    instruction_files = ("CLAUDE.md", ".claude/CLAUDE.md")
    checks_model_names = True
    settings_folders = (
        SettingsFolder(
            ".claude",
            "CLAUDE_CONFIG_DIR",
            (
                "settings.json",
                "CLAUDE.md",
                "agents",
                "commands",
                "hooks",
                "output-styles",
                "plugins",
                "rules",
                "skills",
            ),
            sign_in=".credentials.json",
        ),
        SettingsFolder("", "CLAUDE_CONFIG_DIR", (".claude.json",)),
    )
    model_hosts = ("api.anthropic.com", "platform.claude.com")

    def files(self) -> list[AgentFile]:
        return [
            replace(file, trim=_without_projects) if file.name.name == ".claude.json" else file
            for file in super().files()
        ]

    def model_urls(self) -> list[str]:
        with suppress(ValueError):
            match json.loads(self.users_file(".claude/settings.json")):
                case {"env": dict(variables)} if base_urls_in(variables):
                    return base_urls_in(self.given | variables)
        return super().model_urls()

    def plan_files(self) -> str:
        # Behind a wrapper or in a sandbox, its home is not known here.
        own = self.given.get("CLAUDE_CONFIG_DIR")
        folders = [r"/.*/\.claude", *([re.escape(str(Path(own)))] if own else [])]
        return rf"({'|'.join(folders)})/plans/[\w-]+\.md"

    def session_options(self) -> Json:
        # A rule to ask comes before the user's rules to allow, and after their rules to deny.
        asked_about = ["Bash", "Monitor", "Edit", "Write", "NotebookEdit", "WebFetch", "WebSearch", "mcp__*"]
        options = {
            "settingSources": ["user"],
            "allowDangerouslySkipPermissions": False,
            "settings": {"permissions": {"ask": asked_about}, "sandbox": {"autoAllowBashIfSandboxed": False}},
            # Without these it can search the folder only with commands, which a profile may not allow.
            "allowedTools": ["Glob(./**)", "Grep(./**)"],
            # The workflow decides when it plans, where it works and when its turns begin.
            "disallowedTools": [
                *("EnterPlanMode", "CronCreate", "ScheduleWakeup"),
                # Each of these can make a worktree inside the user's own checkout, and work there.
                *("EnterWorktree", "Workflow", "Agent(isolation:*)"),
            ],
        }
        return {"_meta": {"claudeCode": {"options": options}}}

    def mode(self, is_planning: bool) -> str:
        return "default"

    def instructions(self, folder: Path, *subfolders: Path) -> str:
        """Returns the checkout's CLAUDE.md with its rules, and the files that they import by `@path`."""
        paths: list[Path] = []
        for each in (folder, *subfolders):
            paths += [
                *(each / name for name in self.instruction_files),
                *sorted(each.glob(".claude/rules/*.md")),
            ]
        texts: dict[str, str] = {}
        # The list grows while it is read.
        for path in islice(paths, MOST_IMPORTS):
            real = os.path.realpath(path)
            if real not in texts and sum(map(len, texts.values())) < LONGEST_INSTRUCTIONS:
                texts[real] = text_inside(folder, path)
                paths += [path.parent / name for name in dict.fromkeys(_IMPORT.findall(texts[real]))]
        return "\n\n".join(filter(None, texts.values()))


def _without_projects(state: bytes) -> bytes:
    """Returns Claude Code's own state without what it keeps of the user's other projects."""
    with suppress(ValueError):
        if isinstance(found := json.loads(state), dict):
            return json.dumps(
                {key: found[key] for key in found.keys() - {"projects", "githubRepoPaths"}}
            ).encode()
    return b"{}"
