"""A cache of the state, so that reading a long ledger folds only its newest events."""

from __future__ import annotations

import io
import os
import pickle
import sys
import zlib
from typing import Any, NamedTuple

from ocrew_guard.core.duties import Duties
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import is_record
from ocrew_guard.ledger.state import State


class Snapshot(NamedTuple):
    state: State
    offset: int = 0  # how many bytes of the ledger it holds
    tail: bytes = b""  # the last of those bytes, by which a ledger that was replaced is noticed


class RecordUnpickler(pickle.Unpickler):
    """Builds only the guard's records, so that a forged cache can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("ocrew_guard."):
            found = getattr(sys.modules.get(module), name, None)
            if isinstance(found, type) and is_record(found):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not a record")


def path_of(project: Project) -> str:
    """An installed ocrew and the project's guard each keep their own, or each would discard the other's."""
    return project.cache(f"state-{zlib.crc32(os.fsencode(__file__)):08x}")


def load(project: Project, duties: Duties) -> Snapshot:
    """Any doubt gives an empty one, and the state is rebuilt from the events."""
    stored = load_cache(path_of(project), _key(duties))
    try:
        snapshot = RecordUnpickler(io.BytesIO(stored)).load()
    except Exception:  # damaged pickles fail in many ways
        return Snapshot(State())
    return snapshot if isinstance(snapshot, Snapshot) else Snapshot(State())


def save(project: Project, duties: Duties, snapshot: Snapshot) -> None:
    save_cache(path_of(project), _key(duties), pickle.dumps(snapshot, protocol=5))


def _key(duties: Duties) -> tuple[object, ...]:
    return (SOURCE_STAMP, *duties)


def _source_stamp() -> list[tuple[int, int]]:
    """Changes with the code that folds. In a project, all of the guard is one file."""
    sources = [__file__]
    if __file__.endswith(".py"):
        folder = os.path.dirname(__file__)
        sources = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.endswith(".py")]
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, sources)]


SOURCE_STAMP = _source_stamp()
