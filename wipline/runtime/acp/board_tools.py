"""Gives an agent the board's MCP server, and recognises its calls of the tools that need no permission."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from wipline.domain.operations.prompts import QUESTION_TOOL, SIGNAL_TOOL, TOOL_SERVER
from wipline.runtime.acp.turns import Tool

_ARGUMENTS = {SIGNAL_TOOL: {"task_id"}, QUESTION_TOOL: {"question", "choices"}}
# The protocol has no field for a tool's name, and each agent words the title in its own way.
_TITLES = ("mcp__{server}__{tool}", "{server}_{tool}", "{server}: {tool}", "{tool} ({server} MCP Server)")
_ARGUMENTS_BY_TITLE = {
    title.format(server=TOOL_SERVER, tool=tool): arguments
    for title in _TITLES
    for tool, arguments in _ARGUMENTS.items()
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


def needs_no_permission(tool: Tool) -> bool:
    """Tells whether a call is to the board's own tool to signal or to ask.

    The title is not enough: a model can choose a shell command's title, but not its kind or the names of its
    arguments.
    """
    arguments = _ARGUMENTS_BY_TITLE.get(tool.title)
    if arguments is None or tool.paths or not tool.stated_kinds <= {"other"}:
        return False
    return bool(tool.stated_kinds) if tool.argument_names is None else tool.argument_names <= arguments


def _pairs(values: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in values.items()]
