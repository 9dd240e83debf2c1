"""Write a plan so that a kill at any point loses nothing, and take the last one back."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_bytes
from ocrew_sync.planning.draft import Change
from ocrew_sync.project.folder import Folder, replace_file, stage, staging_path
from ocrew_sync.writing.journal import FINISHED, LOCAL, UNFINISHED, WRITTEN, format_journal, read_journal
from ocrew_sync.writing.swapping import swap_in

IGNORE_LOCAL = f"{LOCAL}/.gitignore"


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
    """Write the changes in order; the caller puts the baseline last. If the block fails, they go again.

    A kill or an interrupt in the block leaves them, because the block may have committed them already.
    """
    if not changes:
        yield
        return
    _write_with_journal(folder, changes, run)
    _rename(folder, UNFINISHED, WRITTEN)
    try:
        yield
    except Exception:
        with suppress(OcrewError, OSError):
            _rename(folder, WRITTEN, UNFINISHED)
            recover(folder)
        raise
    _rename(folder, WRITTEN, FINISHED)


def apply_undo(folder: Folder, changes: Sequence[Change]) -> None:
    """Like `applied`, but it leaves nothing more to undo."""
    _write_with_journal(folder, changes, run=0)
    os.unlink(folder.locate(UNFINISHED))
    _forget(folder, FINISHED)


def recover(folder: Folder) -> None:
    """Take back what a killed run had half written. A file that a person has edited since stays as it is."""
    if os.path.exists(folder.locate(WRITTEN)):
        _rename(folder, WRITTEN, FINISHED)
    changes = read_journal(folder, UNFINISHED)
    if changes is None:
        return
    for change in changes:
        _clear_staging(folder, change)
    written = [change for change in reversed(changes) if folder.read(change.path) == change.after]
    _write(folder, [Change(change.path, change.after, change.before) for change in written])
    for change in changes:
        _remove_empty_parents(folder, change.path)
    _forget(folder, UNFINISHED)


def _clear_staging(folder: Folder, change: Change) -> None:
    place = folder.locate(change.path)
    with suppress(FileNotFoundError):
        staged = read_bytes(staging_path(place))
        # Anything but the whole or the start of one of our two versions is a save that was swapped out.
        is_ours = any(data is not None and data.startswith(staged) for data in (change.before, change.after))
        if not is_ours and folder.read(change.path) == change.after:
            os.replace(staging_path(place), place)
        else:
            os.unlink(staging_path(place))


def _write_with_journal(folder: Folder, changes: Sequence[Change], run: int) -> None:
    try:
        if not os.path.exists(folder.locate(IGNORE_LOCAL)):
            replace_file(folder.locate(IGNORE_LOCAL), b"*\n")
        replace_file(folder.locate(UNFINISHED), format_journal(changes, run))
        _write(folder, changes)
    except BaseException:
        with suppress(OcrewError, OSError):
            recover(folder)
        raise


def _rename(folder: Folder, old: str, new: str) -> None:
    os.replace(folder.locate(old), folder.locate(new))


def _forget(folder: Folder, journal: str) -> None:
    os.unlink(folder.locate(journal))
    if os.listdir(folder.locate(LOCAL)) == [".gitignore"]:
        os.unlink(folder.locate(IGNORE_LOCAL))
    _remove_empty_parents(folder, IGNORE_LOCAL)


def _write(folder: Folder, changes: Sequence[Change]) -> None:
    """Every file is staged before any is renamed, so a full disk or a read-only file changes nothing."""
    for change in changes:
        if change.after is not None:
            stage(folder.locate(change.path), change.after, change.executable)
    for change in changes:
        try:
            is_swapped = swap_in(folder.locate(change.path), change.before, change.after is not None)
        except FileNotFoundError:
            is_swapped = False
        if not is_swapped:
            raise OcrewError("this changed while it was being synced; run again", change.path)
        if change.after is None:
            _remove_empty_parents(folder, change.path)


def _remove_empty_parents(folder: Folder, path: str) -> None:
    with suppress(OSError):
        while path := path.rpartition("/")[0]:
            with suppress(FileNotFoundError):
                parent = folder.locate(path)
                if os.listdir(parent) == ["__pycache__"]:
                    shutil.rmtree(f"{parent}/__pycache__")
                os.rmdir(f"{folder.root}/{path}")
