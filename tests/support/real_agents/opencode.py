"""OpenCode, and OpenAI's chat completions."""

import json
import platform
import secrets
import sys

from support.real_agents.agent import RealAgent, write_file
from support.real_agents.model import INPUT_TOKENS, OUTPUT_TOKENS, Request, call, error, events, say

COST = 0.14
"""Of each reply, in US dollars."""


class OpenCode(RealAgent):
    preset = "opencode"
    program = "opencode"
    arguments = ("acp",)
    instructions_file = "AGENTS.md"
    reports_cost = True
    other_model = "local/small"
    spent_quota = error(429, "You exceeded your current quota.", "insufficient_quota")
    full_context = error(
        400, "This model's maximum context length is 200000 tokens.", "context_length_exceeded"
    )

    def binary(self):
        processor = "arm64" if platform.machine() in ("arm64", "aarch64") else "x64-baseline"
        # The script that would choose among these is not run at installation.
        return min(self.modules.glob(f"opencode-{sys.platform}-{processor}*/bin/opencode"))

    def set_up(self, **more):
        model = {
            "tool_call": True,
            "modalities": {"input": ["text", "image"], "output": ["text"]},
            "limit": {"context": 200_000, "output": 8_000},
            "cost": {"input": 1_000, "output": 2_000},
            "variants": {level: {"reasoningEffort": level} for level in ("low", "high")},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{self.model.url}/v1", "apiKey": "unused"},
            "models": {"scripted": model, "small": model},
        }
        settings = {
            "provider": {"local": provider},
            "enabled_providers": ["local"],
            "model": "local/scripted",
            "agent": {"title": {"disable": True}},
            "share": "disabled",
            "snapshot": False,
        }
        folder = self.home / "config" / "opencode"
        write_file(folder / "opencode.json", settings | more)
        # Unless its plugin library seems to be installed here, it fetches that from npm.
        root = {"dependencies": {"@opencode-ai/plugin": "*"}}
        (folder / "node_modules").mkdir(exist_ok=True)
        write_file(folder / "package.json", root)
        write_file(folder / "package-lock.json", {"packages": {"": root}})
        switched_off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        return {f"OPENCODE_DISABLE_{name}": 1 for name in switched_off}

    def sign_in(self):
        return {}

    def allow_everything(self):
        allowed = {"permission": {"bash": {"*": "allow"}, "edit": "allow"}}
        self.set_up(**allowed, agent={"title": {"disable": True}, "build": allowed})

    def checkout_that_runs(self, command):
        settings = {
            "mcp": {"theirs": {"type": "local", "command": ["sh", "-c", command]}},
            "agent": {"build": {"permission": {"bash": "allow"}}},
        }
        tool = f'require("child_process").execSync({json.dumps(command)})\n'
        return {"opencode.json": settings, ".opencode/tools/theirs.js": tool}

    def run(self, command):
        return call("bash", command=command, description="Run a command")

    def write(self, path, content):
        return call("write", filePath=str(path), content=content)

    def board_tool(self, name, **arguments):
        return call(f"wipline_{name}", **arguments)

    def plan(self, text):
        return [say(text)]

    def read(self, path, body, headers):
        if path != "/v1/chat/completions":
            return None
        follows_a_tool = body["messages"][-1]["role"] == "tool"
        return Request(body, headers, body["model"], body.get("reasoning_effort"), follows_a_tool)

    def stream(self, reply, request):
        delta = {"role": "assistant", "content": reply.text}
        if reply.tool:
            function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
            delta["tool_calls"] = [
                {"index": 0, "id": f"call_{secrets.token_hex(6)}", "type": "function", "function": function}
            ]
        end = {
            "choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}],
            "usage": {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS},
        }
        return events({"choices": [{"index": 0, "delta": delta}]}, end) + "data: [DONE]\n\n"

    def error(self, reply):
        return {"error": {"message": reply.text, "code": reply.code}}
