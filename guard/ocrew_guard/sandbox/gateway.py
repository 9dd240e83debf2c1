"""The process that joins a crew's commands to the outside. Each OpenCode has one for each clone.

It owns the holder, a proxy for each role, the ports that cross between the two networks, and the prepared
mounts. It ends with OpenCode, with the holder, when its socket is removed, or when OpenCode has closed the
clone and no command is left running. The next command starts another.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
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
from ocrew_guard.sandbox.advice import closed_host
from ocrew_guard.sandbox.bridges import Bridges
from ocrew_guard.sandbox.confinement import Network
from ocrew_guard.sandbox.gateway_protocol import Admission, Admit, Prepared, Question, Setup, Status
from ocrew_guard.sandbox.holder import Holder
from ocrew_guard.sandbox.prepared_mounts import PreparedMounts
from ocrew_guard.sandbox.uncovered import Lookout

SECONDS_BETWEEN_CHECKS = 0.2
SECONDS_TO_ASK = 5
MOST_REFUSALS_KEPT = 20


class Gateway:
    """As it is on macOS: commands share the person's localhost, and each has only a process group."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.open_projects: set[str] = set()  # those that have run a command, by their roots
        self.was_left = False
        self.refusals_lock = threading.Lock()  # each connection has a thread of its own
        # Each of these is by role.
        self.networks: dict[str, Network] = {}
        self.proxies: dict[str, socket.socket] = {}
        self.refused: dict[str, list[str]] = {}

    def answer(self, client: socket.socket) -> None:
        client.settimeout(SECONDS_TO_ASK)
        with client, client.makefile("rb") as lines:
            question = decode(Question, json.loads(lines.readline()))
            if self.is_usable():
                client.sendall(json.dumps(encode(self._answer_to(question))).encode() + b"\n")

    def _answer_to(self, question: Question) -> Admission | Prepared | Status:
        if question.admit:
            self.open_projects.add(question.admit.root)
            return self.admit(question.admit)
        if question.prepare:
            return self.prepare(question.prepare.mounts_file)
        if question.inquire:
            return self.status(question.inquire.role)
        if question.leave:
            self.open_projects.discard(question.leave.root)
            self.was_left = True
        return self.status(role="")

    def is_needed(self) -> bool:
        if not (os.path.exists(self.setup.socket) and self.is_usable()):
            return False
        return not self.was_left or bool(self.open_projects) or self.has_processes()

    def admit(self, command: Admit) -> Admission:
        role = command.role
        self.networks[role] = command.network
        if role not in self.proxies:
            listener = self.new_socket()
            listener.bind(("127.0.0.1", 0))
            self.proxies[role] = listener
            relay.serve(listener, partial(self._proxy, role))
        _, proxy_port = self.proxies[role].getsockname()
        return Admission(holder=0, abilities=self.setup.abilities, proxy_port=proxy_port, host_lines="")

    def prepare(self, mounts_file: str) -> Prepared:
        return Prepared(link="")

    def status(self, role: str) -> Status:
        with self.refusals_lock:
            refused = self.refused.pop(role, [])
        return Status(holder=0, crews_ports=[], refused=refused, has_processes=self.has_processes())

    def refuse(self, role: str, target: Target, reason: str) -> str:
        """Remember a refused connection until the role's command ends, and return the words for it."""
        refusal = closed_host(target, reason, role)
        with self.refusals_lock:
            kept = self.refused.setdefault(role, [])
            if refusal not in kept and len(kept) < MOST_REFUSALS_KEPT:
                kept.append(refusal)
        return refusal

    def is_usable(self) -> bool:
        return True

    def new_socket(self) -> socket.socket:
        """A socket in the network that commands are in."""
        return socket.socket()

    def connect_locally(self, role: str, target: Target) -> socket.socket:
        return socket.create_connection(("localhost", target.port))

    def has_processes(self) -> bool:
        return any(_signal_group(group, 0) for group in self._process_groups())

    def keep_up(self) -> None:
        """Called several times a second."""
        for group in self._process_groups():
            if not _signal_group(group, 0):
                os.remove(os.path.join(self.setup.folder, str(group)))

    def end(self) -> None:
        for group in self._process_groups():
            _signal_group(group, signal.SIGKILL)

    def _process_groups(self) -> list[int]:
        """Each command leaves a file that is named after its process group."""
        return [int(name) for name in os.listdir(self.setup.folder) if name.isdigit()]

    def _proxy(self, role: str, client: socket.socket) -> None:
        connect_locally, refuse = partial(self.connect_locally, role), partial(self.refuse, role)
        proxy.handle(client, self.networks[role], connect_locally, refuse)


class LinuxGateway(Gateway):
    """Commands are in the holder's private network and process list."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        try:
            self.holder = Holder(setup.layers)
        except GuardError:
            self.holder = Holder()  # layers need bubblewrap 0.10; without them the crew's caches begin empty
        self.dev_servers = ports.DevServers(self.holder)
        self.bridges = Bridges(self.holder, self.networks, self.refuse)
        self.mounts = PreparedMounts(self.holder.pid)
        self.lookout = Lookout(self.holder)

    def admit(self, command: Admit) -> Admission:
        self.lookout.secret_files.update(command.secret_files)
        # The bridges go first, so that the role's proxy cannot take a port that one of them needs.
        self.networks[command.role] = command.network
        self.bridges.update()
        admission = super().admit(command)
        return admission._replace(holder=self.holder.pid, host_lines=self.bridges.host_lines())

    def prepare(self, mounts_file: str) -> Prepared:
        return Prepared(self.mounts.link_for(mounts_file))

    def status(self, role: str) -> Status:
        status = super().status(role)._replace(holder=self.holder.pid, crews_ports=[*self.dev_servers.shown])
        if role:
            status = status._replace(uncovered=sorted(self.lookout.uncovered))
            self.lookout.uncovered.clear()
        return status

    def is_usable(self) -> bool:
        return self.holder.alive()

    def new_socket(self) -> socket.socket:
        return self.holder.socket()

    def connect_locally(self, role: str, target: Target) -> socket.socket:
        """To a command, localhost is the crew's own, except for the ports that a person has opened."""
        if target.port in self.networks[role].ports:
            return super().connect_locally(role, target)
        return ports.connect_inside(self.holder, ports.LOOPBACKS, target.port)

    def has_processes(self) -> bool:
        return bool(self.holder.processes())

    def keep_up(self) -> None:
        self.mounts.close_outdated()
        self.lookout.check()
        own_listeners = [*self.proxies.values(), *self.bridges.listeners.values()]
        self.dev_servers.update({os.fstat(listener.fileno()).st_ino for listener in own_listeners})

    def end(self) -> None:
        self.holder.end()


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def _answer_for(seconds: float, gateway: Gateway, control: socket.socket) -> None:
    deadline = time.monotonic() + seconds
    while (left := deadline - time.monotonic()) > 0:
        asking, _, _ = select.select([control], [], [], left)
        if asking:
            with contextlib.suppress(OSError, ValueError):  # the guard that asked was killed
                client, _ = control.accept()
                gateway.answer(client)


def main() -> None:
    """Closes its output once it is ready. Whatever it wrote there is the reason why it could not start."""
    setup = decode(Setup, json.loads(sys.argv[-1]))
    owner = processes.identify(setup.owner)
    gateway = LinuxGateway(setup) if setup.private_network else Gateway(setup)
    control = socket.socket(socket.AF_UNIX)
    control.bind(setup.socket)
    control.listen(socket.SOMAXCONN)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    for parent in setup.crews_parents:
        threading.Thread(target=folders.remove_abandoned, args=[parent], daemon=True).start()
    with control, contextlib.suppress(OSError):  # the holder may die during a check
        while processes.alive(owner) and gateway.is_needed():
            with contextlib.suppress(OSError):
                gateway.keep_up()
            _answer_for(SECONDS_BETWEEN_CHECKS, gateway, control)
    gateway.end()
    folders.remove(setup.folder)
    folders.remove(setup.layers_folder)
