"""The process that keeps one private network and one list of processes alive for all of a crew's commands."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError
from ocrew_guard.sandbox.bubblewrap import program

NAMESPACES = ("--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--as-pid-1")
# A socket stays in the network where it was made, so this only makes sockets and hands them out.
# As process 1 it gets no signal from the crew's commands, and when it ends the kernel ends them all.
PROGRAM = """
import signal, socket
signal.signal(signal.SIGINT, signal.SIG_DFL)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
line = socket.socket(fileno=0)
line.send(b".")
while family := line.recv(1):
    try:
        with socket.socket(family[0]) as made:
            socket.send_fds(line, [b"."], [made.fileno()])
    except OSError:
        line.send(b".")
"""


class Layer(NamedTuple):
    """A cache of the crew's through which the person's shows, and stays as it is."""

    persons: str
    crews: str
    work: str  # an empty folder that the kernel needs


class Holder:
    def __init__(self, layers: Sequence[Layer] = ()) -> None:
        self._lock = threading.Lock()
        self._line, far_end = socket.socketpair()
        arguments = [program("bwrap"), *NAMESPACES, "--dev-bind", "/", "/", "--proc", "/proc"]
        for layer in layers:
            arguments += ["--overlay-src", layer.persons, "--overlay", layer.crews, layer.work, layer.crews]
        reader, writer = os.pipe()
        with far_end, open(reader, "rb") as info:
            self._process = subprocess.Popen(
                [*arguments, "--info-fd", str(writer), sys.executable, "-I", "-S", "-c", PROGRAM],
                stdin=far_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                pass_fds=[writer],
                cwd="/",
                env={},
            )
            os.close(writer)
            far_end.close()
            if not self._line.recv(1):
                self._line.close()
                said = self._process.communicate()[1].decode(errors="replace").strip()
                raise GuardError(said.partition("\n")[0] or "bwrap cannot start here")
            self.pid: int = json.load(info)["child-pid"]

    def socket(self, family: int = socket.AF_INET) -> socket.socket:
        """A TCP socket in the crew's network."""
        with self._lock:
            self._line.send(bytes([family]))
            descriptors = socket.recv_fds(self._line, 1, 1)[1]
        if not descriptors:
            raise OSError("the crew's network gave no socket")
        return socket.socket(fileno=descriptors[0])

    def alive(self) -> bool:
        return self._process.poll() is None

    def processes(self) -> list[str]:
        """The folders in /proc of the crew's processes."""
        proc = f"/proc/{self.pid}/root/proc"
        return [f"{proc}/{name}" for name in os.listdir(proc) if name.isdigit() and name != "1"]

    def kill(self, processes: Sequence[str]) -> None:
        """Their ids hold only in the crew's list of processes, so `kill` has to run there."""
        enter = [program("nsenter"), f"--target={self.pid}", "--preserve-credentials", "--user", "--pid"]
        ids = map(os.path.basename, processes)
        subprocess.run([*enter, "/bin/sh", "-c", 'kill -s KILL "$@"', "sh", *ids], capture_output=True)

    def end(self) -> None:
        self._line.close()
        self._process.communicate()
