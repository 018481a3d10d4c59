"""Decides which addresses a sandbox may reach."""

import socket
from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import urlsplit

import psutil

_GLOBAL_IPV6 = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_NEVER_PUBLIC = (
    # Azure serves its machines' configuration here.
    ip_network("168.63.129.16/32"),
    # Oracle Cloud's metadata has been here, and not every Python knows that the range is reserved.
    ip_network("192.0.0.0/24"),
    # Teredo and 6to4 carry an IPv4 address inside.
    ip_network("2001::/32"),
    ip_network("2002::/16"),
)


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def of_url(cls, url: str) -> "Address | None":
        """Returns the address of an http or https URL, or of `//host:port`."""
        try:
            parts = urlsplit(url.strip())
            port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
        except ValueError:
            return None
        return cls(parts.hostname.rstrip("."), port) if parts.hostname and port else None

    @property
    def loopback_ip(self) -> str | None:
        """The host as an IP address, if it names this machine's loopback."""
        if self.host in ("localhost", "0.0.0.0"):
            return "127.0.0.1"
        try:
            return self.host if ip_address(self.host).is_loopback else None
        except ValueError:
            return None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_public(text: str, own: Collection[IPv4Network | IPv6Network]) -> bool:
    """Whether an IP address is on the internet, and in none of this host's `own` networks."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in _NAT64:
            address = IPv4Address(int(address) & 0xFFFFFFFF)
        elif address not in _GLOBAL_IPV6:
            return False
    is_local = any(address in network for network in (*_NEVER_PUBLIC, *own))
    return address.is_global and not (address.is_multicast or is_local)


def own_networks() -> list[IPv4Network | IPv6Network]:
    """Returns the networks of this host's interfaces. A rented server's, or a home's on IPv6, look public."""
    everything = (each for of_one in psutil.net_if_addrs().values() for each in of_one)
    return [
        ip_network((each.address.partition("%")[0], _prefix_length(each.address, each.netmask)), strict=False)
        for each in everything
        if each.family in (socket.AF_INET, socket.AF_INET6)
    ]


def _prefix_length(address: str, netmask: str | None) -> int:
    return int(ip_address(netmask)).bit_count() if netmask else ip_address(address).max_prefixlen
