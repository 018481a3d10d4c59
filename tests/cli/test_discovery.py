"""How a command finds its server and its token, and where it will not send one."""

import json
import signal
import socket

import pytest
from httpx2 import Response

from support.board import Board
from support.programs import client_of, complaint_of
from wipline.plugins.testing import local_service

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]


@pytest.fixture
def stranger():
    """Listens, so that a test can see whether anything connected."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(BlockingIOError):
            listener.accept()


async def output_of(starting):
    async with starting as program:
        ended = await program.end()
    assert (ended.status, ended.errors) == (0, "")
    return ended.output


async def test_the_local_server_and_its_token_are_found_with_no_option_or_proxy(
    cluster, wipline, home, stranger
):
    async with wipline("serve") as server, client_of(server) as client:
        proxied = {"http_proxy": stranger, "no_proxy": "", "NO_PROXY": ""}
        assert await output_of(wipline("task", "list", "--json", **proxied)) == "[]\n"
        by_name = client.url.replace("127.0.0.1", "localhost") + "/graphql"
        assert await output_of(wipline("task", "list", "--json", "--url", by_name, **proxied)) == "[]\n"
        assert "set WIPLINE_TOKEN" in await complaint_of(wipline("board", "--url", stranger))
        assert "set WIPLINE_TOKEN" in await complaint_of(wipline("mcp", WIPLINE_URL=stranger))
        await server.end(signal.SIGTERM)

    assert list(home.rglob("address*")) == []
    assert "No server is running" in await complaint_of(wipline("board"))


async def test_the_address_that_a_killed_server_left_is_not_used(cluster, wipline, home, stranger):
    async with wipline("serve") as server:
        await server.line()
        await server.end(signal.SIGKILL)
    (address,) = home.rglob("address")
    address.write_text(stranger)

    assert "No server is running" in await complaint_of(wipline("board"))
    assert "set WIPLINE_TOKEN" in await complaint_of(wipline("board", "--url", stranger))


async def test_a_token_for_loopback_goes_through_no_proxy_and_follows_no_redirect(user, stranger):
    assert await user.reads("task list", http_proxy=stranger, no_proxy="", NO_PROXY="") == []
    with local_service(lambda request: Response(302, headers={"Location": stranger})) as url:
        assert "302" in await user.is_refused("board", WIPLINE_URL=url)


async def test_an_agents_token_comes_before_the_owners(user, board):
    viewer = await board.as_a("VIEWER")
    await board.steps("Todo")

    await user.is_refused("task create One", WIPLINE_AGENT_TOKEN=viewer.client.token)

    assert await board.tasks() == []


async def test_an_agent_creates_a_subtask_with_what_its_environment_gives(user, board, working):
    turn = await working.begin()
    own = {name: value for name, value in turn.environment.items() if name.startswith("WIPLINE_")}

    made = await user.reads("task create Part --parent $WIPLINE_TASK_ID", **own)

    assert (await board.task(made["id"])).parentId == turn.task


async def test_a_wrong_token_or_address_is_one_line(user, client):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        closed = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert "does not answer" in await user.is_refused(f"board --url {closed}")
    assert "WIPLINE_TOKEN is not a valid token" in await user.is_refused("board", WIPLINE_TOKEN="wrong")
    assert "hunter2" not in await user.is_refused("board", WIPLINE_TOKEN="hunter2\nmore")
    assert "Check --url" in await user.is_refused(f"board --url {client.url}/elsewhere")
    for url in ("127.0.0.1:1", "http://127.0.0.1:port", "http://[", "file:///"):
        assert "is not like" in await user.is_refused("board", WIPLINE_URL=url)


async def test_mcp_is_given_the_server_and_the_token(user, client):
    await Board.new(client)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    (user.folder / "requests").write_text(json.dumps(request) + "\n")

    assert "serverInfo" in json.loads(await user.runs("mcp < requests"))["result"]


async def test_a_client_command_imports_nothing_of_the_server(user, board):
    await board.steps("Todo")

    ended = await user.tries("board", PYTHONPROFILEIMPORTTIME=1)

    imported = {line.rpartition("|")[2].strip() for line in ended.errors.splitlines()}
    assert (ended.status, "wipline.cli.commands.board" in imported) == (0, True)
    assert {name.split(".")[1] for name in imported if name.startswith("wipline.")} == {"cli"}
    assert not imported & {"sqlalchemy", "strawberry", "graphql", "uvicorn"}


async def test_the_shell_completes_commands_and_options(user):
    for typed, offered in (("task unar", "unarchive"), ("board --js", "--json")):
        words = {"COMP_WORDS": f"wipline {typed}", "COMP_CWORD": 2, "_WIPLINE_COMPLETE": "complete_bash"}
        assert await user.runs("", **words) == f"{offered}\n"
