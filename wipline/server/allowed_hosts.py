"""Refuses a request whose Host header is not a name of this server, which stops DNS rebinding."""

import ipaddress
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

_PROBES = ("/health", "/ready", "/metrics")
"""The paths that answer to any name, because they tell a page nothing or take no cookie."""
_REFUSAL = PlainTextResponse("Wipline does not answer to this name. Start it with --allow-host NAME.\n", 421)


class AllowedHostsOnly:
    """ASGI middleware that answers 421 unless the host is localhost, an IP address or one of `names`."""

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self._app = app
        self._names = frozenset({"localhost", *map(str.lower, names)})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        host = Headers(scope=scope).get("host", "")
        is_allowed = _is_allowed(host, self._names) or scope["path"] in _PROBES
        await (self._app if is_allowed else _REFUSAL)(scope, receive, send)


@lru_cache(maxsize=64)
def _is_allowed(host: str, names: frozenset[str]) -> bool:
    try:
        address = urlsplit(f"//{host}")
        # Nobody can repoint an IP address.
        return address.port != 0 and (
            address.hostname in names or bool(ipaddress.ip_address(str(address.hostname)))
        )
    except ValueError:
        return False
