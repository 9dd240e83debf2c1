"""Write a plan so that a kill at any point loses nothing, and take the last one back."""

import fcntl
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.planning.draft import Change
from ocrew_sync.project.folder import Folder, replace_file, stage, staging_path

LOCAL = ".ocrew/local"
IGNORE_LOCAL = f"{LOCAL}/.gitignore"
# The journal has the first name while its changes are being written, and the second afterwards.
UNFINISHED, FINISHED = f"{LOCAL}/unfinished-sync", f"{LOCAL}/last-sync"
FORMAT = 1


@contextmanager
def locked(folder: Folder) -> Iterator[None]:
    descriptor = os.open(folder.root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def applied(folder: Folder, changes: Sequence[Change], run: int = 0) -> Iterator[None]:
    """Write the changes in order; the caller puts the baseline last. They stay only if the block succeeds."""
    if not changes:
        yield
        return
    with _journalled(folder, changes, run):
        yield
        os.replace(folder.locate(UNFINISHED), folder.locate(FINISHED))


@contextmanager
def _journalled(folder: Folder, changes: Sequence[Change], run: int = 0) -> Iterator[None]:
    try:
        if not os.path.exists(folder.locate(IGNORE_LOCAL)):
            replace_file(folder.locate(IGNORE_LOCAL), b"*\n")
        replace_file(folder.locate(UNFINISHED), _format_journal(changes, run))
        _write(folder, changes)
        yield
    except BaseException:
        with suppress(OcrewError, OSError):
            recover(folder)
        raise


def recover(folder: Folder) -> None:
    """Take back what a killed run had written. A file that a person has edited since stays as it is."""
    changes = _read_journal(folder, UNFINISHED)
    if changes is None:
        return
    for change in changes:
        with suppress(FileNotFoundError):
            os.unlink(staging_path(folder.locate(change.path)))
    written = [change for change in reversed(changes) if folder.read(change.path) == change.after]
    _write(folder, [Change(change.path, change.after, change.before) for change in written])
    for change in changes:
        _remove_empty_parents(folder, change.path)
    _forget(folder, UNFINISHED)


def last_changes(folder: Folder) -> list[Change]:
    return _read_journal(folder, FINISHED) or []


def last_run(folder: Folder) -> int:
    """0 if there is none. A damaged journal is reported when it is read in full."""
    with (
        suppress(OSError, OcrewError, ValueError, KeyError, TypeError),
        open(folder.locate(FINISHED), "rb") as file,
    ):
        return int(json.loads(file.readline())["run"])
    return 0


def apply_undo(folder: Folder, changes: Sequence[Change]) -> None:
    """Like `applied`, but it leaves nothing more to undo."""
    with _journalled(folder, changes):
        os.unlink(folder.locate(UNFINISHED))
    _forget(folder, FINISHED)


def _forget(folder: Folder, journal: str) -> None:
    os.unlink(folder.locate(journal))
    if os.listdir(folder.locate(LOCAL)) == [".gitignore"]:
        os.unlink(folder.locate(IGNORE_LOCAL))
    _remove_empty_parents(folder, IGNORE_LOCAL)


def _write(folder: Folder, changes: Sequence[Change]) -> None:
    """Every file is staged before any is renamed, so a full disk or a read-only file changes nothing."""
    places = [folder.locate(change.path) for change in changes]
    for place, change in zip(places, changes, strict=True):
        if change.after is not None:
            stage(place, change.after, change.executable)
    for change in changes:
        if folder.read(change.path) != change.before:
            raise OcrewError("this changed while it was being synced; run again", change.path)
    for place, change in zip(places, changes, strict=True):
        if change.after is not None:
            os.replace(staging_path(place), place)
        elif change.before is not None:
            os.unlink(place)
            _remove_empty_parents(folder, change.path)


def _remove_empty_parents(folder: Folder, path: str) -> None:
    with suppress(OSError):
        while path := path.rpartition("/")[0]:
            with suppress(FileNotFoundError):
                parent = folder.locate(path)
                if os.listdir(parent) == ["__pycache__"]:
                    shutil.rmtree(f"{parent}/__pycache__")
                os.rmdir(f"{folder.root}/{path}")


def _format_journal(changes: Sequence[Change], run: int) -> bytes:
    """A line of JSON with each path and the sizes of its two contents, and then those contents."""
    contents = [data for change in changes for data in (change.before, change.after)]
    sizes = [None if data is None else len(data) for data in contents]
    header = {"format": FORMAT, "run": run, "paths": [change.path for change in changes], "sizes": sizes}
    return b"".join([json.dumps(header).encode(), b"\n", *filter(None, contents)])


def _read_journal(folder: Folder, name: str) -> list[Change] | None:
    try:
        with open(folder.locate(name), "rb") as file:
            header = json.loads(file.readline())
            if header["format"] != FORMAT:
                raise OcrewError("a newer ocrew wrote this; upgrade ocrew", name)
            contents = [None if size is None else file.read(size) for size in header["sizes"]]
            if [None if data is None else len(data) for data in contents] != header["sizes"]:
                raise ValueError
            return [
                Change(*change)
                for change in zip(map(str, header["paths"]), contents[::2], contents[1::2], strict=True)
            ]
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        raise OcrewError(
            "the record of the last sync is damaged; delete it and sync again", name, 1
        ) from None
