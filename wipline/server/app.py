"""Puts the server's routes and middleware together as a Starlette app."""

import asyncio
from contextlib import AsyncExitStack
from functools import partial

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute

from wipline import web
from wipline.http.keys import Keys
from wipline.http.limiter import RequestLimiter
from wipline.http.unread import CountUnread
from wipline.mcp.http import REQUEST_HEADERS, McpOverHttp
from wipline.schema.context import Contexts
from wipline.server import health
from wipline.server.allowed_hosts import AllowedHostsOnly
from wipline.server.documents import SCHEMA
from wipline.server.http import GraphQLOverHttp
from wipline.server.operations import Operations
from wipline.server.settings import Settings
from wipline.server.sockets import GraphQLOverSockets
from wipline.server.webhooks import receive_webhook


def make_app(
    contexts: Contexts, keys: Keys, settings: Settings, closing: asyncio.Event, cleanup: AsyncExitStack
) -> Starlette:
    """Builds the app. Set `closing` to end its streams, and close `cleanup` after its last answer."""
    installation, allowed_origins = contexts.installation, settings.allowed_origins
    limiter = RequestLimiter(installation.credentials, settings.rate_limit)
    operations = Operations(contexts, keys, limiter)
    mcp = McpOverHttp(contexts, allowed_origins, closing)
    cleanup.push_async_callback(mcp.aclose)
    hosts = Middleware(AllowedHostsOnly, [settings.host, *settings.allowed_hosts])
    unread = Middleware(CountUnread, limiter.unread)
    cors = Middleware(
        CORSMiddleware,
        allow_origins=allowed_origins,
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", *REQUEST_HEADERS],
        expose_headers=["Retry-After"],
    )
    app = Starlette(
        routes=[
            Route("/graphql", GraphQLOverHttp(operations, closing), methods=["GET", "POST"]),
            WebSocketRoute("/graphql", GraphQLOverSockets(operations, allowed_origins)),
            Route("/webhooks/{id}", partial(receive_webhook, installation.receiver), methods=["POST"]),
            Route("/mcp", mcp),
            *health.routes(installation),
            *web.routes(contexts, keys, SCHEMA),
        ],
        middleware=[unread, hosts, cors] if allowed_origins else [unread, hosts],
        # Nobody is there to read the answer, but a client that hangs up is no fault to log.
        exception_handlers={ClientDisconnect: lambda *_: Response(status_code=400)},
    )
    app.state.limiter = limiter
    return app
