"""Ports that cross between the crew's network and the person's."""

from __future__ import annotations

import contextlib
import errno
import os
import re
import socket
import sys
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ocrew_guard.core.files import read_bytes, read_text
from ocrew_guard.core.people import AGENT_VARIABLE
from ocrew_guard.sandbox import relay
from ocrew_guard.sandbox.holder import Holder

LOOPBACKS = ("127.0.0.1", "::1")
LISTENING = "0A"  # a socket's state in /proc/net/tcp
PARENT = re.compile(r"(?m)^PPid:\s*(\d+)")


class TcpSocket(NamedTuple):
    address: str
    port: int
    listening: bool
    inode: int


def family_of(address: str) -> int:
    return socket.AF_INET6 if ":" in address else socket.AF_INET


def tcp_sockets(pid: int) -> Iterator[TcpSocket]:
    """Those of the network that this process is in."""
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        for line in read_text(f"/proc/{pid}/net/{table}").splitlines()[1:]:
            fields = line.split()
            digits, _, port = fields[1].partition(":")
            words = (int(digits[start : start + 8], 16) for start in range(0, len(digits), 8))
            address = socket.inet_ntop(family, b"".join(word.to_bytes(4, sys.byteorder) for word in words))
            yield TcpSocket(address, int(port, 16), fields[3] == LISTENING, int(fields[9]))


def connect_inside(holder: Holder, candidates: tuple[str, ...], port: int) -> socket.socket:
    for address in candidates:
        with contextlib.suppress(OSError), contextlib.ExitStack() as on_failure:
            server = on_failure.enter_context(holder.socket(family_of(address)))
            server.connect((address, port))
            on_failure.pop_all()
            return server
    raise ConnectionRefusedError(f"none of the crew's programs listens on port {port}")


def role_of_caller(holder: Holder, port: int) -> str:
    """The role whose command made the connection that comes from this port, or nothing."""
    links = {f"socket:[{found.inode}]" for found in tcp_sockets(holder.pid) if found.port == port}
    for process in holder.processes():
        with contextlib.suppress(OSError):
            if links.intersection(_open_files(process)):
                return _role_of(process)
    return ""


def _open_files(process: str) -> Iterator[str]:
    for descriptor in os.listdir(f"{process}/fd"):
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(f"{process}/fd/{descriptor}")


def _role_of(process: str) -> str:
    """Test runners such as tox clear the environment, so a process's ancestors are asked too."""
    while os.path.isdir(process):
        for entry in os.fsdecode(read_bytes(f"{process}/environ")).split("\0"):
            if entry.startswith(f"{AGENT_VARIABLE}="):
                return entry.partition("=")[2]
        parent = PARENT.search(read_text(f"{process}/status"))
        if not parent:
            break
        process = os.path.join(os.path.dirname(process), parent[1])
    return ""


class DevServers:
    """Shows each port on which a command listens at the same port of the person's localhost."""

    def __init__(self, holder: Holder) -> None:
        self.holder = holder
        self.shown: dict[int, list[socket.socket]] = {}

    def update(self, gateways_own: set[int]) -> None:
        """`gateways_own` holds the inodes of the listeners that no command made."""
        listening = {}
        if self.holder.processes():  # the kernel's table is slow to read
            for found in tcp_sockets(self.holder.pid):
                if found.listening and found.inode not in gateways_own:
                    listening[found.port] = found.address
        for port in self.shown.keys() - listening.keys():
            for listener in self.shown.pop(port):
                relay.stop(listener)
        for port in listening.keys() - self.shown.keys():
            with contextlib.suppress(OSError):  # the person is using this port
                self.shown[port] = _listen_on_localhost(port)
                for listener in self.shown[port]:
                    relay.serve(listener, partial(self._pass_in, listening[port], port))

    def _pass_in(self, address: str, port: int, client: socket.socket) -> None:
        with connect_inside(self.holder, (address, *LOOPBACKS), port) as server:
            relay.join(client, server)


def _listen_on_localhost(port: int) -> list[socket.socket]:
    """On both addresses or on neither: `localhost` must not lead to two different servers."""
    listeners = [socket.create_server(("127.0.0.1", port))]
    try:
        listeners.append(socket.create_server(("::1", port), family=socket.AF_INET6))
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            listeners[0].close()
            raise
    return listeners
