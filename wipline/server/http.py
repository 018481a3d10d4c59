"""Serves GraphQL over HTTP, with server-sent events for callers that accept them."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

import msgspec
from graphql import OperationType
from sse_starlette import EventSourceResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request as HttpRequest
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from wipline.http.bodies import json_body_of
from wipline.http.failures import unauthorized
from wipline.http.unread import SMALL_BYTES
from wipline.internals.strawberry import get_graphql_ide_html
from wipline.server.documents import Rejected
from wipline.server.operations import Operation, Operations, Request
from wipline.server.results import errors_of, is_unexpected

_JSON = "application/json"
_GRAPHQL_JSON = "application/graphql-response+json"
_EVENT_STREAM = "text/event-stream"
_COMPLETE = "event: complete\ndata:\n\n"
# Its scripts come from a CDN. With no way to fetch, frame or open a board page, they cannot learn its key.
_GRAPHIQL_POLICY = {
    "Content-Security-Policy": (
        "connect-src http://*:*/graphql https://*:*/graphql ws://*:*/graphql wss://*:*/graphql; "
        "frame-src 'none'; object-src 'none'; worker-src 'none'; frame-ancestors 'none'; "
        "sandbox allow-scripts allow-same-origin"
    )
}
_REQUEST = msgspec.json.Decoder(Request)


class GraphQLOverHttp:
    """The ASGI app for GET and POST on `/graphql`. A browser with no token is given GraphiQL."""

    def __init__(self, operations: Operations, closing: asyncio.Event) -> None:
        self._operations = operations
        self._closing = closing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            response = await self._respond(HttpRequest(scope, receive))
            await response(scope, receive, send)

    async def _respond(self, http: HttpRequest) -> ASGIApp:
        accept, authorization = http.headers.get("accept", ""), http.headers.get("authorization")
        if http.method == "GET" and "text/html" in accept and authorization is None:
            return HTMLResponse(get_graphql_ide_html("graphiql"), headers=_GRAPHIQL_POLICY)
        media_type = _GRAPHQL_JSON if _GRAPHQL_JSON in accept else _JSON
        try:
            context = await self._operations.sign_in(http, authorization or "")
            if context is None:
                raise unauthorized()
            operation = Operation(await _read(http), context)
            if http.method != "POST" and operation.type is OperationType.MUTATION:
                raise HTTPException(405, "Send a mutation with POST.", {"Allow": "POST"})
            if _EVENT_STREAM in accept and (
                operation.type is OperationType.SUBSCRIPTION or "json" not in accept
            ):
                self._operations.check_room_for(operation)
                return partial(self._stream, operation)
            if operation.type is OperationType.SUBSCRIPTION:
                raise HTTPException(406, f"Subscribe over a WebSocket, or with Accept: {_EVENT_STREAM}.")
            return _json(await self._operations.execute(operation), 200, media_type)
        except HTTPException as refused:
            return _json(_encoded(refused), refused.status_code, media_type, refused.headers)
        except Rejected as rejected:
            body = _encoded(rejected)
            if any(map(is_unexpected, rejected.errors)):
                return _json(body, 500, media_type)
            if _EVENT_STREAM in accept and "json" not in accept:
                return Response(_next(body.decode()) + _COMPLETE, media_type=_EVENT_STREAM)
            # Clients of the older media type take any status but 200 for a fault of the network.
            return _json(body, 400 if media_type == _GRAPHQL_JSON else 200, media_type)

    async def _stream(self, operation: Operation, scope: Scope, receive: Receive, send: Send) -> None:
        """Sends the operation's results in the distinct-connections mode of graphql-sse."""
        response = EventSourceResponse(
            self._events(operation),
            headers={"Cache-Control": "no-cache, no-transform"},
            sep="\n",
            # The library's own signal to stop is one for the whole process, which can run several servers.
            data_sender_callable=self._raise_when_closing,
        )
        # Whether the connection is kept is for the client and uvicorn to say.
        del response.headers["Connection"]
        try:
            await response(scope, receive, send)
        except _Closing:
            if response.active:
                await send({"type": "http.response.body"})

    async def _raise_when_closing(self) -> None:
        await self._closing.wait()
        raise _Closing

    async def _events(self, operation: Operation) -> AsyncIterator[bytes]:
        """Yields encoded events, so that those which are ready together share one write."""
        try:
            async with aclosing(self._operations.stream(operation)) as results:
                async for payloads in results:
                    yield "".join(map(_next, payloads)).encode()
                    if sum(map(len, payloads)) > SMALL_BYTES:
                        # The library keeps what it sent last, until the next event.
                        payloads.clear()
                        yield b""
        except (Rejected, HTTPException) as refused:
            yield _next(_encoded(refused).decode()).encode()
        yield _COMPLETE.encode()


class _Closing(Exception):
    """Ends an event stream because the server is stopping."""


async def _read(http: HttpRequest) -> Request:
    try:
        if http.method != "POST":
            parameters: dict[str, Any] = dict(http.query_params)
            for name in parameters.keys() & {"variables", "extensions"}:
                parameters[name] = msgspec.json.decode(parameters[name])
            return msgspec.convert(parameters, Request)
        if not http.headers.get("content-type", "").lower().startswith(_JSON):
            raise HTTPException(415, f"Send the request with Content-Type: {_JSON}.")
        body = await json_body_of(http)
        return _REQUEST.decode(body.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise HTTPException(400, f'Send UTF-8 JSON such as {{"query": "..."}}. {error}.') from None


def _encoded(refused: Rejected | HTTPException) -> bytes:
    return msgspec.json.encode({"errors": errors_of(refused)})


def _json(body: bytes, status: int, media_type: str, headers: Any = None) -> Response:
    return Response(body, status, headers, f"{media_type}; charset=utf-8")


def _next(payload: str) -> str:
    return f"event: next\ndata: {payload}\n\n"
