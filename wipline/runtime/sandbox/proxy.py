"""Carries a sandbox's connections out: to a fixed address, or as an HTTP proxy that checks each one."""

import asyncio
import base64
import re
import socket
from asyncio import StreamReader, StreamWriter
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from wipline.runtime.loops import stop
from wipline.runtime.sandbox.addresses import Address, is_public, own_networks

CONNECT_SECONDS = 10
HEAD_SECONDS = 60
CHUNK_BYTES = 2**18

_REQUEST_LINE = re.compile(r"(?P<method>[A-Z]+) (?P<target>[!-~]+) (?P<version>HTTP/1\.[01])")
_HOST = re.compile(r"([a-z0-9_-]{1,63}\.){0,20}[a-z0-9_-]{1,63}|[0-9a-f:.]{2,45}")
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

    def head(self, upstream: SplitResult | None) -> bytes:
        """Returns the request's head for the next hop, which is its host unless there is another proxy."""
        url = urlsplit(self.target)
        target = self.target if upstream else url._replace(scheme="", netloc="").geturl() or "/"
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

    async def serve(self, reader: StreamReader, writer: StreamWriter) -> None:
        try:
            request = await _read_request(reader)
            upstream = _upstream_for(request)
            hosts = await self._hosts_for(request.address, has_upstream=upstream is not None)
            far_reader, far_writer = await _connect(request.address, hosts, upstream)
        except _Answer as answer:
            writer.write(_response(*answer.args))
            return
        with closing(far_writer):
            if request.method == "CONNECT" and not upstream:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                far_writer.write(request.head(upstream))
            await _join(reader, writer, far_reader, far_writer)

    async def _hosts_for(self, address: Address, *, has_upstream: bool) -> list[str]:
        """Returns the hosts to try. For a public name they are the IP addresses that were checked."""
        if address in self.named:
            return [address.host]
        # Without the internet nothing is looked up, since a name can carry a secret to its name server.
        if self.has_internet:
            found, own = await _look_up(address.host), own_networks()
            if found and all(is_public(ip, own) for ip in found):
                return found
            # Behind a company's proxy, only that can look up public names.
            if not found and has_upstream and "." in address.host:
                return [address.host]
            if not found:
                raise _Answer(HTTPStatus.BAD_GATEWAY, f"There is no host {address.host}.")
        await self.on_refusal(address)
        advice = "The server's owner can add it to the profile's sandboxHosts."
        raise _Answer(HTTPStatus.FORBIDDEN, f"Wipline's sandbox does not allow {address}. {advice}")


async def forward(address: Address, reader: StreamReader, writer: StreamWriter) -> None:
    """Carries a connection to an address, whatever protocol it speaks."""
    far_reader, far_writer = await asyncio.open_connection(*address)
    with closing(far_writer):
        await _join(reader, writer, far_reader, far_writer)


async def _read_request(reader: StreamReader) -> _Request:
    not_understood = _Answer(HTTPStatus.BAD_REQUEST, "This proxy takes CONNECT, or a whole http:// URL.")
    try:
        async with asyncio.timeout(HEAD_SECONDS):
            first, *headers = (await reader.readuntil(b"\r\n\r\n"))[:-4].decode("latin-1").split("\r\n")
    except (asyncio.IncompleteReadError, asyncio.LimitOverrunError, TimeoutError):
        raise not_understood from None
    if line := _REQUEST_LINE.fullmatch(first):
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


async def _join(
    reader: StreamReader, writer: StreamWriter, far_reader: StreamReader, far_writer: StreamWriter
) -> None:
    """Copies both ways, until both have ended or one has broken."""
    both = [asyncio.create_task(_copy(*way)) for way in ((reader, far_writer), (far_reader, writer))]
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


def _response(status: HTTPStatus, text: str) -> bytes:
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nConnection: close"
    return f"{head}\r\n\r\n{text}\n".encode()
