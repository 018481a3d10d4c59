import asyncio
import socket
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from wipline.internals import uvicorn

LIMITS = {"HEAD_BYTES": 1_024, "HEADERS": 10, "HEAD_SECONDS": 60, "BODY_SECONDS": 60, "PIPELINED_REQUESTS": 3}


@pytest.fixture
def serve():
    """Runs an ASGI app on a free port, and gives the server with its `port`."""

    @asynccontextmanager
    async def serving(app, **limits):
        options = {"lifespan": "off", "log_config": None, "ws_max_size": 1_000}
        server = uvicorn.Server(app, SimpleNamespace(**LIMITS | limits), **options)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server.port = listener.getsockname()[1]
            running = asyncio.create_task(server.serve([listener]))
            await server.ready
            try:
                yield server
            finally:
                server.should_exit = True
                await running

    return serving
