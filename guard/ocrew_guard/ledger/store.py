"""The append-only file that all worktrees of a clone share: one JSON event a line."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from ocrew_guard.core.duties import Duties
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import locked, stamp
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import Record, decode
from ocrew_guard.core.settings import SHARED
from ocrew_guard.ledger import (  # noqa: F401 (some only register their steps)
    board_steps,
    budget_steps,
    claim_mark,
    gate_steps,
    run_steps,
    snapshots,
    spending,
    steps,
)
from ocrew_guard.ledger.folding import fold_in
from ocrew_guard.ledger.kinds import FORMAT, KINDS, Event, as_json
from ocrew_guard.ledger.state import State

# An event as it is stored.
Entry = dict[str, Any]
# Ends a line that a kill cut short, so that it can never be read as an event.
TORN = b" <torn>\n"
# Every transaction folds the events since the snapshot again.
BYTES_BETWEEN_SNAPSHOTS = 2048
TAIL_BYTES = 256
DAMAGED_LINES_KEPT = 50


class Version(NamedTuple):
    """All that a state depends on."""

    path: str
    stamp: str
    duties: Duties


# The state that this process last built. A tool call asks for it several times.
_latest: dict[Version, State] = {}


class Transaction:
    def __init__(self, project: Project, state: State) -> None:
        self.project = project
        self.state = state
        self.lines: list[str] = []

    def append(self, event: Event) -> None:
        self.append_entry(as_json(event))

    def append_entry(self, fields: Entry) -> None:
        """For an event that arrives as JSON. One that does not fit its record is not written."""
        header = {
            "v": FORMAT,
            "at": round(time.time(), 3),
            "tree": fields.get("tree") or self.project.worktree,
        }
        # The header comes first in the line, and its values replace any that the event has.
        line = json.dumps({**header, **fields, **header}, separators=(",", ":"))
        fold_in(self.state, _duties(self.project), json.loads(line))
        self.lines.append(line + "\n")


def path_of(project: Project) -> str:
    return os.path.join(project.state_dir, "ledger.jsonl")


def read(project: Project) -> State:
    """Callers share the result for as long as the ledger stays the same, so they must not change it."""
    version = _version(project)
    if version not in _latest:
        try:
            with open(version.path, "rb") as file:
                _keep(version, _replay(project, file.fileno()))
        except FileNotFoundError:
            return State()
    return _latest[version]


def entries(project: Project) -> Iterator[Entry]:
    """Every event as it is stored, also of kinds that this guard does not know."""
    for line in _whole_lines(project, 0):
        entry = parse(line)
        if entry:
            yield entry


def since(project: Project, record: type[Record], offset: int = 0) -> tuple[list[Record], int]:
    """The events of one kind from a byte offset on, and the offset at which to go on next time."""
    kind = KINDS[record]
    quoted_kind = json.dumps(kind).encode()
    found = []
    for line in _whole_lines(project, offset):
        offset += len(line)
        if quoted_kind not in line:
            continue
        entry = parse(line)
        if entry and entry["kind"] == kind:
            found.append(decode(record, entry))
    return found, offset


@contextlib.contextmanager
def transaction(project: Project) -> Iterator[Transaction]:
    """Decide and record under one lock. What was appended is on disk once the block is left."""
    with locked(path_of(project)) as descriptor:
        size = os.fstat(descriptor).st_size
        if size and os.pread(descriptor, 1, size - 1) != b"\n":
            os.write(descriptor, TORN)
        current = Transaction(project, _replay(project, descriptor))
        try:
            yield current
        finally:
            if current.lines:
                claim_mark.update(project, current.state)
                with open(descriptor, "ab", closefd=False) as file:
                    file.write("".join(current.lines).encode())
                os.fsync(descriptor)
        _keep(_version(project), current.state)


def rehearsal(project: Project) -> Transaction:
    """For trying a decision out. Nothing that is appended reaches the ledger, or any later reader."""
    state = read(project)
    _latest.clear()
    return Transaction(project, state)


def log(project: Project, event: Event) -> None:
    with transaction(project) as current:
        current.append(event)


def damage(project: Project, state: State) -> str:
    """A notice if a line was damaged after it was written. A torn line needs none: its write had failed."""
    if not state.damaged:
        return ""
    return (
        f"{path_of(project)}:{min(state.damaged.values())}: this line is damaged, so a claim, verdict or "
        "escalation may be lost. The crew is paused until a person runs `ocrew guard accept`."
    )


def parse(line: bytes) -> Entry | None:
    """None for a line that is no event."""
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    if not isinstance(entry, dict) or not isinstance(entry.get("v"), int):
        return None
    if entry["v"] > FORMAT:
        raise GuardError("The ledger was written by a newer guard. Run `ocrew sync` in this worktree.")
    if not isinstance(entry.get("at"), (int, float)):
        return None
    if not isinstance(entry.get("kind"), str) or not isinstance(entry.get("tree"), str):
        return None
    return entry


def _whole_lines(project: Project, offset: int) -> Iterator[bytes]:
    with contextlib.suppress(FileNotFoundError), open(path_of(project), "rb") as file:
        file.seek(offset)
        for line in file:
            if line.endswith(b"\n"):
                yield line


def _version(project: Project) -> Version:
    path = path_of(project)
    return Version(path, stamp(path), _duties(project))


def _keep(version: Version, state: State) -> None:
    _latest.clear()
    _latest[version] = state


def _duties(project: Project) -> Duties:
    """A branch from before the crew has no settings, and its commits are still checked against claims."""
    if os.path.exists(project.absolute(SHARED)):
        return project.settings.duties
    return Duties()


def _replay(project: Project, descriptor: int) -> State:
    """The snapshot, brought up to date."""
    duties = _duties(project)
    state, start, tail = snapshots.load(project, duties)
    if os.pread(descriptor, len(tail), start - len(tail)) != tail:
        state, start, tail = snapshots.Snapshot(State())
    offset = start
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                break
            offset += len(line)
            tail = line
            entry = parse(line)
            if entry is None:
                _note_damage(state, line, descriptor, offset)
                continue
            try:
                fold_in(state, duties, entry)
            except (LookupError, ValueError) as error:
                place = f"{path_of(project)}:{_line_number(descriptor, offset)}"
                raise GuardError(
                    f"{place}: the guard cannot use this event: {error}. Remove the line."
                ) from None
    if offset - start > BYTES_BETWEEN_SNAPSHOTS:
        snapshots.save(project, duties, snapshots.Snapshot(state, offset, tail[-TAIL_BYTES:]))
    return state


def _note_damage(state: State, line: bytes, descriptor: int, end: int) -> None:
    if line.isspace() or line.endswith(TORN) or len(state.damaged) >= DAMAGED_LINES_KEPT:
        return
    mark = f"{len(line)}:{line[:48].hex()}"
    state.damaged[mark] = _line_number(descriptor, end)


def _line_number(descriptor: int, end: int) -> int:
    return os.pread(descriptor, end, 0).count(b"\n")
