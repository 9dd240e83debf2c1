"""What still has to reach the forge, read from the guard's ledger and kept in a file beside it."""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ocrew_guard import ledger
from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import decode, encode
from ocrew_guard.ledger.workflow_events import Published
from ocrew_sync.core.errors import OcrewError

FORMAT = 1


class Proposal(NamedTuple):
    """A pull request that the crew has asked for."""

    branch: str
    commit: str
    base: str
    title: str
    summary: str
    by_hand: list[str]
    issue: int = 0
    partial: bool = False
    plan: str = ""


class Closing(NamedTuple):
    """The decision on an escalation whose issue was closed on the forge, and who wrote it."""

    by: str
    decision: str


@dataclass
class Link:
    """The issue of a plan or an escalation."""

    number: int
    url: str
    topic: str
    epic: int | None = None
    plan: str | None = None
    resolved: bool = False
    closed: Closing | None = None


@dataclass
class Outbox:
    """`offset` is how far the ledger has been read. `pulls` are by branch, and `issues` by an item's id."""

    format: int
    repository: str
    offset: int = 0
    pending: list[Published] = field(default_factory=list)
    pulls: dict[str, Proposal] = field(default_factory=dict)
    issues: dict[str, Link] = field(default_factory=dict)


@contextmanager
def opened(project: Project, repository: str) -> Iterator[Outbox]:
    """Up to date with the ledger. Locked across processes, and saved however the block ends."""
    file = Path(project.state_dir, "forge.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        stored = _load(file)
        before = encode(stored)
        outbox = Outbox(FORMAT, repository)
        if stored and stored.repository == repository:
            outbox = stored
        _queue_new_events(outbox, project)
        if stored and urlsplit(stored.repository).hostname != urlsplit(repository).hostname:
            # The project has moved to another server, where the old issue numbers mean other issues.
            outbox.pending = [item._replace(epic=None, issue=None) for item in outbox.pending]
        try:
            yield outbox
        finally:
            after = encode(outbox)
            if after != before:
                write_atomically(str(file), json.dumps(after, indent=1))


def _load(file: Path) -> Outbox | None:
    try:
        stored = dict(json.loads(file.read_bytes()))
        if stored.get("format") != FORMAT:
            raise OcrewError("This was written by another version of ocrew. Update ocrew.", file)
        return decode(Outbox, stored)
    except (FileNotFoundError, ValueError, TypeError):
        # The file can be rebuilt: the ledger has every item, and markers on the forge show which arrived.
        return None


def ledger_size(project: Project) -> int:
    try:
        return os.path.getsize(ledger.path_of(project))
    except FileNotFoundError:
        return 0


def _queue_new_events(outbox: Outbox, project: Project) -> None:
    if ledger_size(project) < outbox.offset:
        outbox.offset = 0
    items, outbox.offset = ledger.since(project, Published, outbox.offset)
    for item in items:
        _queue(outbox.pending, item)


def _queue(pending: list[Published], item: Published) -> None:
    """A revision takes the place of a version that is still waiting."""
    for place, earlier in enumerate(pending):
        if (earlier.topic, earlier.id) == (item.topic, item.id):
            pending[place] = item
            return
    pending.append(item)
