"""What is checked before a tool runs, and the bridge from the standard streams."""

import asyncio
import json
import os
import re
import sys
from pathlib import Path
from subprocess import PIPE

import pytest

from support.board import step
from support.programs import run
from support.watches import recording_service
from wipline.http import limits

pytestmark = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)

GUIDE = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text()
PING = b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
PONG = {"jsonrpc": "2.0", "id": 1, "result": {}}


async def post(client, body=PING, method="POST", **headers):
    usual = {
        "authorization": f"Bearer {client.token}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }
    return await client.http.request(method, f"{client.url}/mcp", content=body, headers=usual | headers)


async def piped(command, text):
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    output, errors = await asyncio.wait_for(process.communicate(text), 60)
    assert (process.returncode, errors) == (0, b"")
    return [json.loads(line) for line in output.splitlines()]


async def test_a_request_needs_no_session_and_is_answered_in_json(client):
    answer = await post(client)

    assert (answer.json(), answer.headers["content-type"]) == (PONG, "application/json")
    assert "mcp-session-id" not in answer.headers
    assert [(await post(client, b"", method)).status_code for method in ("GET", "DELETE")] == [405, 405]


async def test_a_missing_wrong_or_revoked_token_is_401(board):
    member = await board.as_a("MEMBER")
    assert (await post(member.client)).json() == PONG
    await board.client.mutate("tokenRevoke", id=member.token_id)

    for authorization in ("", "Bearer wrong", f"Basic {board.client.token}", f"Bearer {member.client.token}"):
        answer = await post(board.client, authorization=authorization)
        assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")


async def test_only_our_own_and_allowed_origins_are_served(servers):
    client = await servers.start(allowed_origins=["https://tools.example"])
    origins = (client.url, "https://tools.example", "https://other.example", "null")

    assert [(await post(client, origin=each)).status_code for each in origins] == [200, 200, 403, 403]


async def test_a_body_is_limited_as_graphqls_is(client):
    assert (await post(client, PING.ljust(limits.REQUEST_BYTES))).json() == PONG
    assert (await post(client, PING.ljust(limits.REQUEST_BYTES + 1))).status_code == 413


async def test_a_body_that_is_not_a_message_is_400(client):
    for version in ("2025-11-25", "2026-07-28"):
        for body in (b"", b"null", b"{", b"[]", b"\xff\xfe", b"[" * 100_000):
            assert (await post(client, body, **{"mcp-protocol-version": version})).status_code == 400, body[
                :9
            ]
    assert (await post(client, b"\xef\xbb\xbf" + PING)).json() == PONG


async def test_a_call_is_answered_alike_with_and_without_a_charset(board):
    await board.steps("Work")
    for arguments in ({"task_id": await board.create()}, {"task_id": "nothing"}, {"unknown": None}):
        params = {"name": "get_task", "arguments": arguments, "_meta": {"progressToken": 1}}
        body = json.dumps({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params}).encode()
        headers = {"mcp-protocol-version": "2025-11-25"}

        plain = await post(board.client, body, **headers)
        with_charset = await post(
            board.client, body, **headers, **{"content-type": "application/json; charset=utf-8"}
        )

        assert plain.json() == with_charset.json()


async def test_neither_the_server_nor_the_bridge_starts_with_the_sdk(cluster):
    script = "import sys, wipline.server.serving, wipline.cli.mcp; print('mcp' in sys.modules)"

    assert (await run(sys.executable, "-c", script)).output == "False\n"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_official_client_works_over_stdio_beside_a_proxy(
    board, bridge_command, tools_over_stdio, mode
):
    (work,) = await board.steps(step("Work", limit=1))
    await board.create()
    with recording_service() as proxy:
        command = (*bridge_command, f"{board.client.url}/", board.client.token)
        async with tools_over_stdio(*command, mode=mode, env={"http_proxy": proxy.url}) as tools:
            assert "create_task" in await tools.names()
            task = await tools.call("create_task", workflow_id=board.workflow_id, title="Größe\u2028🙂")
            assert "no tool" in await tools.refusal("größe")

    assert (task["title"], task["queued_for_step_id"]) == ("Größe\u2028🙂", work)


async def test_the_bridge_survives_bad_lines_and_answers_all_that_it_was_sent(client, bridge_command):
    text = b"nonsense\n\xff\n\n[]\n\xef\xbb\xbf" + PING + b"\r\n"

    answers = await piped([*bridge_command, client.url, client.token], text)

    assert PONG in answers
    assert [each["id"] for each in answers if "error" in each] == [None] * 3


async def test_the_bridge_says_why_it_was_not_served(client, bridge_command):
    (refused,) = await piped([*bridge_command, client.url, "wrong"], PING)
    await client.stop()
    (unanswered,) = await piped([*bridge_command, client.url, client.token], PING)

    assert (refused["id"], unanswered["id"]) == (1, 1)
    assert "valid token" in refused["error"]["message"]
    assert f"did not answer at {client.url}/mcp" in unanswered["error"]["message"]


async def test_the_guides_configuration_connects(client, tools_over_stdio):
    (document,) = re.findall(r"```json\n(.*?)```", GUIDE, re.DOTALL)
    server = json.loads(document)["mcpServers"]["wipline"]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = {"PATH": path, "WIPLINE_URL": client.url, "WIPLINE_TOKEN": client.token}

    async with tools_over_stdio(server["command"], *server["args"], env=variables) as tools:
        assert await tools.call("list_workflows") == {"workspaces": []}
