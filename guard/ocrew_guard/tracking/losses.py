"""The person's work that the crew removed or overwrote, and which copy holds it."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.tracking import saves

DAYS_KEPT = 30
# The last two are only kept in case, and are not reported.
How = Literal["removed", "overwritten", "staged", "undone"]


class Loss(NamedTuple):
    path: str
    digest: str  # names the copy
    mode: int
    how: How
    role: str
    at: float
    certain: bool  # False if a command of the crew may itself have written that version
    open: bool = True  # until it is back, or the person has dismissed it

    @property
    def id(self) -> str:
        return self.digest[1:9]


def _file(project: Project) -> str:
    return os.path.join(saves.folder(project), "losses.json")


def load(project: Project) -> list[Loss]:
    """Oldest first."""
    return [Loss(*row) for row in json.loads(read_text(_file(project)) or "[]")]


def oldest_kept() -> float:
    return time.time() - DAYS_KEPT * 86400


def store(project: Project, losses: Iterable[Loss]) -> None:
    """One that is still open is kept at any age."""
    oldest = oldest_kept()
    kept = [loss for loss in losses if loss.open or loss.at > oldest]
    latest = {(loss.path, loss.digest): loss for loss in sorted(kept, key=lambda loss: loss.open)}
    write_atomically(_file(project), json.dumps(sorted(latest.values(), key=lambda loss: loss.at)), 0o600)


def still_open(project: Project) -> list[Loss]:
    return [loss for loss in load(project) if loss.open]
