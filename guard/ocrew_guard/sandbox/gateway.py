"""The process that joins a crew's commands to the outside. Each OpenCode has one for each project.

It owns the holder, a proxy for each role, and the ports that cross between the two networks. It ends with
OpenCode, with the holder, or when its socket is removed, and the next command starts another.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import sys
import threading
import time
from functools import partial

from ocrew_guard.core import processes
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.records import decode, encode
from ocrew_guard.sandbox import folders, ports, proxy, relay
from ocrew_guard.sandbox.addresses import Target
from ocrew_guard.sandbox.bridges import Bridges
from ocrew_guard.sandbox.confinement import Network
from ocrew_guard.sandbox.gateway_client import Answer, Orders, Question
from ocrew_guard.sandbox.hints import closed_host
from ocrew_guard.sandbox.holder import Holder

SECONDS_BETWEEN_LOOKS = 0.2
MOST_REFUSALS_KEPT = 20


class Gateway:
    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self.lock = threading.Lock()
        self.networks: dict[str, Network] = {}
        self.proxies: dict[str, socket.socket] = {}
        self.refused: dict[str, list[str]] = {}
        # Seatbelt has no private network, so there commands share the person's localhost.
        self.holder = _start_holder(orders) if orders.private_network else None
        self.dev_servers = ports.DevServers(self.holder) if self.holder else None
        self.bridges = Bridges(self.holder, self.networks, self.refuse) if self.holder else None

    def answer(self, client: socket.socket) -> None:
        with client.makefile("rb") as lines:
            question = decode(Question, json.loads(lines.readline()))
        if self.holder and not self.holder.alive():
            return
        with self.lock:
            if question.network is None:
                refused = self.refused.pop(question.role, [])
            else:
                refused = []
                self._admit(question.role, question.network)
            proxy_listener = self.proxies.get(question.role)
            answer = Answer(
                holder=self.holder.pid if self.holder else 0,
                can_discard=self.orders.can_discard,
                proxy_port=proxy_listener.getsockname()[1] if proxy_listener else 0,
                host_lines=self.bridges.host_lines() if self.bridges else "",
                crews_ports=list(self.dev_servers.shown) if self.dev_servers else [],
                refused=refused,
                has_processes=self._has_processes(),
            )
        client.sendall(json.dumps(encode(answer)).encode())

    def _has_processes(self) -> bool:
        if self.holder:
            return bool(self.holder.processes())
        return any(_signal_group(int(name), 0) for name in os.listdir(self.orders.folder) if name.isdigit())

    def _admit(self, role: str, network: Network) -> None:
        self.networks[role] = network
        if self.bridges:
            self.bridges.update()
        if role not in self.proxies:
            listener = self.holder.socket() if self.holder else socket.socket()
            listener.bind(("127.0.0.1", 0))
            self.proxies[role] = listener
            relay.serve(listener, partial(self._proxy, role))

    def _proxy(self, role: str, client: socket.socket) -> None:
        proxy.handle(
            client, self.networks[role], partial(self._connect_locally, role), partial(self.refuse, role)
        )

    def _connect_locally(self, role: str, target: Target) -> socket.socket:
        """To a command, localhost is the crew's own, also when it asks the proxy."""
        if self.holder and target.port not in self.networks[role].ports:
            return ports.connect_inside(self.holder, ports.LOOPBACKS, target.port)
        return socket.create_connection(("localhost", target.port))

    def refuse(self, role: str, target: Target, reason: str) -> str:
        refusal = closed_host(target, reason, role)
        with self.lock:
            kept = self.refused.setdefault(role, [])
            if refusal not in kept and len(kept) < MOST_REFUSALS_KEPT:
                kept.append(refusal)
        return refusal

    def look(self) -> None:
        if self.dev_servers and self.bridges:
            with self.lock:
                own = [*self.proxies.values(), *self.bridges.listeners.values()]
                self.dev_servers.update({os.fstat(listener.fileno()).st_ino for listener in own})
            return
        # With no holder to end them, each command leaves a file named after its process group.
        for name in os.listdir(self.orders.folder):
            if name.isdigit() and not _signal_group(int(name), 0):
                os.remove(os.path.join(self.orders.folder, name))

    def end(self) -> None:
        if self.holder:
            self.holder.end()
            return
        for name in filter(str.isdigit, os.listdir(self.orders.folder)):
            _signal_group(int(name), signal.SIGKILL)


def _start_holder(orders: Orders) -> Holder:
    try:
        return Holder(orders.layers)
    except GuardError:
        return Holder()  # overlays need bubblewrap 0.10, and without them the crew's caches begin empty


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def main() -> None:
    """Closes its output once it is ready. Whatever it wrote there is the reason why it could not start."""
    orders = decode(Orders, json.loads(sys.argv[-1]))
    owner = processes.identify(orders.owner)
    gateway = Gateway(orders)
    control = socket.socket(socket.AF_UNIX)
    control.bind(orders.socket)
    relay.serve(control, gateway.answer)
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    for all_crews in orders.all_crews:
        threading.Thread(target=folders.remove_abandoned, args=[all_crews], daemon=True).start()
    while processes.alive(owner) and os.path.exists(orders.socket):
        if gateway.holder and not gateway.holder.alive():
            break
        with contextlib.suppress(OSError):
            gateway.look()
        time.sleep(SECONDS_BETWEEN_LOOKS)
    gateway.end()
    folders.remove(orders.folder)
    folders.remove(orders.work)
