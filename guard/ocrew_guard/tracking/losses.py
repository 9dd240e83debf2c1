"""The person's work that the crew removed or overwrote, and which copy holds it."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.tracking import saves

FILE = "losses.json"
DAYS_KEPT = 30
# The last four are kept only as a precaution: a version that was only staged, one that an agent took back,
# one that an agent took as its own, and one that was written and destroyed while a command ran.
How = Literal["removed", "overwritten", "staged", "undone", "taken", "midcall"]
# Of each of the last two kinds, which a generator can make by the thousand.
MOST_GENERATED_VERSIONS = 200


class Loss(NamedTuple):
    path: str
    digest: str  # names the copy
    mode: int
    how: How
    role: str
    at: float
    certain: bool  # False if a command of the crew may itself have written that version
    open: bool = True  # it is reported until it is back, or until the person dismisses it

    @property
    def id(self) -> str:
        return self.digest[1:9]


def precaution(path: str, digest: str, mode: int, how: How, role: str) -> Loss:
    """A version that stays in the saves for a while, but is not reported."""
    return Loss(path, digest, mode, how, role, time.time(), certain=False, open=False)


def load(project: Project) -> list[Loss]:
    """Oldest first."""
    saves.require_known_format(project)
    return [Loss(*row) for row in saves.read_json(project, FILE)]


def oldest_kept() -> float:
    return time.time() - DAYS_KEPT * 86400


def store(project: Project, losses: Iterable[Loss]) -> None:
    """A version is listed once, as open if it is both open and closed. An open loss is kept at any age."""
    oldest = oldest_kept()
    kept = {}
    for loss in sorted(losses, key=lambda loss: loss.open):
        if loss.open or loss.at > oldest:
            kept[loss.path, loss.digest] = loss
    in_order = sorted(kept.values(), key=lambda loss: loss.at)
    too_many = set()
    for how in ("taken", "midcall"):
        too_many.update([loss for loss in in_order if loss.how == how][:-MOST_GENERATED_VERSIONS])
    in_order = [loss for loss in in_order if loss not in too_many]
    saves.write_json(project, FILE, in_order, drops_earlier=True)


def add(project: Project, new: list[Loss]) -> None:
    if new:
        store(project, [*new, *load(project)])


def still_open(project: Project) -> list[Loss]:
    return [loss for loss in load(project) if loss.open]
