"""The record of a sync's changes, from which a killed run is taken back and the last one is undone."""

import json
from collections.abc import Sequence
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.planning.draft import Change
from ocrew_sync.project.folder import Folder

LOCAL = ".ocrew/local"
# The journal's name says how far its run got: writing files, committing them, or done.
UNFINISHED = f"{LOCAL}/unfinished-sync"
WRITTEN = f"{LOCAL}/written-sync"
FINISHED = f"{LOCAL}/last-sync"
FORMAT = 1


def format_journal(changes: Sequence[Change], run: int) -> bytes:
    """A line of JSON with each path and the sizes of its two contents, and then those contents."""
    contents: list[bytes | None] = []
    for change in changes:
        contents += change.before, change.after
    paths = [change.path for change in changes]
    executable = [change.path for change in changes if change.executable]
    header = {
        "format": FORMAT,
        "run": run,
        "paths": paths,
        "sizes": _sizes(contents),
        "executable": executable,
    }
    return b"".join([json.dumps(header).encode(), b"\n", *filter(None, contents)])


def read_journal(folder: Folder, name: str) -> list[Change] | None:
    try:
        with open(folder.locate(name), "rb") as file:
            header = json.loads(file.readline())
            if header["format"] != FORMAT:
                raise OcrewError("a newer ocrew wrote this; upgrade ocrew", name)
            contents = [None if size is None else file.read(size) for size in header["sizes"]]
        if _sizes(contents) != header["sizes"]:
            raise ValueError
        changes = []
        for path, before, after in zip(header["paths"], contents[::2], contents[1::2], strict=True):
            changes.append(Change(str(path), before, after, path in header.get("executable", ())))
        return changes
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        cause = "the record of the last sync is damaged; delete it and sync again"
        raise OcrewError(cause, name, 1) from None


def last_changes(folder: Folder) -> list[Change]:
    return read_journal(folder, FINISHED) or []


def last_run(folder: Folder) -> int:
    """The start time of the last sync that wrote here, or 0. `read_journal` reports a damaged journal."""
    for name in (WRITTEN, FINISHED):
        with (
            suppress(OSError, OcrewError, ValueError, KeyError, TypeError),
            open(folder.locate(name), "rb") as file,
        ):
            return int(json.loads(file.readline())["run"])
    return 0


def _sizes(contents: Sequence[bytes | None]) -> list[int | None]:
    return [None if data is None else len(data) for data in contents]
