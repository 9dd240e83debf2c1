"""What a worker does while it waits for its next request."""

from __future__ import annotations

import contextlib
import os
import select
import socket

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import installing
from ocrew_guard.ledger import claim_mark
from ocrew_guard.tracking import midcall

SECONDS_BESIDE_CLAIMS = 0.5


def watch(root: str, until_readable: socket.socket) -> None:
    """Keep what is saved during commands, and put the check of claims back if a hook manager displaces it."""
    # Most requests follow the last one so soon that not even the first step is taken.
    if _is_readable_within(until_readable, midcall.SECONDS_BETWEEN_STEPS):
        return
    with contextlib.suppress(GuardError, OSError):  # the next request meets the same error, and reports it
        watcher = midcall.Watcher(Project(root))
        pause = _step(watcher)
        while pause and not _is_readable_within(until_readable, pause):
            pause = _step(watcher)


def _step(watcher: midcall.Watcher) -> float | None:
    """Returns the seconds until the next step, or None if nothing needs watching."""
    pause = watcher.step()
    if not os.path.exists(claim_mark.path_of(watcher.project)):
        return pause
    installing.repair(watcher.project)
    return pause or SECONDS_BESIDE_CLAIMS


def _is_readable_within(channel: socket.socket, seconds: float) -> bool:
    readable, _, _ = select.select([channel], [], [], seconds)
    return bool(readable)
