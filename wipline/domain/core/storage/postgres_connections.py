"""Opens connections to PostgreSQL, as a URL's parameters say."""

import re
import socket
import ssl
from collections.abc import Mapping
from itertools import product
from typing import Any, TypeAlias
from urllib.parse import urlencode

import asyncpg

from wipline.domain.core.storage.postgres_tls import with_tls_settled
from wipline.domain.core.storage.postgres_urls import refused
from wipline.internals.asyncpg import socket_of

Connection: TypeAlias = "asyncpg.Connection[Any]"

CONNECT_SECONDS = 10
SILENCE_SECONDS = 30

_SOCKET_OPTIONS = {
    # macOS has the second name.
    "keepalives_idle": ("TCP_KEEPIDLE" if hasattr(socket, "TCP_KEEPIDLE") else "TCP_KEEPALIVE", 10),
    "keepalives_interval": ("TCP_KEEPINTVL", 5),
    "keepalives_count": ("TCP_KEEPCNT", 0),
    "tcp_user_timeout": ("TCP_USER_TIMEOUT", SILENCE_SECONDS * 1000),
}
"""Each parameter's option and default. 0 leaves it to the system."""
_TRY_THE_NEXT_HOST = (OSError, asyncpg.CannotConnectNowError, asyncpg.TargetServerAttributeNotMatched)


class Connector:
    """Connects to the first of a URL's hosts that will do. Making one raises Unavailable for a bad URL."""

    def __init__(self, given: Mapping[str, str]) -> None:
        parameters, self._tls = with_tls_settled(given)
        self._asks_for_channel_binding = given.get("channel_binding") == "require"
        self._hosts = _hosts_in(parameters.pop("host", ""), parameters.pop("port", ""))
        self.seconds = int(parameters.pop("connect_timeout", CONNECT_SECONDS)) or None
        """How long each host has to answer."""
        self._keeps_alive = parameters.pop("keepalives", "1") != "0"
        if "keepalives_count" in parameters:
            # Linux ignores the count while there is a time-out.
            parameters.setdefault("tcp_user_timeout", "0")
        self._socket_options = {
            option: int(parameters.pop(name, default)) for name, (option, default) in _SOCKET_OPTIONS.items()
        }
        wanted = parameters.pop("target_session_attrs", None)
        self._kinds_of_server = ["standby", "any"] if wanted == "prefer-standby" else [wanted]
        self._dsn = f"postgresql://?{urlencode(parameters)}"

    async def connect(self, **options: Any) -> Connection:
        """Opens a connection. The options are asyncpg's."""
        # One host at a time, or one that is silent would use up the time of all.
        for kind, (host, port) in product(self._kinds_of_server, self._hosts):
            options |= {"host": host, "port": port, "target_session_attrs": kind, "timeout": self.seconds}
            try:
                connection: Connection = await asyncpg.connect(self._dsn, ssl=self._tls, **options)
            except _TRY_THE_NEXT_HOST as error:
                failure = error
            else:
                self._enable_keepalive(socket_of(connection))
                return connection
        if self._asks_for_channel_binding and isinstance(failure, ssl.SSLCertVerificationError):
            raise refused(
                "channel_binding=require",
                f"is met by checking the server's certificate, which failed: {failure.verify_message}. "
                "Give its authority's certificate as sslrootcert, or take channel_binding out.",
            ) from failure
        raise failure

    def _enable_keepalive(self, link: socket.socket) -> None:
        """Turns keep-alives on, or a writer would wait for ever on a machine that vanished in a fail-over."""
        if self._keeps_alive and link.family != socket.AF_UNIX:
            link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in self._socket_options.items():
                # Only Linux has them all.
                if value and hasattr(socket, option):
                    link.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)


def _hosts_in(host_list: str, port_list: str) -> list[tuple[str | None, int]]:
    hosts, ports = host_list.split(","), [each or "5432" for each in port_list.split(",")]
    if any(host.startswith("@") for host in hosts):
        raise refused("host", "cannot be an abstract socket. Give the socket's folder.")
    if not all(re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16 for port in ports):
        raise refused("port", "must be from 1 to 65535.")
    if len(ports) not in (1, len(hosts)):
        raise refused("port", "must be one number, or one for each host.")
    return [(host or None, int(ports[index % len(ports)])) for index, host in enumerate(hosts)]
