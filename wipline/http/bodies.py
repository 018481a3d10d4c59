"""Reads a request's body, within the limits."""

import asyncio

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from wipline.http import limits
from wipline.http.limiter import ByteBudget, limiter_of

TOO_MANY_VALUES = f"The request has over {limits.JSON_VALUES:,} JSON values. Send it in parts."

_BYTES_OF_A_VALUE = 60


async def body_of(request: Request, most_bytes: int) -> bytes:
    """Reads the body of an anonymous request, and refuses one of over `most_bytes`."""
    return await _read(request, most_bytes, limiter_of(request).anonymous_bytes)


async def json_body_of(request: Request) -> bytes:
    """Reads the JSON body of a request whose token is valid, within the limits on bytes and values."""
    body = await _read(request, limits.REQUEST_BYTES, limiter_of(request).authenticated_bytes)
    if has_too_many_values(body):
        raise HTTPException(413, TOO_MANY_VALUES)
    return body


def has_too_many_values(json: bytes, copies: int = 1) -> bool:
    """Tells whether so many copies of this JSON would be over the limit on values.

    It does not decode the text, since two bytes can decode to sixty.
    """
    most = limits.JSON_VALUES // copies
    if len(json) <= most or _marks_in(json) <= most:
        return False
    # A value and its key have four quotes at most.
    parts = json.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * most + 4)
    return len(parts) > 4 * most + 4 or _marks_in(b"".join(parts[::2])) > most


def memory_to_decode(json: bytes) -> int:
    """Returns about how many bytes this JSON takes once it is decoded."""
    return len(json) + _BYTES_OF_A_VALUE * _marks_in(json)


def _marks_in(json: bytes) -> int:
    """Counts commas and opening brackets, one of which comes before each value in an array or an object."""
    return json.count(b",") + json.count(b"[") + json.count(b"{")


async def _read(request: Request, most_bytes: int, budget: ByteBudget) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal():
        _check_size(float(declared), most_bytes)
    body, share = bytearray(), budget.share()
    try:
        while True:
            message = await request.receive()
            if message["type"] == "http.disconnect":
                raise ClientDisconnect
            body += message.get("body", b"")
            _check_size(len(body), most_bytes)
            share.hold(len(body))
            if not message.get("more_body"):
                return bytes(body)
    finally:
        # A refusal's traceback would keep it.
        body.clear()
        # Each request has a task of its own, and what was decoded from the body lives as long.
        share.release_after(asyncio.current_task())


def _check_size(size: float, most_bytes: int) -> None:
    if size > most_bytes:
        raise HTTPException(413, f"The request is over {most_bytes >> 20} MB. Send it in parts.")
