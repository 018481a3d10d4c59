"""Serves `/mcp`: checks a request's origin, token and size, and then has the SDK answer it."""

import asyncio
import codecs
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import structlog
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import Receive, Scope, Send

from wipline.http.bodies import json_body_of
from wipline.http.failures import SERVER_FAILED, unauthorized
from wipline.http.keys import bearer_hash, is_from_our_page
from wipline.http.limiter import limiter_of
from wipline.mcp.cancellations import Cancellations
from wipline.mcp.tools import Caller, race
from wipline.runtime.credentials import TokenPaused
from wipline.schema.context import Context, Contexts

if TYPE_CHECKING:
    from wipline.mcp.protocol import Transport

log = structlog.get_logger()

REQUEST_HEADERS = ("Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name")

_INVALID_REQUEST = -32600
_INTERNAL_ERROR = -32603


class McpOverHttp:
    """The ASGI app for `/mcp`. It imports the SDK at the first request, to keep a server's start quick."""

    def __init__(self, contexts: Contexts, allowed_origins: Sequence[str], closing: asyncio.Event) -> None:
        self._contexts = contexts
        self._allowed_origins = allowed_origins
        self._closing = closing
        self._cancellations = Cancellations()
        self._transport: Transport | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            request = Request(scope, receive)
            try:
                self._check_origin(request)
                context = await self._sign_in(request)
                if request.method != "POST":
                    raise HTTPException(405, "This server keeps no sessions. Use POST.", {"Allow": "POST"})
                body = await json_body_of(request)
            except HTTPException as refused:
                await _error(refused)(scope, receive, send)
                return
            await self._answer(context, request, body.removeprefix(codecs.BOM_UTF8), send)

    async def aclose(self) -> None:
        if self._transport:
            await self._transport.aclose()

    async def _answer(self, context: Context, request: Request, body: bytes, send: Send) -> None:
        caller = Caller(context, partial(self._wait_until_gone, context, request, body))
        self._cancellations.on_request(context.secret_hash, body)
        transport = self._transport or await self._open_transport()
        await transport.serve(caller, request.scope, body, send)

    async def _open_transport(self) -> "Transport":
        protocol = await asyncio.to_thread(import_module, "wipline.mcp.protocol")
        # Another request may have opened it meanwhile.
        self._transport = self._transport or protocol.Transport()
        return self._transport

    def _check_origin(self, request: Request) -> None:
        origin = request.headers.get("origin")
        if origin is None or is_from_our_page(request):
            return
        if origin not in self._allowed_origins and "*" not in self._allowed_origins:
            raise HTTPException(403, "Pages of that site may not call this server. See --allow-origin.")

    async def _sign_in(self, request: Request) -> Context:
        secret_hash = bearer_hash(request.headers.get("authorization", ""))
        limiter_of(request).count_request(request, secret_hash)
        try:
            context = await self._contexts.of(secret_hash)
        except TokenPaused as paused:
            raise HTTPException(403, paused.message) from None
        except Exception as error:
            log.error("A token could not be checked", exc_info=error)
            raise HTTPException(500, SERVER_FAILED) from error
        if context is None:
            raise unauthorized()
        return context

    async def _wait_until_gone(self, context: Context, request: Request, body: bytes) -> None:
        cancelled = self._cancellations.wait_for(context.secret_hash, body)
        # The body has been read, so all that can still arrive is the disconnection.
        await race(request.receive(), cancelled, self._closing.wait())


def _error(refused: HTTPException) -> Response:
    code = _INTERNAL_ERROR if refused.status_code == 500 else _INVALID_REQUEST
    body = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": refused.detail}}
    return JSONResponse(body, refused.status_code, refused.headers)
