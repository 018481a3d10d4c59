"""Every way of making a task leads to the same limit."""

import asyncio
import sys

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import expect

from support.board import step
from support.client import mutation_document
from support.programs import run
from support.watches import Plugin, Source, item, polled_watch, titles


@pytest.fixture(params=["sqlite", "postgres"])
def cluster(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else None


@pytest.fixture
async def client(servers):
    return await servers.start(Plugin(Source(item("Watcher 1"), item("Watcher 2"))))


async def through_the_browser(screen, board):
    await screen.press(screen.button("New task"))
    await screen.page.get_by_label("Title").fill("Browser")
    await screen.press(screen.button("Create"))
    await expect(screen.page.get_by_role("link", name="Browser")).to_be_visible()


async def through_a_socket(board):
    document = mutation_document("taskCreate", "created", ("input",))
    async with board.client.subscribe(document, input=board.task_input(title="WebSocket")) as answers:
        assert (await answers.next())["created"]


async def through_mcp(board):
    headers = {"Authorization": f"Bearer {board.client.token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(f"{board.client.url}/mcp", http_client=http)) as tools,
    ):
        result = await tools.call_tool("create_task", {"workflow_id": board.workflow_id, "title": "MCP"})
    assert not result.is_error, result.content


async def through_the_command_line(board):
    server = {"WIPLINE_URL": board.client.url, "WIPLINE_TOKEN": board.client.token}
    ended = await run(sys.executable, "-m", "wipline", "task", "create", "Command line", **server)
    assert ended.status == 0, ended.errors


@pytest.mark.parametrize("device", ["desk"], indirect=True)
async def test_seven_creates_through_six_interfaces_leave_two_admitted_and_five_queued(screen, board, agents):
    (review,) = await board.steps(step("Review", limit=2, auto_start=True))
    await screen.open(f"/workflows/{board.workflow_id}")

    await asyncio.gather(
        through_the_browser(screen, board),
        through_the_command_line(board),
        through_mcp(board),
        through_a_socket(board),
        polled_watch(board),
        board.create(title="HTTP"),
    )

    admitted, queued = await board.admitted(review), await board.queued_for(review)
    assert (len(admitted), len(queued)) == (2, 5)
    everything = ["Browser", "Command line", "HTTP", "MCP", "Watcher 1", "Watcher 2", "WebSocket"]
    assert sorted(titles(admitted + queued)) == everything
    assert {turn.prompt for turn in await agents.next_turns(2)} == set(titles(admitted))
    assert [task.sessions for task in queued] == [[]] * 5
    await expect(screen.column(review).locator(".load")).to_have_text("2/2")
    await expect(screen.titles(review, "queued")).to_have_text(titles(queued))
