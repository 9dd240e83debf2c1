"""Whether the process that took something is still there."""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ocrew_guard.core.files import read_bytes, read_text

# A process on another machine or in another container cannot be asked.
SECONDS_TRUSTED_ELSEWHERE = 12 * 3600


class Process(NamedTuple):
    pid: int
    host: str
    started: str
    seen: float


def identify(pid: int) -> Process:
    _, started = _status(pid)
    return Process(pid, _host(), started, seen=time.time())


def alive(process: Process | None) -> bool:
    if process is None:
        return False
    if process.host not in (_host(), os.uname().nodename):  # older ledgers hold the host name
        return time.time() - process.seen < SECONDS_TRUSTED_ELSEWHERE
    try:
        os.kill(process.pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    state, started = _status(process.pid)
    return state != "Z" and started == process.started


def exists(pid: int) -> bool:
    return alive(identify(pid))


@contextlib.contextmanager
def group_ended_afterwards(group: int) -> Iterator[None]:
    """Kill a process group when the block is left, and also if this process is killed inside it."""
    # Either closes the pipe on which the shell waits.
    command = ["/bin/sh", "-c", 'read -r _; kill -s KILL -- "-$1"', "sh", str(group)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
    ):
        yield


@cache
def _host() -> str:
    """Names the machine and its list of processes. Its host name would not do: that follows the network."""
    if sys.platform == "darwin":
        hardware, no_time_limit = ctypes.create_string_buffer(16), (ctypes.c_long * 2)()
        ctypes.CDLL(None).gethostuuid(hardware, no_time_limit)
        identity = hardware.raw
    else:
        identity = read_bytes("/etc/machine-id").strip() or read_bytes("/proc/sys/kernel/random/boot_id")
        with contextlib.suppress(OSError):
            identity += os.readlink(b"/proc/self/ns/pid")
    return hashlib.sha256(identity).hexdigest()[:16]


def _status(pid: int) -> tuple[str, str]:
    """The state and start time, which tells a reused id apart. Both are empty without /proc."""
    try:
        fields = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    except ProcessLookupError:
        return "Z", ""
    return (fields[0], fields[19]) if fields else ("", "")
