"""A scripted model on 127.0.0.1. Each agent's module words its replies in that agent's API."""

import json
import threading
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS = 100
OUTPUT_TOKENS = 20
"""Those of each reply."""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool: str | None = None
    arguments: dict = field(default_factory=dict)
    status: int = 200
    code: str | None = None
    """The API's own name for an error."""
    headers: dict = field(default_factory=dict)
    released: threading.Event | None = None


@dataclass(frozen=True)
class Request:
    """What an agent sent for a reply. Its requests for a title or a route are not among these."""

    body: dict
    headers: dict
    model: str
    effort: str | None
    follows_a_tool: bool

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


def say(text):
    """Ends the turn. After a call of a tool, the agent asks for another reply."""
    return Reply(text)


def call(tool, **arguments):
    return Reply(tool=tool, arguments=arguments)


def error(status, text="The scripted model failed.", code=None, **headers):
    """An agent tries again by itself, so this is the answer to every request until `Model.recover`."""
    headers = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return Reply(text, status=status, code=code, headers=headers)


def held(reply, released):
    """The model keeps the turn running until the event is set."""
    return replace(reply, released=released)


class Model:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self.port = port
        self.requests = []
        self.pages = {}
        """The answer to a GET of each path."""
        self.is_holding = threading.Event()
        """Set once a reply made with `held` has been asked for."""
        self.otherwise = lambda request: say("Done.")
        """Gives the reply when the script has none left."""
        self._replies = deque()

    def script(self, *replies):
        """Adds the next replies. A function makes its reply from the request."""
        self._replies.extend(replies)

    def recover(self):
        assert self._replies.popleft().status != 200

    def reply_to(self, request):
        self.requests.append(request)
        if not self._replies:
            return self.otherwise(request)
        if callable(self._replies[0]):
            return self._replies.popleft()(request)
        return self._replies.popleft() if self._replies[0].status == 200 else self._replies[0]


@contextmanager
def scripted_model(api):
    """`api` reads requests and words replies: see `RealAgent`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.api, server.model = api, Model(server.server_port)
        thread = threading.Thread(target=server.serve_forever, args=(0.05,))
        thread.start()
        try:
            yield server.model
        finally:
            server.shutdown()
            thread.join()


def events(*named):
    """Server-sent events, each named by its `type` if it has one."""
    return "".join(
        (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
        for each in named
    )


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if page := self.server.model.pages.get(self.path):
            self._send(200, page)
            return
        # Codex tries a WebSocket first, and falls back at once only on this answer.
        self._send(426 if "upgrade" in self.headers else 404, "{}")

    def do_POST(self):
        api, model = self.server.api, self.server.model
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = api.read(self.path, body, headers)
        if not isinstance(request, Request):
            self._send(404, "{}") if request is None else self._send(200, request)
            return
        reply = model.reply_to(request)
        if reply.released:
            model.is_holding.set()
            reply.released.wait()
        # OpenCode takes this for the time to wait between its own tries.
        headers = {"retry-after-ms": "1"} | reply.headers
        text = api.stream(reply, request) if reply.status == 200 else json.dumps(api.error(reply))
        self._send(reply.status, text, headers)

    def _send(self, status, text, headers=()):
        self.send_response(status)
        self.send_header("content-type", "application/json" if text[0] == "{" else "text/event-stream")
        self.send_header("content-length", str(len(text.encode())))
        self.send_header("connection", "close")
        for name, value in dict(headers).items():
            self.send_header(name, value)
        # A cancelled turn hangs up.
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
