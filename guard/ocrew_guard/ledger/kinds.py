"""How a record is stored as an event: one JSON object, stamped with its kind, time and worktree."""

from __future__ import annotations

from typing import Annotated, Any, Callable

from ocrew_guard.core.records import Key, Record, encode

FORMAT = 1
# Any record that is marked with `@event`.
Event = tuple[Any, ...]
# An event that has the fields `at` and `worktree` receives the stamp's values in them when it is read.
WorktreeName = Annotated[str, Key("tree")]

KINDS: dict[type, str] = {}
RECORDS: dict[str, Any] = {}


def event(kind: str) -> Callable[[type[Record]], type[Record]]:
    def register(record: type[Record]) -> type[Record]:
        KINDS[record] = kind
        RECORDS[kind] = record
        return record

    return register


def as_json(stored: Event) -> dict[str, Any]:
    return {"v": FORMAT, **encode(stored), "kind": KINDS[type(stored)]}
