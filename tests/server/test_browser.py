"""A real page on another origin, in headless Chromium, that has got hold of a token."""

import asyncio
import json
import os
import shutil
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from subprocess import DEVNULL

import pytest

from support.board import Board

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)]

PAGE = b"""<!doctype html><script type="module">
const { url, token, workspace } = JSON.parse(decodeURIComponent(location.hash.slice(1)));
const authorization = `Bearer ${token}`;

const socket = await new Promise((resolve) => {
  const socket = new WebSocket(`${url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  const send = (message) => socket.send(JSON.stringify(message));
  const query = `subscription { events(workspaceId: "${workspace}", after: "${workspace}.0") { kind } }`;
  socket.onopen = () => send({ type: "connection_init", payload: { authorization } });
  socket.onclose = () => resolve("refused");
  socket.onmessage = ({ data }) => {
    const { type, payload } = JSON.parse(data);
    if (type === "connection_ack") send({ id: "1", type: "subscribe", payload: { query } });
    else resolve(payload.data.events.kind);
  };
});

const http = await fetch(`${url}/graphql`, {
  method: "POST",
  headers: { authorization, "content-type": "application/json" },
  body: JSON.stringify({ query: 'mutation { workspaceCreate(input: {name: "Page"}) { __typename } }' }),
}).then((response) => response.status, () => "refused");

await fetch("/report", { method: "POST", body: JSON.stringify({ socket, http }) });
</script>"""

OFFLINE = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


class _Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(PAGE)

    def do_POST(self):
        self.server.reports.put(json.loads(self.rfile.read(int(self.headers["content-length"]))))

    def log_message(self, *_):
        """Keep requests out of the test output."""


class Site(ThreadingHTTPServer):
    def __init__(self, chromium, profile):
        super().__init__(("127.0.0.1", 0), _Page)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.reports = Queue()
        # Chromium's sandbox does not start as root.
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        self._command = [chromium, *OFFLINE, *as_root, f"--user-data-dir={profile}"]

    async def report_on(self, board):
        facts = json.dumps({"url": board.client.url, "token": board.client.token, "workspace": board.id})
        browser = await asyncio.create_subprocess_exec(
            *self._command, f"{self.origin}/#{facts}", stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
        )
        try:
            return await asyncio.to_thread(self.reports.get, timeout=90)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)
            await browser.wait()


@pytest.fixture
def site(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Install Chromium, as `chromium` on PATH, to run this test.")
    with Site(chromium, tmp_path / "profile") as site:
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.shutdown()


async def test_a_page_on_another_origin_can_neither_subscribe_nor_mutate(site, board):
    assert await site.report_on(board) == {"socket": "refused", "http": "refused"}
    assert await board.client.query("{ workspaces { id } }") == {"workspaces": [{"id": board.id}]}


async def test_a_page_on_an_allowed_origin_can_do_both(site, servers):
    board = await Board.new(await servers.spawn("--allow-origin", f"{site.origin}/"))

    assert await site.report_on(board) == {"socket": "WORKSPACE_CHANGED", "http": 200}
