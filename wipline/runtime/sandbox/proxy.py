"""Carries a sandbox's connections out: to a fixed address, or as an HTTP proxy that checks each one."""

import asyncio
import base64
import re
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from wipline.runtime.loops import stop
from wipline.runtime.sandbox.addresses import Address, is_public, own_networks

CONNECT_SECONDS = 10
HEAD_SECONDS = 60
LOOK_UPS_AT_ONCE = 2
"""For one sandbox. The server's own look-ups use the same few threads."""
CHUNK_BYTES = 2**18

_REQUEST_LINE = re.compile(r"(?P<method>[A-Z]+) (?P<target>[!-~]+) (?P<version>HTTP/1\.[01])")
_HOST = re.compile(r"([a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}|[0-9a-f:.]{2,45}")
_ORIGIN = re.compile(r"^http://[^/?#]*/?")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*", re.ASCII)
_FOR_THE_PROXY = ("connection:", "proxy-connection:", "proxy-authorization:", "keep-alive:")


class _Answer(Exception):
    """Raised with the status and the text with which the proxy answers a request itself."""


@dataclass(frozen=True)
class _Request:
    method: str
    target: str
    version: str
    headers: list[str]
    address: Address

    @property
    def body_length(self) -> int:
        """The length that its head gives. It raises `_Answer` if the body's end cannot be told from that."""
        fields = [
            (name.lower(), value.strip()) for name, _, value in (each.partition(":") for each in self.headers)
        ]
        match [field for field in fields if field[0] in ("content-length", "transfer-encoding")]:
            case []:
                return 0
            case [("content-length", length)] if re.fullmatch("[0-9]{1,15}", length):
                return int(length)
        raise _Answer(HTTPStatus.LENGTH_REQUIRED, "Give the body a Content-Length, or use HTTPS.")

    def head(self, upstream: SplitResult | None) -> bytes:
        """Returns the request's head for the next hop, which is its host unless there is another proxy."""
        # From the address that was checked, since another proxy could read the client's URL otherwise.
        origin = f"http://{self.address}" if upstream else ""
        target = f"{origin}/{_ORIGIN.sub('', self.target)}"
        if self.method == "CONNECT":
            lines = [f"CONNECT {self.address} {self.version}", f"Host: {self.address}"]
        else:
            headers = [each for each in self.headers if not each.lower().startswith(_FOR_THE_PROXY)]
            # Or the client would send its next request here too, whatever host that is for.
            lines = [f"{self.method} {target} {self.version}", *headers, "Connection: close"]
        if upstream and upstream.username:
            pair = f"{unquote(upstream.username)}:{unquote(upstream.password or '')}"
            lines.append(f"Proxy-Authorization: Basic {base64.b64encode(pair.encode()).decode()}")
        return "\r\n".join([*lines, "", ""]).encode("latin-1")


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy to the `named` addresses, and to public hosts if it `has_internet`."""

    named: Collection[Address]
    has_internet: bool
    on_refusal: Callable[[Address], Awaitable[None]]
    board: Address | None = None
    """It is never reached through another proxy, which would see the agent's token."""
    _look_ups: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(LOOK_UPS_AT_ONCE))

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        try:
            await self._carry(await _read_request(reader), reader, writer)
        except _Answer as answer:
            writer.write(_response(*answer.args))

    async def _carry(self, request: _Request, reader: StreamReader, writer: StreamWriter) -> None:
        upstream = None if request.address == self.board else _upstream_for(request)
        hosts = await self._hosts_for(request.address, has_upstream=upstream is not None)
        is_a_tunnel = request.method == "CONNECT"
        # Another proxy would take whatever follows the body for a request, which has not been checked.
        length = request.body_length if upstream and not is_a_tunnel else None
        far_reader, far_writer = await _connect(request.address, hosts, upstream)
        with closing(far_writer):
            if upstream or not is_a_tunnel:
                far_writer.write(request.head(upstream))
            if upstream and is_a_tunnel:
                await _require_a_tunnel(far_reader)
            if is_a_tunnel:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            sending = _copy(reader, far_writer) if length is None else _copy_body(reader, far_writer, length)
            await _join(sending, _copy(far_reader, writer))

    async def _hosts_for(self, address: Address, *, has_upstream: bool) -> list[str]:
        """Returns the hosts to try. For a public name they are the IP addresses that were checked."""
        if address in self.named:
            return [address.host]
        # Without the internet nothing is looked up, since a name can carry a secret to its name server.
        if self.has_internet:
            async with self._look_ups:
                found, own = await _look_up(address.host), own_networks()
            if found and all(is_public(ip, own) for ip in found):
                return found
            # Behind a company's proxy, only that can look up public names.
            if not found and has_upstream and "." in address.host:
                return [address.host]
            if not found:
                raise _Answer(HTTPStatus.BAD_GATEWAY, f"There is no host {address.host}.")
        await self.on_refusal(address)
        advice = "The server's owner can add it to the profile's addresses to reach."
        raise _Answer(HTTPStatus.FORBIDDEN, f"Wipline's sandbox does not allow {address}. {advice}")


async def forward(address: Address, reader: StreamReader, writer: StreamWriter) -> None:
    """Carries a connection to an address, whatever protocol it speaks."""
    far_reader, far_writer = await asyncio.open_connection(*address)
    with closing(far_writer):
        await _join(_copy(reader, far_writer), _copy(far_reader, writer))


async def _require_a_tunnel(far_reader: StreamReader) -> None:
    """Reads another proxy's answer to CONNECT. After a refusal, it would take what follows for a request."""
    with suppress(asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        if re.match(rb"HTTP/1\.[01] 2", await far_reader.readuntil(b"\r\n\r\n")):
            return
    raise _Answer(HTTPStatus.BAD_GATEWAY, "The server's own proxy did not connect to that host.")


async def _read_request(reader: StreamReader) -> _Request:
    not_understood = _Answer(HTTPStatus.BAD_REQUEST, "This proxy takes CONNECT, or a whole http:// URL.")
    try:
        async with asyncio.timeout(HEAD_SECONDS):
            first, *headers = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, TimeoutError):
        raise not_understood from None
    if (line := _REQUEST_LINE.fullmatch(first)) and all(map(_HEADER.fullmatch, headers)):
        method, target, version = line.groups()
        url = f"//{target}" if method == "CONNECT" else target if target.startswith("http://") else ""
        if (address := Address.of_url(url)) and _HOST.fullmatch(address.host):
            return _Request(method, target, version, headers, address)
    raise not_understood


def _upstream_for(request: _Request) -> SplitResult | None:
    """Returns the server's own proxy for a request, if its environment names one."""
    url = getproxies().get("https" if request.method == "CONNECT" else "http")
    if not url or request.address.loopback_ip or proxy_bypass(str(request.address)):
        return None
    return urlsplit(url if "://" in url else f"http://{url}")


async def _look_up(host: str) -> list[str]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(each[4][0]) for each in found))


async def _connect(
    address: Address, hosts: list[str], upstream: SplitResult | None
) -> tuple[StreamReader, StreamWriter]:
    hop = Address.of_url(upstream.geturl()) if upstream else None
    is_tls = upstream is not None and upstream.scheme == "https"
    for host, port in [hop] if hop else [(host, address.port) for host in hosts]:
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                return await asyncio.open_connection(host, port, ssl=is_tls or None)
        except OSError as error:
            reason = error.strerror or "It did not answer"
    raise _Answer(HTTPStatus.BAD_GATEWAY, f"Cannot reach {hop or address}: {reason}.")


async def _join(*ways: Coroutine[None, None, None]) -> None:
    """Copies both ways, until both have ended or one has broken."""
    both = [asyncio.create_task(way) for way in ways]
    try:
        await asyncio.gather(*both)
    finally:
        await stop(*both)


async def _copy(source: StreamReader, target: StreamWriter) -> None:
    while (chunk := await source.read(CHUNK_BYTES)) and not target.is_closing():
        target.write(chunk)
        await target.drain()
    if target.is_closing() or not target.can_write_eof():
        raise ConnectionResetError
    target.write_eof()


async def _copy_body(source: StreamReader, target: StreamWriter, length: int) -> None:
    while length:
        chunk = await source.read(min(length, CHUNK_BYTES))
        if not chunk or target.is_closing():
            raise ConnectionResetError
        length -= len(chunk)
        target.write(chunk)
        await target.drain()


def _response(status: HTTPStatus, text: str) -> bytes:
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nConnection: close"
    return f"{head}\r\n\r\n{text}\n".encode()
