"""uvicorn, with the limits that it lacks. Its protocol classes, and its Server's methods, are not public."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from http import HTTPStatus
from typing import Any, Protocol

import uvicorn
from starlette.exceptions import HTTPException
from starlette.status import WS_1013_TRY_AGAIN_LATER
from starlette.types import ASGIApp, Message, Scope
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState

GRACE_SECONDS = 3

_BYTES_WORTH_COPYING = 2**18
_TEXTS_BEFORE = "wipline.texts_before"
_PROTOCOL = "wipline.protocol"
_OUTLET = "wipline.outlet"


class HttpLimits(Protocol):
    """The bounds on an HTTP connection. A module with these constants will do."""

    HEAD_BYTES: int
    HEADERS: int
    HEAD_SECONDS: int
    BODY_SECONDS: int
    PIPELINED_REQUESTS: int


class Server(uvicorn.Server):
    """A server to run as one task among others. `ready` is resolved once it accepts connections."""

    def __init__(self, app: ASGIApp, limits: HttpLimits, **options: Any) -> None:
        protocols: dict[str, Any] = {"http": partial(_Http, limits), "ws": _WebSocket}
        config = uvicorn.Config(app, timeout_graceful_shutdown=GRACE_SECONDS + 1, **protocols, **options)
        super().__init__(config)
        self.ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Leaves signals to whoever started the server, who has agents to stop as well."""
        return nullcontext()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self.ready.set_result(None)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # Left to uvicorn, a client that has stopped reading would be logged as our crash.
        asyncio.get_running_loop().call_later(GRACE_SECONDS, self._cut_connections)
        await super().shutdown(sockets)

    def _cut_connections(self) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()


class Outlet:
    """The sending side of a connection. ASGI does not say when a client is behind, or let an app hang up."""

    __slots__ = ("_callbacks", "_transport", "is_full")

    def __init__(self, transport: asyncio.Transport) -> None:
        self.is_full = False
        self._transport = transport
        self._callbacks: list[Callable[[], None]] = []

    def when_drained(self, callback: Callable[[], None]) -> None:
        """Calls back once, when a full connection's client has caught up or gone."""
        self._callbacks.append(callback)

    def cut(self) -> None:
        """Closes the connection, and drops what it has not sent."""
        self._transport.abort()
        self.mark_drained()

    def mark_drained(self) -> None:
        self.is_full = False
        while self._callbacks:
            self._callbacks.pop()()


def outlet_of(scope: Scope) -> Outlet:
    outlet: Outlet = scope["extensions"][_OUTLET]
    return outlet


class _WithOutlet(asyncio.Protocol):
    """Keeps a protocol's Outlet up to date."""

    def connection_made(self, transport: Any) -> None:
        self.outlet = Outlet(transport)
        super().connection_made(transport)

    def pause_writing(self) -> None:
        super().pause_writing()
        self.outlet.is_full = True

    def resume_writing(self) -> None:
        super().resume_writing()
        self.outlet.mark_drained()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.outlet.mark_drained()


class _HeadWithBody:
    """A transport that keeps the head of an answer of known length, to send it with the body.

    uvicorn sends each in a system call of its own, which also wakes the client twice.
    """

    __slots__ = ("_head", "_is_first", "_transport", "close", "is_closing")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self.close, self.is_closing = transport, transport.close, transport.is_closing
        self._head, self._is_first = b"", True

    def write(self, data: bytes) -> None:
        is_first, self._is_first = self._is_first, False
        if is_first and b"\r\ncontent-length: " in data:
            self._head = data
            return
        head, self._head = self._head, b""
        for piece in (head + data,) if len(data) < _BYTES_WORTH_COPYING else (head, data):
            self._transport.write(piece)


class _Http(_WithOutlet, HttpToolsProtocol):
    """uvicorn's HTTP protocol, with bounds on what arrives before the app can ask for a token.

    It has none on the size of a head, on the time that a request may take to arrive, or on pipelining.
    """

    _bytes_of_head = 0
    """The bytes received since the last head or piece of a body, so that trailers count too."""
    _is_in_a_body = False
    _deadline: asyncio.TimerHandle | None = None

    def __init__(self, limits: HttpLimits, **options: Any) -> None:
        super().__init__(**options)
        self._limits = limits

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._set_deadline(self._limits.HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clear_deadline()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        limits = self._limits
        while data and not self.transport.is_closing() and self in self.connections:
            room = limits.HEAD_BYTES - self._bytes_of_head
            piece, data = data[:room], data[room:]
            self._bytes_of_head += len(piece)
            super().data_received(piece)
            if self._bytes_of_head >= limits.HEAD_BYTES or len(self.headers or ()) > limits.HEADERS:
                self._refuse_long_head()
        if self not in self.connections:
            # It has become a WebSocket.
            self._clear_deadline()
        elif self._is_in_a_body:
            self._set_deadline(self._limits.BODY_SECONDS)
        elif self._bytes_of_head:
            self._set_deadline(self._limits.HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self.scope.setdefault("extensions", {})[_OUTLET] = self.outlet  # type: ignore[assignment]
        self._bytes_of_head, self._is_in_a_body = 0, True
        self._clear_deadline()
        if len(self.headers) > self._limits.HEADERS:
            self._refuse_long_head()
        elif len(self.pipeline) >= self._limits.PIPELINED_REQUESTS:
            self.transport.close()
        elif not self.transport.is_closing():
            super().on_headers_complete()

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        if cycle.scope["method"] == "POST":
            cycle.transport = _HeadWithBody(self.transport)
        super()._start_asgi_task(cycle, app)

    def on_body(self, body: bytes) -> None:
        self._bytes_of_head = 0
        if not self.transport.is_closing():
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_of_head, self._is_in_a_body = 0, False
        self._clear_deadline()
        if self.transport.is_closing():
            return
        super().on_message_complete()
        if self.cycle and self.cycle.response_complete:
            # The answer came first, and the rest of the body has put off uvicorn's own timer.
            self._set_deadline(self._limits.HEAD_SECONDS)

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:
            # An idle connection would otherwise keep a body that the app never read.
            self.cycle.body = bytearray()
        super().on_response_complete()

    def _set_deadline(self, seconds: int) -> None:
        self._deadline = self._deadline or self.loop.call_later(seconds, self._time_out, seconds)

    def _clear_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _time_out(self, seconds: int) -> None:
        self._refuse(HTTPStatus.REQUEST_TIMEOUT, f"The request did not arrive within {seconds} s.")

    def _refuse_long_head(self) -> None:
        most = f"{self._limits.HEAD_BYTES >> 10} KB or {self._limits.HEADERS} headers"
        message = f"The address and headers are over {most}. Send long values in the body."
        self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, message)

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        is_answering = self.cycle and self.cycle.response_started and not self.cycle.response_complete
        if not is_answering and not self.transport.is_closing():
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain; charset=utf-8\r\n"
                f"content-length: {len(message)}\r\nconnection: close\r\n\r\n{message}".encode()
            )
        self.transport.close()


def as_one_write(texts: list[str]) -> Message:
    """Makes one ASGI message that sends all these WebSocket messages in one system call.

    ASGI has no such message, and a call for each was a third of a fan-out's cost.
    """
    return {"type": "websocket.send", _TEXTS_BEFORE: texts[:-1], "text": texts[-1]}


def size_of(message: Message) -> int:
    """Returns about how many bytes an ASGI message sends."""
    return len(message.get("body") or message.get("text") or "") + sum(
        map(len, message.get(_TEXTS_BEFORE, ()))
    )


def allow_large_messages(scope: Scope, most_bytes: int, hold: Callable[[int], None]) -> None:
    """Raises one socket's limit on a message above `ws_max_size`, which uvicorn sets for all alike.

    `hold` is told how much of an unfinished message is buffered. It raises HTTPException to close the socket.
    """
    protocol = scope["extensions"].pop(_PROTOCOL)
    protocol.conn.max_message_size, protocol.hold = most_bytes, hold


class _WebSocket(_WithOutlet, WebSocketsSansIOProtocol):
    """uvicorn's WebSocket protocol, with bounds on what a peer can make it hold, and fewer writes."""

    hold: Callable[[int], None] | None = None

    def handle_connect(self, event: Any) -> None:
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"] |= {_PROTOCOL: self, _OUTLET: self.outlet}  # type: ignore[dict-item]

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.hold is None or self.transport.is_closing():
            return
        try:
            self.hold(len(self.conn.reader.buffer) + (self.conn.current_size or 0))
        except HTTPException as refused:
            self.conn.fail(WS_1013_TRY_AGAIN_LATER, refused.detail)
            self.handle_parser_exception()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # The parser refers to itself, so only the garbage collector would free these.
        self.conn.reader.discard()
        self.frames.clear()
        if self.hold:
            self.hold(0)

    def handle_text(self, event: Any) -> None:
        super().handle_text(event)
        # The parser keeps its last frame until the next.
        event.data = b""

    def handle_ping(self) -> None:
        if self.writable.is_set():
            super().handle_ping()
        else:
            # Answers to a peer that does not read would pile up.
            self.conn.data_to_send()

    async def send(self, message: Any) -> None:
        if earlier := message.get(_TEXTS_BEFORE):
            await self.writable.wait()
            # These only gather in the connection. uvicorn writes them with the last, or says why it cannot.
            with suppress(InvalidState):
                for text in earlier:
                    self.conn.send_text(text.encode())
        await super().send(message)
