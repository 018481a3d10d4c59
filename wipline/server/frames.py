"""uvicorn's WebSocket protocol, with bounds on what a peer can make it hold, and fewer writes."""

from contextlib import suppress
from typing import Any

from starlette.types import Message, Scope
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol
from websockets.exceptions import InvalidState
from websockets.frames import Frame
from websockets.http11 import Request

from wipline.http import limits
from wipline.http.limiter import Share, TooMany

TRY_AGAIN_LATER = 1013

_BEFORE = "wipline.texts_before"
_WIDEN = "wipline.take_large_messages"


def as_one_write(texts: list[str]) -> Message:
    """One system call for each message was a third of a fan-out's cost."""
    return {"type": "websocket.send", _BEFORE: texts[:-1], "text": texts[-1]}


def take_large_messages(scope: Scope, share: Share) -> None:
    """Until this is called, a socket takes only what signing in needs."""
    scope["extensions"].pop(_WIDEN)(share)


class Protocol(WebSocketsSansIOProtocol):
    _share: Share | None = None

    def handle_connect(self, event: Request) -> None:
        self.conn.max_message_size = limits.SMALL_REQUEST_BYTES
        super().handle_connect(event)
        if not self.close_sent:
            self.scope["extensions"][_WIDEN] = self._widen  # type: ignore[assignment]

    def _widen(self, share: Share) -> None:
        self.conn.max_message_size, self._share = limits.REQUEST_BYTES, share

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._share is None or self.transport.is_closing():
            return
        try:
            self._share.hold(len(self.conn.reader.buffer) + (self.conn.current_size or 0))
        except TooMany as refused:
            self.conn.fail(TRY_AGAIN_LATER, refused.detail)
            self.handle_parser_exception()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        # The parser refers to itself, so only the garbage collector would free these.
        self.conn.reader.discard()
        self.frames.clear()
        if self._share:
            self._share.hold(0)

    def handle_text(self, event: Frame) -> None:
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
        if earlier := message.get(_BEFORE):
            await self.writable.wait()
            # These only gather in the connection. uvicorn writes them with the last, or says why it cannot.
            with suppress(InvalidState):
                for text in earlier:
                    self.conn.send_text(text.encode())
        await super().send(message)
