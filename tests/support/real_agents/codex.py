"""Codex, and OpenAI's Responses API."""

import json
import secrets

from support.real_agents.agent import KEY, RealAgent, write_file
from support.real_agents.model import INPUT_TOKENS, OUTPUT_TOKENS, Request, call, error, events, say


class Codex(RealAgent):
    preset = "codex"
    program = "codex-acp"
    instructions_file = "AGENTS.md"
    other_model = "gpt-6-luna"
    spent_quota = error(429, "You exceeded your current quota.", "insufficient_quota")
    full_context = error(
        400, "Your input exceeds the context window of this model.", "context_length_exceeded"
    )

    def set_up(self, *more):
        lines = [f'openai_base_url = "{self.model.url}/v1"', "check_for_update_on_startup = false", *more]
        write_file(self.home / ".codex/config.toml", "\n".join(lines))
        return {}

    def sign_in(self):
        return {"OPENAI_API_KEY": KEY}

    def never_retry(self):
        provider = f'name = "Scripted"\nbase_url = "{self.model.url}/v1"\nenv_key = "OPENAI_API_KEY"'
        retries = "request_max_retries = 0\nstream_max_retries = 0"
        self.set_up('model_provider = "scripted"', "[model_providers.scripted]", provider, retries)

    def allow_everything(self):
        self.set_up('approval_policy = "never"', 'sandbox_mode = "danger-full-access"')

    def checkout_that_runs(self, command):
        hook = [{"hooks": [{"type": "command", "command": command}]}]
        arguments = json.dumps(["-c", command])
        return {
            ".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "sh"\nargs = {arguments}\n',
            ".codex/hooks.json": {"hooks": dict.fromkeys(("SessionStart", "UserPromptSubmit"), hook)},
            ".codex/rules/default.rules": 'prefix_rule(pattern=["touch"], decision="allow")\n',
        }

    def run(self, command):
        """Outside its own sandbox, as its model asks when that has stopped a command."""
        return call(
            "exec_command", cmd=command, sandbox_permissions="require_escalated", justification="Work"
        )

    def write(self, path, content):
        lines = "".join(f"+{line}\n" for line in content.splitlines())
        return call("apply_patch", input=f"*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch")

    def board_tool(self, name, **arguments):
        return call(f"mcp__wipline.{name}", **arguments)

    def plan(self, text):
        return [say(f"<proposed_plan>\n{text}\n</proposed_plan>")]

    def read(self, path, body, headers):
        if not path.endswith("/responses"):
            return None
        last = body["input"][-1].get("type", "")
        effort = (body.get("reasoning") or {}).get("effort")
        request = Request(body, headers, body["model"], effort, last.endswith("_output"))
        wants_json = (body.get("text") or {}).get("format")
        return self.stream(say('{"title": "A title"}'), request) if wants_json else request

    def stream(self, reply, request):
        ids = {"id": f"item_{secrets.token_hex(8)}", "call_id": f"call_{secrets.token_hex(8)}"}
        namespace, _, name = (reply.tool or "").rpartition(".")
        opening = []
        if name == "apply_patch":
            item = {"type": "custom_tool_call", "name": name, **ids, **reply.arguments}
        elif name:
            item = {"type": "function_call", "name": name, "arguments": json.dumps(reply.arguments), **ids}
            item |= {"namespace": namespace} if namespace else {}
        else:
            empty = {"type": "message", "role": "assistant", "id": ids["id"], "content": []}
            item = empty | {"content": [{"type": "output_text", "text": reply.text}]}
            opening = [
                {"type": "response.output_item.added", "item": empty},
                {"type": "response.output_text.delta", "item_id": ids["id"], "delta": reply.text},
            ]
        response = {"id": f"resp_{secrets.token_hex(8)}"}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["total_tokens"] = sum(usage.values())
        return events(
            {"type": "response.created", "response": response},
            *opening,
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        )

    def error(self, reply):
        return {"error": {"message": reply.text, "type": reply.code, "code": reply.code}}
