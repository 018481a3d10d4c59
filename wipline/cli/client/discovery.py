"""Finds the server that a command should call, and the token to send it."""

import ipaddress
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from wipline.cli import address
from wipline.cli.client.failures import Failure, Unreachable

TOKEN_VARIABLES = ("WIPLINE_AGENT_TOKEN", "WIPLINE_TOKEN")


@dataclass(frozen=True)
class Server:
    """A server's URL, with the token for it and where that token came from."""

    url: str
    token: str = field(repr=False)
    token_source: str
    may_use_proxy: bool


def find_server(given_url: str | None, data_dir: Path) -> Server:
    """Returns the server at --url, or else the data folder's.

    The folder's token goes only to its own server.
    """
    data_dir = data_dir.expanduser()
    own_url = address.read_url(data_dir)
    if not (url := _base_of(given_url) if given_url else own_url):
        raise Unreachable(f"No server is running on {data_dir}. Start `wipline serve`, or give --url.")
    for variable in TOKEN_VARIABLES:
        if token := os.environ.get(variable, "").strip():
            host = (urlsplit(url).hostname or "").removesuffix(".")
            is_local = url == own_url or is_loopback(host) or host.endswith(".localhost")
            return Server(url, _checked(token, variable), variable, may_use_proxy=not is_local)
    if not (own_url and _is_same(url, own_url)):
        raise Unreachable(
            f"{url} is not a running server of {data_dir}, so that folder's token is not sent to it. "
            "Start `wipline serve`, or set WIPLINE_TOKEN."
        )
    file = data_dir / "owner-token"
    try:
        token = file.read_text("utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise Failure(f"Cannot read {file}: {error.strerror}. Set WIPLINE_TOKEN.") from None
    return Server(own_url, _checked(token, str(file)), str(file), may_use_proxy=False)


def _base_of(text: str) -> str:
    url = text.strip().rstrip("/").removesuffix("/graphql").removesuffix("/mcp")
    try:
        parts = urlsplit(url)
        if parts.hostname and parts.port != 0 and re.fullmatch(r"(?i:https?)://[^\s@?#]+", url):
            return url
    except ValueError:
        pass
    raise Failure("--url or WIPLINE_URL is not like http://127.0.0.1:8420.")


def _checked(token: str, source: str) -> str:
    # The HTTP library would refuse it too, in a message that quotes it.
    if not (token and token.isascii() and token.isprintable()):
        raise Failure(f"{source} does not hold a token.")
    return token


def _is_same(url: str, own_url: str) -> bool:
    return len({each.lower().replace("//localhost:", "//127.0.0.1:") for each in (url, own_url)}) == 1


def is_loopback(host: str) -> bool:
    """Tells whether a URL's host is this machine, which a proxy could not reach."""
    try:
        number = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return number.is_loopback or number.is_unspecified
