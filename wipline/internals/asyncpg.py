"""Reaches the socket of an asyncpg connection."""

import socket
from typing import Any


def socket_of(connection: Any) -> socket.socket:
    """Returns the connection's socket, to set TCP keep-alives on it. asyncpg has no option for them."""
    link: socket.socket = connection._transport.get_extra_info("socket")
    return link
