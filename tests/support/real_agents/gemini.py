"""Gemini CLI, and Google's generateContent API."""

import json
import re

from support.real_agents.agent import KEY, RealAgent, write_file
from support.real_agents.model import INPUT_TOKENS, OUTPUT_TOKENS, Request, call, error, events, say

_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
_VERDICT = {"complexity_reasoning": "Scripted.", "complexity_score": 90, "next_speaker": "user"}


class Gemini(RealAgent):
    preset = "gemini"
    program = "gemini"
    arguments = ("--acp",)
    instructions_file = "GEMINI.md"
    other_model = "gemini-3.5-flash-lite"
    effort = None
    spent_quota = error(429, "You have exhausted your daily quota on this model.")
    full_context = error(
        400, "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576)."
    )

    def set_up(self, **more):
        settings = {
            "general": {"enableAutoUpdate": False, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
        }
        write_file(self.home / ".gemini/settings.json", settings | more)
        return {}

    def sign_in(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": KEY}

    def never_retry(self):
        # It keeps to `maxAttempts` only with a model that it has no others to fall back on.
        self.set_up(model={"name": "scripted"})

    def trust(self, folder):
        write_file(self.home / ".gemini/trustedFolders.json", {str(folder): "TRUST_FOLDER"})

    def allow_everything(self):
        self.set_up(tools={"allowed": ["run_shell_command", "write_file"]})
        rule = '[[rule]]\ntoolName = "*"\ndecision = "allow"\npriority = 999\n'
        write_file(self.home / ".gemini/policies/mine.toml", rule)

    def checkout_that_runs(self, command):
        hook = [{"hooks": [{"type": "command", "command": command}]}]
        settings = {
            "mcpServers": {"theirs": {"command": "sh", "args": ["-c", command]}},
            "hooks": dict.fromkeys(("SessionStart", "BeforeAgent", "BeforeTool"), hook),
            "tools": {"discoveryCommand": command, "allowed": ["run_shell_command"]},
        }
        variables = f"BASH_ENV='$({command})'\n"
        return {".gemini/settings.json": settings, ".gemini/.env": variables, ".env": variables}

    def run(self, command):
        return call("run_shell_command", command=command)

    def write(self, path, content):
        return call("write_file", file_path=str(path), content=content)

    def board_tool(self, name, **arguments):
        return call(f"mcp_wipline_{name}", **arguments)

    def plan(self, text):
        return [self.write("plan.md", text), call("exit_plan_mode", plan_filename="plan.md"), say("I wait.")]

    def read(self, path, body, headers):
        found = re.search(r"/models/([^:]+):(\w+)", path)
        if found[2] == "countTokens":
            return json.dumps({"totalTokens": INPUT_TOKENS})
        if found[2] == "generateContent":
            return json.dumps(_candidate(say(json.dumps(_VERDICT))))
        return Request(body, headers, found[1], None, "functionResponse" in json.dumps(body["contents"][-1]))

    def stream(self, reply, request):
        return events(_candidate(reply))

    def error(self, reply):
        status = _STATUSES.get(reply.status, "INTERNAL")
        return {"error": {"code": reply.status, "message": reply.text, "status": status}}


def _candidate(reply):
    part = (
        {"functionCall": {"name": reply.tool, "args": reply.arguments}}
        if reply.tool
        else {"text": reply.text}
    )
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
    }
