"""A sandbox's network: what it may reach, and the ports on its own loopback that lead there."""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from urllib.parse import urlsplit

from wipline.runtime.loops import BackgroundTasks
from wipline.runtime.sandbox.addresses import Address
from wipline.runtime.sandbox.proxy import Proxy, forward

# Above the ports that Linux picks by itself, and far from those that developers' servers like.
PROXY = Address("127.0.0.1", 61001)
BOARD = Address("127.0.0.1", 61002)

MOST_CONNECTIONS = 256
"""How many one sandbox can have open. More wait, so that an agent cannot use up the server's descriptors."""

VARIABLES = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), f"http://{PROXY}"),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1,0.0.0.0"),
    "NODE_USE_ENV_PROXY": "1",
}

Handler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]


@dataclass(frozen=True, kw_only=True)
class Network:
    """What one sandbox may reach: the board, the `named` addresses, and public hosts if `has_internet`."""

    board_url: str = ""
    named: Collection[Address] = ()
    has_internet: bool = False
    on_refusal: Callable[[Address], Awaitable[None]]

    @property
    def board_url_inside(self) -> str:
        """The board's address in the sandbox, where its own port is left free for the agent's servers."""
        url, board = urlsplit(self.board_url), Address.of_url(self.board_url)
        is_local = board and board.loopback_ip and url.scheme == "http"
        return url._replace(netloc=str(BOARD)).geturl() if is_local else self.board_url

    @cached_property
    def ports(self) -> dict[Address, Handler]:
        """What serves each port of the sandbox's loopback that leads out."""
        named, ports = {*self.named}, dict[Address, Handler]()
        if board := Address.of_url(self.board_url):
            if self.board_url_inside == self.board_url:
                named.add(board)
            else:
                ports[BOARD] = partial(forward, board)
        for address in named:
            if ip := address.loopback_ip:
                ports[Address(ip, address.port)] = partial(forward, address)
        return ports | {PROXY: Proxy(named, self.has_internet, self.on_refusal, board).serve}

    @asynccontextmanager
    async def serving(self, channel: socket.socket) -> AsyncIterator[None]:
        """Serves the listeners that the launcher sends over a channel, until the block ends."""
        async with AsyncExitStack() as stack:
            tasks, room = BackgroundTasks(), asyncio.Semaphore(MOST_CONNECTIONS)
            listeners = [stack.enter_context(each) for each in await _receive(channel, len(self.ports))]
            stack.push_async_callback(tasks.cancel)
            # There are none if the sandbox did not start, and then its process says why.
            for listener, handler in zip(listeners, self.ports.values(), strict=False):
                tasks.start(_accept(listener, handler, room, tasks))
            yield


async def _receive(channel: socket.socket, count: int) -> list[socket.socket]:
    await _readable(channel)
    descriptors = socket.recv_fds(channel, 1, count)[1]
    listeners = [socket.socket(fileno=descriptor) for descriptor in descriptors]
    for listener in listeners:
        listener.set_inheritable(False)
        listener.setblocking(False)
    return listeners


async def _readable(source: socket.socket) -> None:
    loop, is_readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(source, is_readable.set)
    try:
        await is_readable.wait()
    finally:
        loop.remove_reader(source)


async def _accept(
    listener: socket.socket, handler: Handler, room: asyncio.Semaphore, tasks: BackgroundTasks
) -> None:
    while True:
        await _readable(listener)
        await room.acquire()
        try:
            connection = listener.accept()[0]
        except OSError:
            room.release()
            # Such as when the server has no descriptor left.
            await asyncio.sleep(0.1)
        else:
            tasks.start(_serve(connection, handler)).add_done_callback(lambda _: room.release())


async def _serve(connection: socket.socket, handler: Handler) -> None:
    with suppress(OSError):
        reader, writer = await asyncio.open_connection(sock=connection)
        with closing(writer):
            await handler(reader, writer)
