"""The official MCP client. This folder has no __init__.py: as a package it would take the SDK's name."""

import json
import sys
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

BRIDGE = "import sys; from wipline.cli.mcp import bridge; bridge(*sys.argv[1:])"


class Tools:
    def __init__(self, client):
        self.client = client

    async def names(self):
        return [tool.name for tool in (await self.client.list_tools()).tools]

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        assert json.loads(result.content[0].text) == result.structured_content
        return result.structured_content

    async def refusal(self, tool, /, **arguments):
        """Calls a tool that must refuse, and returns the refusal's text, which begins with its code."""
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        assert result.content[0].text == "{code}: {message}".format(**result.structured_content)
        return result.content[0].text


@pytest.fixture
def bridge_command():
    return [sys.executable, "-c", BRIDGE]


@pytest.fixture
def tools_over_stdio():
    @asynccontextmanager
    async def tools_over_stdio(command, *arguments, mode="auto", **more):
        server = StdioServerParameters(command=command, args=list(arguments), **more)
        async with Client(server, mode=mode) as connected:
            yield Tools(connected)

    return tools_over_stdio


@pytest.fixture
def tools_of():
    """Connects with the address and token of a GraphQL client."""

    @asynccontextmanager
    async def tools_of(client, mode="auto"):
        headers = {"Authorization": f"Bearer {client.token}"}
        async with (
            httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
            Client(streamable_http_client(f"{client.url}/mcp", http_client=http), mode=mode) as connected,
        ):
            yield Tools(connected)

    return tools_of
