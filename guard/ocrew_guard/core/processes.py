"""Whether the process that took something is still there."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from ocrew_guard.core.files import read_text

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
    if process.host != _host():
        return time.time() - process.seen < SECONDS_TRUSTED_ELSEWHERE
    try:
        os.kill(process.pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    state, started = _status(process.pid)
    return state != "Z" and started == process.started


def _host() -> str:
    return os.uname().nodename


def _status(pid: int) -> tuple[str, str]:
    """The state and start time, which tells a reused id apart. Both are empty without /proc."""
    try:
        fields = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    except ProcessLookupError:
        return "Z", ""
    return (fields[0], fields[19]) if fields else ("", "")
