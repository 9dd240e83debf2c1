"""Opened ports and hosts, for programs that know no proxy, such as a database's client.

Each gets a listener in the crew's network, at the address where a program will look for it.
"""

from __future__ import annotations

import contextlib
import fcntl
import ipaddress
import socket
import struct
from collections.abc import Mapping
from functools import partial
from typing import Callable

from ocrew_guard.sandbox import addresses, ports, proxy, relay
from ocrew_guard.sandbox.addresses import Target
from ocrew_guard.sandbox.confinement import Network
from ocrew_guard.sandbox.holder import Holder

# Opened names get addresses from this one on.
FIRST_ALIAS = ipaddress.IPv4Address("127.77.0.1")
SIOCSIFADDR = 0x8916


def targets(network: Network) -> set[Target]:
    """What can have a listener: one port, on localhost or at one name or IPv4 address."""
    found = {Target("localhost", port) for port in network.ports}
    for text in network.hosts:
        with contextlib.suppress(ValueError):
            target = addresses.parse(text)
            is_pattern_or_ipv6 = "*" in target.host or ":" in target.host
            if target.port and not is_pattern_or_ipv6 and not addresses.is_localhost(target.host):
                found.add(target)
    return found


class Bridges:
    def __init__(
        self, holder: Holder, networks: Mapping[str, Network], refuse: Callable[[str, Target, str], str]
    ) -> None:
        self.holder = holder
        self.networks = networks
        self.refuse = refuse
        self.listeners: dict[tuple[str, Target], socket.socket] = {}
        self.aliases: dict[str, str] = {}

    def update(self) -> None:
        wanted = {target for network in self.networks.values() for target in targets(network)}
        for address, target in list(self.listeners):
            if target not in wanted:
                relay.stop(self.listeners.pop((address, target)))
        for target in wanted:
            for address in self._addresses(target.host):
                if (address, target) not in self.listeners:
                    with contextlib.suppress(OSError):  # one of the crew's programs is using the port
                        self._listen(address, target)

    def host_lines(self) -> str:
        """What the commands' /etc/hosts needs."""
        return "".join(f"{address} {name}\n" for name, address in self.aliases.items())

    def _addresses(self, host: str) -> tuple[str, ...]:
        if host == "localhost":
            return ports.LOOPBACKS
        if host.replace(".", "").isdigit():
            return (host,)
        if host not in self.aliases:
            self.aliases[host] = str(FIRST_ALIAS + len(self.aliases))
        return (self.aliases[host],)

    def _listen(self, address: str, target: Target) -> None:
        with contextlib.ExitStack() as on_failure:
            listener = on_failure.enter_context(self.holder.socket(ports.family_of(address)))
            if address == target.host:
                # Give the crew's loopback device this address too.
                label = f"lo:{socket.inet_aton(address).hex()}".encode()
                request = struct.pack("16sHH4s16x", label, socket.AF_INET, 0, socket.inet_aton(address))
                fcntl.ioctl(listener, SIOCSIFADDR, request)
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind((address, target.port))
            relay.serve(listener, partial(self._pass_out, target))
            on_failure.pop_all()
        self.listeners[address, target] = listener

    def _pass_out(self, target: Target, client: socket.socket) -> None:
        # All roles share the network, so a port that is open to only some needs to know who is calling.
        closed_to = [role for role, network in list(self.networks.items()) if target not in targets(network)]
        if closed_to:
            role = ports.role_of_caller(self.holder, client.getpeername()[1])
            if role in closed_to or role not in self.networks:
                self.refuse(role, target, "is open only to other roles")
                return
        with socket.create_connection(target, proxy.SECONDS_TO_CONNECT) as server:
            relay.join(client, server)
