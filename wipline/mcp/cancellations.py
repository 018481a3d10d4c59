"""Tells a waiting call that its client has given up on it.

A client that times out may keep its connection open, and say so in a request of its own. The SDK's
stateless transport cannot relate the two, and the abandoned call would take an answer that nobody reads.
"""

import asyncio
from contextlib import suppress
from typing import Literal
from weakref import WeakValueDictionary

import msgspec


class _Request(msgspec.Struct):
    id: int | str | None = None


class _Params(msgspec.Struct, rename="camel"):
    request_id: int | str


class _Cancellation(msgspec.Struct):
    method: Literal["notifications/cancelled"]
    params: _Params


class Cancellations:
    """Matches `notifications/cancelled` messages to the calls that wait, by token and request id."""

    def __init__(self) -> None:
        self._awaited: WeakValueDictionary[tuple[str, object], asyncio.Event] = WeakValueDictionary()

    def on_request(self, secret_hash: str, body: bytes) -> None:
        """Wakes the call that this message cancels, if it is a cancellation."""
        if not self._awaited:
            return
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError, KeyError):
            request_id = msgspec.json.decode(body, type=_Cancellation).params.request_id
            self._awaited.pop((secret_hash, request_id)).set()

    async def wait_for(self, secret_hash: str, body: bytes) -> None:
        """Waits until the request with this body is cancelled."""
        request_id = None
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            request_id = msgspec.json.decode(body, type=_Request).id
        await self._awaited.setdefault((secret_hash, request_id), asyncio.Event()).wait()
