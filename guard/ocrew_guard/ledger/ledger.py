"""The append-only record that all worktrees of a clone share: one JSON event a line."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Iterator
from typing import Any

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import load_cache, locked, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import state as core
from ocrew_guard.workflow import state as workflow

FORMAT = 1
State = dict[str, Any]
Event = dict[str, Any]
# Ends a line that a kill cut short, so that it can never be read as an event.
TORN = b" <torn>\n"
BYTES_BETWEEN_SNAPSHOTS = 8192


class Transaction:
    def __init__(self, project: Project, state: State) -> None:
        self.project = project
        self.state = state
        self.lines: list[str] = []

    def append(self, kind: str, /, **fields: Any) -> None:
        stamp = {"v": FORMAT, "at": round(time.time(), 3), "tree": self.project.tree}
        line = json.dumps({**stamp, **fields, "kind": kind}, separators=(",", ":"))
        _fold(self.state, json.loads(line))
        self.lines.append(line + "\n")


def path_of(project: Project) -> str:
    return os.path.join(project.state_dir, "ledger.jsonl")


def read(project: Project) -> State:
    try:
        with open(path_of(project), "rb") as file:
            return _replay(project, file.fileno())
    except FileNotFoundError:
        return _initial()


def events(project: Project) -> Iterator[Event]:
    with contextlib.suppress(FileNotFoundError), open(path_of(project), "rb") as file:
        yield from filter(None, (parse(line) for line in file if line.endswith(b"\n")))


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
                with open(descriptor, "ab", closefd=False) as file:
                    file.write("".join(current.lines).encode())
                os.fsync(descriptor)


def log(project: Project, kind: str, /, **fields: Any) -> None:
    with transaction(project) as current:
        current.append(kind, **fields)


def parse(line: bytes) -> Event | None:
    try:
        event = json.loads(line)
    except ValueError:
        return None
    if not isinstance(event, dict) or not isinstance(event.get("v"), int):
        return None
    if event["v"] > FORMAT:
        raise GuardError("The ledger was written by a newer guard. Run `ocrew sync` in this worktree.")
    return event if {"kind", "tree"} <= event.keys() and isinstance(event.get("at"), (int, float)) else None


def _initial() -> State:
    return {**core.initial(), "workflow": workflow.initial()}


def _fold(state: State, event: Event) -> None:
    core.fold(state, event)
    workflow.fold(state["workflow"], event)


def _line_number(descriptor: int, end: int) -> int:
    return os.pread(descriptor, end, 0).count(b"\n")


def damage(project: Project, state: State) -> str:
    """A notice if a line was damaged after it was written. Unlike a torn one, it had been acknowledged."""
    if not state["damaged"]:
        return ""
    return (
        f"{path_of(project)}:{min(state['damaged'].values())}: this line is damaged, so a claim, verdict or "
        "escalation may be lost. The crew is paused until a person runs `ocrew guard accept`."
    )


def _stamp(source: str) -> tuple[int, int]:
    status = os.stat(source)
    return status.st_size, status.st_mtime_ns


def _replay(project: Project, descriptor: int) -> State:
    """The snapshot, brought up to date. It is only a cache: any doubt rebuilds it from the events."""
    snapshot = project.cache("state")
    key = (workflow.VERSION, *(_stamp(str(module.__file__)) for module in (core, workflow)))
    offset, last, state = load_cache(snapshot, key) or (0, b"", _initial())
    if os.pread(descriptor, len(last), offset - len(last)) != last:
        offset, last, state = 0, b"", _initial()
    start = offset
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(offset)
        for line in file:
            if not line.endswith(b"\n"):
                break
            offset, last = offset + len(line), line
            event = parse(line)
            if not (event or line.isspace() or line.endswith(TORN)) and len(state["damaged"]) < core.KEPT:
                state["damaged"][f"{len(line)}:{line[:48].hex()}"] = _line_number(descriptor, offset)
            try:
                if event:
                    _fold(state, event)
            except (AttributeError, KeyError, TypeError, ValueError) as error:
                cause = f"the guard cannot use this event ({error!r}). Remove the line."
                raise GuardError(f"{path_of(project)}:{_line_number(descriptor, offset)}: {cause}") from None
    if offset - start > BYTES_BETWEEN_SNAPSHOTS:
        save_cache(snapshot, key, (offset, last[-256:], state))
    return state
