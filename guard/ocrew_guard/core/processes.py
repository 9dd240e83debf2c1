"""Whether the process that took something is still there."""

from __future__ import annotations

import os
import time
from typing import Any

from ocrew_guard.core.files import read_text

# A process on another machine or in another container cannot be asked.
SECONDS_TRUSTED_ELSEWHERE = 12 * 3600


def identify(pid: int) -> dict[str, Any]:
    return {"pid": pid, "host": _host(), "started": _status(pid)[1], "seen": time.time()}


def alive(identity: dict[str, Any]) -> bool:
    if identity["host"] != _host():
        return bool(time.time() - identity["seen"] < SECONDS_TRUSTED_ELSEWHERE)
    try:
        os.kill(identity["pid"], 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    state, started = _status(identity["pid"])
    return bool(state != "Z" and started == identity["started"])


def _host() -> str:
    return os.uname().nodename


def _status(pid: int) -> tuple[str, str]:
    """The state and start time, which tells a reused id apart. Both are empty without /proc."""
    try:
        fields = read_text(f"/proc/{pid}/stat").rpartition(")")[2].split()
    except ProcessLookupError:
        return "Z", ""
    return (fields[0], fields[19]) if fields else ("", "")
