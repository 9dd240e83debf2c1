"""Write a plan so that a kill or a power cut at any point loses nothing."""

import fcntl
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.staging import flush, stage, staging_path
from ocrew_sync.core.text import read_bytes
from ocrew_sync.planning.draft import KEPT_FOLDER, Change
from ocrew_sync.project.folder import Folder
from ocrew_sync.writing.journal import FINISHED, LOCAL, UNFINISHED, WRITTEN, format_journal, read_journal
from ocrew_sync.writing.swapping import restore_moved_aside, swap_in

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
    """Write the changes in their order, and take them back if the `with` block raises an error.

    After a kill or a Ctrl-C in the block they stay, because the block may have committed them already.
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
    """Write the changes that undo the last sync, and delete the journal of that sync."""
    _write_with_journal(folder, changes, run=0)
    os.unlink(folder.locate(UNFINISHED))
    _delete_journal(folder, FINISHED)


def recover(folder: Folder) -> None:
    """Take back what a killed run had half written. A file that a person has edited since stays as it is."""
    if os.path.exists(folder.locate(WRITTEN)):
        _rename(folder, WRITTEN, FINISHED)
    changes = read_journal(folder, UNFINISHED)
    if changes is None:
        return
    for change in changes:
        _clear_staging(folder, change)
    reversals = []
    for change in reversed(changes):
        if folder.read(change.path) == change.after:
            reversals.append(change.reversed())
    _write(folder, reversals)
    for change in changes:
        _remove_empty_parents(folder, change.path)
    _delete_journal(folder, UNFINISHED)


def _clear_staging(folder: Folder, change: Change) -> None:
    place = folder.locate(change.path)
    restore_moved_aside(place)
    with suppress(FileNotFoundError):
        staged = read_bytes(staging_path(place))
        # Sync stages only one of the two versions, and a kill can cut it short. Any other content is a
        # person's save, which the killed run had swapped out and not yet put back.
        is_ours = any(data is not None and data.startswith(staged) for data in (change.before, change.after))
        if not is_ours and folder.read(change.path) == change.after:
            os.replace(staging_path(place), place)
        else:
            os.unlink(staging_path(place))


def _write_with_journal(folder: Folder, changes: Sequence[Change], run: int) -> None:
    try:
        ignore, journal = folder.locate(IGNORE_LOCAL), folder.locate(UNFINISHED)
        if not folder.read(IGNORE_LOCAL):
            os.replace(stage(ignore, b"*\n"), ignore)
        # The journal has copies of the owner's files, which may hold keys.
        os.replace(stage(journal, format_journal(changes, run), is_private=True), journal)
        _write(folder, changes)
    except BaseException:
        with suppress(OcrewError, OSError):
            recover(folder)
        raise


def _rename(folder: Folder, old: str, new: str) -> None:
    os.replace(folder.locate(old), folder.locate(new))


def _delete_journal(folder: Folder, journal: str) -> None:
    os.unlink(folder.locate(journal))
    if os.listdir(folder.locate(LOCAL)) == [".gitignore"]:
        os.unlink(folder.locate(IGNORE_LOCAL))
    _remove_empty_parents(folder, IGNORE_LOCAL)


def _write(folder: Folder, changes: Sequence[Change]) -> None:
    """All new contents, and the journal, are on the disk before any file is replaced.

    So a full disk or a read-only file changes nothing, and a power cut leaves no file half written.
    """
    staged = []
    for change in changes:
        if change.after is not None:
            is_copy = change.path.startswith(KEPT_FOLDER)
            staged.append(stage(folder.locate(change.path), change.after, change.executable, is_copy))
    for path in (*staged, folder.locate(UNFINISHED)):
        flush(path)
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
                    import shutil  # slow to import, and seldom needed

                    shutil.rmtree(f"{parent}/__pycache__")
                os.rmdir(f"{folder.root}/{path}")
