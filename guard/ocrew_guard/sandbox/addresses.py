"""Which hosts and addresses a command may connect to. Nothing here touches the network."""

from __future__ import annotations

import fnmatch
import ipaddress
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.sandbox.confinement import Network

# Not `is_global`: that also closes the ranges in which VPN clients and caches stand in for public hosts.
PRIVATE = tuple(
    ipaddress.ip_network(block)
    for block in (
        *("0.0.0.0/8", "127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),
        *("169.254.0.0/16", "192.0.0.0/24", "168.63.129.16/32"),  # where clouds hand out credentials
        *("224.0.0.0/3", "::/96", "64:ff9b:1::/48", "fc00::/7", "fe80::/9", "ff00::/8"),
    )
)
NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Target(NamedTuple):
    host: str
    port: int  # 0 in a pattern that means every port

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}" if self.port else host


def parse(text: str, default_port: int = 0) -> Target:
    """Reads NAME, NAME:PORT, an IPv6 address, and [ADDRESS]:PORT. Raises ValueError."""
    host, port = text, ""
    if text.startswith("["):
        host, _, rest = text[1:].partition("]")
        if rest and not rest.startswith(":"):
            raise ValueError(f"{text!r} is not a host")
        port = rest.removeprefix(":")
    elif text.count(":") == 1:
        host, _, port = text.partition(":")
    host = host.lower().rstrip(".")
    if not host or not all(character.isalnum() or character in ".-_:*" for character in host):
        raise ValueError(f"{text!r} is not a host")
    if port and not (port.isdecimal() and 0 < int(port) < 65536):
        raise ValueError(f"{text!r} has no valid port")
    if ":" in host:
        host = str(ipaddress.IPv6Address(host))
    return Target(host, int(port or default_port))


def is_listed(target: Target, patterns: Iterable[str]) -> bool:
    for text in patterns:
        try:
            pattern = parse(text)
        except ValueError:
            continue  # what is not a host opens nothing
        if pattern.port in (0, target.port) and fnmatch.fnmatchcase(target.host, pattern.host):
            return True
    return False


def is_private(text: str) -> bool:
    address = ipaddress.ip_address(text.partition("%")[0])
    if isinstance(address, ipaddress.IPv6Address):
        if address in NAT64:
            address = ipaddress.IPv4Address(address.packed[-4:])
        else:
            address = address.ipv4_mapped or address.sixtofour or address
    return any(address in block for block in PRIVATE)


def is_localhost(host: str) -> bool:
    return host in ("localhost", "127.0.0.1", "::1", "0.0.0.0") or host.endswith(".localhost")


def may_reach(network: Network, target: Target, private: bool) -> bool:
    """Whether a host is open at an address of this kind."""
    by_kind = network.mirrors if private else network.public_hosts
    return is_listed(target, network.hosts + by_kind)
