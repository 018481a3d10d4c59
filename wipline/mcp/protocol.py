"""Serves the tools with the official SDK. That is slow to import, so import this only when it is needed."""

import asyncio
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import Message, Scope, Send

from wipline.domain.operations.prompts import TOOL_SERVER
from wipline.http import limits
from wipline.mcp.calls import TOOLS, result_of
from wipline.mcp.tools import Caller
from wipline.runtime.loops import stop

INSTRUCTIONS = (
    "Wipline is a work board for coding agents. A workflow is a board, and its steps are the columns. "
    "A step can limit how many tasks it admits. Tasks over the limit wait in a queue and are admitted by "
    "themselves, so a queued task is not an error."
)

_CALLER = "wipline.caller"
_DEFINITIONS = {name: types.Tool.model_validate(tool.definition()) for name, tool in TOOLS.items()}
# Host and Origin are checked before this, against the server's own settings.
_ALREADY_CHECKED = TransportSecuritySettings(enable_dns_rebinding_protection=False)


class Transport:
    """Runs the SDK's stateless HTTP transport for a whole server, since it is costly to set up."""

    def __init__(self) -> None:
        self._sdk = StreamableHTTPSessionManager(
            _SERVER,
            json_response=True,
            stateless=True,
            security_settings=_ALREADY_CHECKED,
            max_request_body_size=limits.REQUEST_BYTES,
        )
        self._is_ready = asyncio.Event()
        # The SDK's task group has to be entered and left by one task, and no request's lasts long enough.
        self._running = asyncio.create_task(self._run())

    async def serve(self, caller: Caller, scope: Scope, body: bytes, send: Send) -> None:
        unread = [body]

        async def receive() -> Message:
            if unread:
                return {"type": "http.request", "body": unread.pop()}
            await caller.wait_until_gone()
            return {"type": "http.disconnect"}

        await self._is_ready.wait()
        await self._sdk.handle_request({**scope, _CALLER: caller}, receive, send)

    async def aclose(self) -> None:
        await stop(self._running)

    async def _run(self) -> None:
        async with self._sdk.run():
            self._is_ready.set()
            await asyncio.Future()


def _caller_of(context: ServerRequestContext[Any]) -> Caller:
    assert context.request is not None
    caller: Caller = context.request.scope[_CALLER]
    return caller


async def _list_tools(context: ServerRequestContext[Any], _page: object) -> types.ListToolsResult:
    actor = _caller_of(context).context.actor
    return types.ListToolsResult(
        tools=[_DEFINITIONS[name] for name, tool in TOOLS.items() if tool.is_offered_to(actor)]
    )


async def _call_tool(
    context: ServerRequestContext[Any], call: types.CallToolRequestParams
) -> types.CallToolResult:
    result = await result_of(call.name, call.arguments or {}, _caller_of(context))
    return types.CallToolResult.model_validate(result)


_SERVER: Server[Any] = Server(
    TOOL_SERVER,
    version=version("wipline"),
    instructions=INSTRUCTIONS,
    on_list_tools=_list_tools,
    on_call_tool=_call_tool,
    # No argument travels in a header. Without this, the SDK lists the tools for each call to find that out.
    get_tool_input_schema=lambda _name: None,
)
# Its only middleware traces, and nothing here collects traces.
_SERVER.middleware.clear()
