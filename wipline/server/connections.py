"""uvicorn's HTTP protocol, with bounds on what comes before any token is seen. It has none of its own."""

import asyncio
import resource
from contextlib import suppress
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from wipline.http import limits

OPEN_FILES = 20_000

_LONG_HEAD = (
    f"The address and headers are over {limits.HEAD_BYTES >> 10} KB or {limits.HEADERS} headers. "
    "Send long values in the body."
)


def allow_many_connections() -> None:
    """Each is an open file, and most systems start a process with room for 1,024 or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Protocol(HttpToolsProtocol):
    _bytes_of_head = 0
    """Since the last head or piece of a body, so that trailers count too."""
    _is_in_a_body = False
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait(limits.HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing() and self in self.connections:
            room = limits.HEAD_BYTES - self._bytes_of_head
            piece, data = data[:room], data[room:]
            self._bytes_of_head += len(piece)
            super().data_received(piece)
            if self._bytes_of_head >= limits.HEAD_BYTES or len(self.headers or ()) > limits.HEADERS:
                self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, _LONG_HEAD)
        if self not in self.connections:
            # It has become a WebSocket.
            self._stop_waiting()
        elif self._is_in_a_body:
            self._wait(limits.BODY_SECONDS)
        elif self._bytes_of_head:
            self._wait(limits.HEAD_SECONDS)

    def on_headers_complete(self) -> None:
        self._bytes_of_head, self._is_in_a_body = 0, True
        self._stop_waiting()
        if len(self.headers) > limits.HEADERS:
            self._refuse(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, _LONG_HEAD)
        elif len(self.pipeline) >= limits.PIPELINED_REQUESTS:
            self.transport.close()
        elif not self.transport.is_closing():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._bytes_of_head = 0
        if not self.transport.is_closing():
            super().on_body(body)

    def on_message_complete(self) -> None:
        self._bytes_of_head, self._is_in_a_body = 0, False
        self._stop_waiting()
        if self.transport.is_closing():
            return
        super().on_message_complete()
        if self.cycle and self.cycle.response_complete:
            # The answer came first, and the rest of the body has put off uvicorn's own timer.
            self._wait(limits.HEAD_SECONDS)

    def on_response_complete(self) -> None:
        if self.cycle.response_complete:
            self.cycle.body = bytearray()
        super().on_response_complete()

    def _wait(self, seconds: int) -> None:
        self._deadline = self._deadline or self.loop.call_later(seconds, self._give_up, seconds)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None

    def _give_up(self, seconds: int) -> None:
        self._refuse(HTTPStatus.REQUEST_TIMEOUT, f"The request did not arrive within {seconds} s.")

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        is_answering = self.cycle and self.cycle.response_started and not self.cycle.response_complete
        if not is_answering and not self.transport.is_closing():
            self.transport.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: text/plain; charset=utf-8\r\n"
                f"content-length: {len(message)}\r\nconnection: close\r\n\r\n{message}".encode()
            )
        self.transport.close()
