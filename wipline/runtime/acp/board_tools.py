"""Gives an agent the board's MCP server, and recognises its calls of that server's tools."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from wipline.domain.operations.prompts import QUESTION_TOOL, SIGNAL_TOOL, TOOL_SERVER
from wipline.runtime.acp.turns import Tool

ALWAYS_ALLOWED = {
    SIGNAL_TOOL: "task_id",
    QUESTION_TOOL: "question choices",
    "list_workflows": "",
    "get_board": "workflow_id step_id first after",
    "get_task": "task_id",
    "get_changes": "task_id path offset after since_last_review",
    "get_flow": "workflow_id since until",
}
"""The tools that signal, ask or read, each with the names of its arguments."""
CHANGING = {
    "create_task": "title workflow_id description step_id priority parent_id external_id blocked_by url "
    "launch",
    "move_task": "step_id task_id before_task_id expected_step_id",
    "update_task": "task_id title description priority held repository_id",
    "set_dependency": "depends_on_id task_id depends",
    "archive_task": "task_id cascade",
    "message_session": "text session_id idempotency_key",
    "set_auto_run": "enabled session_id",
}
"""The same for the tools with which an agent can change the board."""
# The protocol has no field for a tool's name, and each agent words the title in its own way.
_TITLES = ("mcp__{server}__{tool}", "{server}_{tool}", "{server}: {tool}", "{tool} ({server} MCP Server)")
_TOOLS_BY_TITLE = {
    title.format(server=TOOL_SERVER, tool=tool): (tool, set(arguments.split()))
    for title in _TITLES
    for tool, arguments in (ALWAYS_ALLOWED | CHANGING).items()
}

# Behind a wrapper this installation may be out of reach, and then the one on that side's PATH serves.
# -P keeps a folder named wipline in the agent's checkout from being run in its place.
_BRIDGE = 'if [ -x "$0" ] && [ -e "$1" ]; then exec "$0" -P -m wipline mcp; else exec wipline mcp; fi'


@dataclass(frozen=True)
class BoardTools:
    """How one task's agent reaches the board's MCP tools: the server's URL and the agent's token."""

    url: str
    token: str = field(repr=False)
    task_id: str
    proxy_variables: Mapping[str, str] | None = None
    """In a sandbox, the variables that name its proxy."""

    def variables(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """Returns the variables that lead an agent to the board, with the board's host added to NO_PROXY.

        An inherited proxy should not see the token, and could not reach a loopback address.
        """
        ours = {"WIPLINE_URL": self.url, "WIPLINE_AGENT_TOKEN": self.token, "WIPLINE_TASK_ID": self.task_id}
        if self.proxy_variables:
            return ours | dict(self.proxy_variables)
        for name, twin in (("NO_PROXY", "no_proxy"), ("no_proxy", "NO_PROXY")):
            direct = inherited.get(name) or inherited.get(twin)
            # A star means every host only when it stands alone.
            hosts = [direct] if direct == "*" else [direct, urlsplit(self.url).hostname]
            ours[name] = ",".join(filter(None, hosts))
        return ours

    def server(self, *, over_http: bool) -> dict[str, Any]:
        """Returns the protocol's description of the board's MCP server, over HTTP or as a command.

        The token goes in the protocol's own message, since a wrapper may pass no variable on.
        """
        if over_http:
            headers = _pairs({"Authorization": f"Bearer {self.token}"})
            return {"type": "http", "name": TOOL_SERVER, "url": f"{self.url}/mcp", "headers": headers}
        arguments = ["-c", _BRIDGE, sys.executable, __file__]
        return {
            "name": TOOL_SERVER,
            "command": "/bin/sh",
            "args": arguments,
            "env": _pairs(self.variables({})),
        }


def board_tool_of(tool: Tool) -> str | None:
    """Returns the name of the board's tool that a call is to, or None if it is to something else.

    The title is not enough: a model can choose a shell command's title, but not its kind or the names of its
    arguments.
    """
    if tool.title not in _TOOLS_BY_TITLE or tool.paths or not tool.stated_kinds <= {"other"}:
        return None
    name, arguments = _TOOLS_BY_TITLE[tool.title]
    fits = bool(tool.stated_kinds) if tool.argument_names is None else tool.argument_names <= arguments
    return name if fits else None


def _pairs(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]
