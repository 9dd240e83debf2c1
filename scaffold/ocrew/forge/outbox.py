"""What still has to reach the forge, read from the guard's ledger and kept in a file beside it."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ocrew.forge.client import Json
from ocrew_sync.core.errors import OcrewError

FORMAT = 1


def _empty(repository: str) -> Json:
    return {"format": FORMAT, "repository": repository, "offset": 0, "pending": [], "pulls": {}, "issues": {}}


def _load(file: Path, repository: str) -> Json:
    try:
        state = dict(json.loads(file.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        # The ledger holds the events, and the markers on the forge say which of them arrived.
        return _empty(repository)
    if state.get("format") != FORMAT:
        raise OcrewError("This was written by another version of ocrew. Update ocrew.", file)
    return _empty(repository) | (state if state.get("repository") == repository else {})


@contextmanager
def opened(ledger: Path, repository: str) -> Iterator[Json]:
    """The state, up to date with the ledger. Locked across processes, and saved however the block ends."""
    file = ledger.with_name("forge.json")
    file.parent.mkdir(parents=True, exist_ok=True)
    with open(file.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = _load(file, repository)
        before = json.dumps(state, indent=1)
        try:
            _follow(state, ledger)
            yield state
        finally:
            if (after := json.dumps(state, indent=1)) != before:
                draft = file.with_suffix(".tmp")
                draft.write_text(after)
                os.replace(draft, file)


def size(ledger: Path) -> int:
    return ledger.stat().st_size if ledger.exists() else 0


def _follow(state: Json, ledger: Path) -> None:
    if size(ledger) < state["offset"]:
        state["offset"] = 0
    if size(ledger) == state["offset"]:
        return
    with open(ledger, "rb") as lines:
        lines.seek(state["offset"])
        for line in lines:
            if not line.endswith(b"\n"):
                break
            state["offset"] += len(line)
            if b'"publish"' in line:
                with suppress(ValueError):  # A torn line, whose writer was never told that it had succeeded.
                    if (event := json.loads(line))["kind"] == "publish":
                        _queue(state["pending"], event)


def _queue(pending: list[Json], event: Json) -> None:
    """A revision takes the place of a version that is still waiting."""
    for place, earlier in enumerate(pending):
        if (earlier["topic"], earlier["id"]) == (event["topic"], event["id"]):
            pending[place] = event
            return
    pending.append(event)
