"""The configuration in docs/deploying.md, in a real nginx."""

import asyncio
import json
import os
import re
import shutil
import signal
import ssl
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
from mcp import Client as McpClient
from mcp.client.streamable_http import streamable_http_client
from websockets.exceptions import InvalidStatus

from support.board import Board
from support.client import OWNER_TOKEN, Client
from support.postgres import free_port
from support.programs import PATIENCE_SECONDS, complaint_of, run, started
from support.streams import events_document, over_sse, receive, send_subscribe
from support.turns import busy_session, picture, pictures_in
from wipline.domain.core.limits import ATTACHMENT_BYTES
from wipline.http import limits

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

GUIDE = (Path(__file__).parents[2] / "docs" / "deploying.md").read_text()
OTHER_ORIGIN = {"Origin": "https://other.example.com"}
AROUND = """daemon off; {user} pid nginx.pid; events {{}}
http {{ access_log off; {temporary} {guides} }}"""


def configuration(folder, port, server_url):
    (guides,) = re.findall(r"```nginx\n(.*?)```", GUIDE, re.DOTALL)
    for theirs, ours in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8420": server_url.removeprefix("http://"),
        "/etc/ssl/wipline": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert theirs in guides
        guides = guides.replace(theirs, ours)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    return AROUND.format(
        user="user root;" if os.geteuid() == 0 else "",
        temporary="".join(f"{kind}_temp_path {kind};" for kind in kinds),
        guides=guides,
    )


@pytest.fixture
async def proxy(servers, tmp_path):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("Install nginx to run this test.")
    (name,) = re.findall(r"serve --allow-host (\S+)", GUIDE)
    server, certificate = await servers.start(allowed_hosts=[name]), tmp_path / "certificate.pem"
    made = await run(
        *("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"),
        *("-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name},IP:127.0.0.1"),
        *("-keyout", tmp_path / "key.pem", "-out", certificate),
    )
    assert made.status == 0, made.errors
    trust = ssl.create_default_context(cafile=certificate)
    port = free_port()
    (tmp_path / "nginx.conf").write_text(configuration(tmp_path, port, server.url))
    process = await asyncio.create_subprocess_exec(nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr")
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            # It writes this once it listens.
            while not (tmp_path / "nginx.pid").exists():
                assert process.returncode is None
                await asyncio.sleep(0.02)
        async with httpx2.AsyncClient(verify=trust, trust_env=False, timeout=PATIENCE_SECONDS) as http:
            url = f"https://127.0.0.1:{port}"
            board = await Board.new(Client(url, http=http))
            yield SimpleNamespace(**locals())
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def test_queries_and_both_kinds_of_subscription_pass(proxy):
    board, document = proxy.board, events_document("... on TaskEvent { task { title } }")
    await board.steps("Work")
    start = {"id": board.id, "after": await board.cursor()}

    async with (
        board.client.socket(ssl=proxy.trust) as websocket,
        over_sse(board.client, document, **start) as sse,
    ):
        await send_subscribe(websocket, "1", document, **start)
        await board.create(title="Through the proxy")

        expected = {"task": {"title": "Through the proxy"}}
        assert (await receive(websocket))["payload"]["data"]["events"] == await sse.next() == expected


async def test_the_official_mcp_client_creates_a_task(proxy):
    await proxy.board.steps("Work")
    proxy.http.headers["Authorization"] = f"Bearer {OWNER_TOKEN}"

    async with McpClient(streamable_http_client(f"{proxy.url}/mcp", http_client=proxy.http)) as tools:
        await tools.call_tool("create_task", {"workflow_id": proxy.board.workflow_id, "title": "By MCP"})

    assert [task.title for task in await proxy.board.tasks()] == ["By MCP"]


async def test_signing_in_at_the_public_name_gives_a_secure_cookie_that_only_our_pages_can_use(proxy):
    await proxy.board.steps("Work")
    http, url, form = proxy.http, proxy.url, {"token": OWNER_TOKEN}
    ours = {"Host": f"{proxy.name}:{proxy.port}", "Origin": f"https://{proxy.name}:{proxy.port}"}

    assert (await http.post(f"{url}/sign-in", data=form, headers=ours | OTHER_ORIGIN)).status_code == 403
    signed_in = await http.post(f"{url}/sign-in", data=form, headers=ours)

    assert (signed_in.status_code, signed_in.headers["location"]) == (303, "/")
    assert {"Secure", "HttpOnly"} <= set(signed_in.headers["set-cookie"].split("; "))
    page = await http.get(f"{url}/workflows/{proxy.board.workflow_id}", headers=ours)
    key = json.loads(re.search(r'id="given">(.*?)</script>', page.text)[1])["key"]
    query, as_page = {"query": "{ workspaces { id } }"}, ours | {"Authorization": f"Page {key}"}
    assert (await http.post(f"{url}/graphql", json=query, headers=as_page)).status_code == 200
    assert (await http.post(f"{url}/graphql", json=query, headers=as_page | OTHER_ORIGIN)).status_code == 401
    assert (await http.get(url, headers={"Host": "other.example.com"})).status_code == 421


async def test_a_websocket_is_open_to_our_origin_and_not_to_another(proxy):
    async with proxy.board.client.socket(ssl=proxy.trust, origin=proxy.url):
        pass

    with pytest.raises(InvalidStatus, match="403"):
        async with proxy.board.client.socket(ssl=proxy.trust, origin=OTHER_ORIGIN["Origin"]):
            pass


async def test_the_sign_in_link_works_and_its_ticket_is_not_logged(proxy, tmp_path):
    link = proxy.server.sign_in_link.replace(proxy.server.url, proxy.url)

    assert (await proxy.http.get(link)).status_code == 303

    # nginx logs a request before it takes the next.
    assert (await proxy.http.get(f"{proxy.url}/ready")).status_code == 200
    log = (tmp_path / "wipline.log").read_text()
    assert "GET /sign-in 303" in log and "ticket" not in log


async def test_the_largest_attachment_reaches_an_agent(proxy, scripted):
    await proxy.board.profile(scripted.command)
    session, turn = await busy_session(scripted, proxy.board.through(proxy.server))
    data = os.urandom(ATTACHMENT_BYTES)

    await session.through(proxy.board).enqueue("Look.", attachments=[picture(data)])

    turn.finish()
    assert pictures_in(await scripted.next_turn()) == [data]
    assert f"client_max_body_size {limits.REQUEST_BYTES >> 20}m;" in GUIDE


async def test_the_command_line_follows_events_over_https_and_checks_the_certificate(proxy):
    await proxy.board.steps("Work")
    cursor, command = await proxy.board.cursor(), (sys.executable, "-m", "wipline")
    variables = {"WIPLINE_URL": proxy.url, "WIPLINE_TOKEN": OWNER_TOKEN}
    trusting = variables | {"SSL_CERT_FILE": proxy.certificate}

    async with started(*command, "events", "--follow", "--after", cursor, **trusting) as events:
        assert (await run(*command, "task", "create", "Over HTTPS", **trusting)).status == 0
        assert "Over HTTPS" in await events.line()
        await events.end(signal.SIGINT)

    assert "CERTIFICATE_VERIFY_FAILED" in await complaint_of(started(*command, "board", **variables))
