"""Starts and stops a server."""

import asyncio
import os
import resource
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile

from wipline.domain.core.storage.urls import sqlite_path
from wipline.http import limits
from wipline.http.keys import Keys
from wipline.internals import uvicorn
from wipline.plugins.registry import Plugins
from wipline.runtime.installation import Installation, open_installation
from wipline.runtime.roles import ProcessRoles
from wipline.schema.context import Contexts
from wipline.server.app import make_app
from wipline.server.event_data import describe
from wipline.server.metrics import Metrics
from wipline.server.settings import Settings

BACKLOG = 2_048
OPEN_FILES = 20_000


class CannotStart(Exception):
    """Raised when a server cannot start. The message is one line, for the person who started it."""


@dataclass(frozen=True)
class Server:
    """A running server."""

    url: str
    sign_in_link: str
    installation: Installation


@asynccontextmanager
async def serving(settings: Settings, plugins: Plugins) -> AsyncIterator[Server]:
    """Runs a server for the length of the block, and then releases its work and stops it."""
    owner_secret = _prepare(settings)
    plugins.log_problems()
    allow_many_connections()
    with _listening(settings.host, settings.port) as listener:
        url = _url_of(settings.host, listener.getsockname()[1])
        async with (
            open_installation(
                settings.database(),
                owner_secret,
                settings.agents_folder(),
                plugins,
                settings.timing,
                settings.roles,
                settings.private_paths(),
            ) as installation,
            AsyncExitStack() as cleanup,
        ):
            closing, keys, contexts = asyncio.Event(), Keys(owner_secret), Contexts(installation)
            app = make_app(contexts, keys, settings, closing, cleanup)
            app.add_route("/metrics", Metrics(installation, owner_secret, settings.metrics_token).answer)
            http = uvicorn.Server(
                app,
                limits,
                lifespan="off",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                # Until it has signed in, a socket may send only what signing in needs.
                ws_max_size=limits.SMALL_REQUEST_BYTES,
                # Compressing an event again for each subscriber would cost more than all the rest.
                ws_per_message_deflate=False,
            )
            answering = asyncio.create_task(http.serve([listener]))
            try:
                await asyncio.wait([answering, http.ready], return_when=asyncio.FIRST_COMPLETED)
                if http.ready.done():
                    installation.start_work(settings.agent_url or from_this_machine(url))
                    installation.start_listeners(partial(describe, contexts))
                    installation.start_expiring(settings.retention)
                    yield Server(url, f"{url}/sign-in?ticket={keys.owners_ticket()}", installation)
            finally:
                await installation.release_work()
                http.should_exit = True
                closing.set()
                await answering


def from_this_machine(url: str) -> str:
    """Turns a URL on every interface, such as 0.0.0.0, into one on loopback that a client can use."""
    return url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")


def _prepare(settings: Settings) -> str:
    """Makes the folders that this process needs, and returns the owner's token."""
    if settings.is_worker and sqlite_path(settings.database()):
        raise CannotStart(
            "A worker needs PostgreSQL, since only one process can use SQLite. Give it the server's "
            "--database-url, or run `wipline serve` alone, which runs agents too."
        )
    try:
        if not settings.is_worker:
            settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        owner_secret = settings.owner_secret()
    except (OSError, UnicodeError) as error:
        raise CannotStart(f"Cannot use the data folder: {error}. Choose another with --data-dir.") from error
    try:
        if ProcessRoles.AGENTS in settings.roles:
            settings.agents_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            TemporaryFile(dir=settings.agents_folder()).close()
    except OSError as error:
        raise CannotStart(f"Cannot use the work folder: {error}. Choose another with --work-dir.") from error
    return owner_secret


def allow_many_connections() -> None:
    """Raises the limit on open files. Each connection is one, and most systems allow 1,024 or fewer."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _listening(host: str, port: int) -> socket.socket:
    try:
        family, *_ = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such host"
        raise CannotStart(f"Cannot listen on {host}:{port}: {reason}. Change --port or --host.") from error


def _url_of(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
