"""Replace a file so that a kill, a full disk or a power cut leaves either its old or its new content.

The new content is written beside the file ("staged"), flushed to the disk, and then renamed over it.
"""

import os
from contextlib import suppress

from ocrew_sync.core.errors import OcrewError

ANY_WRITE_BIT = 0o222
ALL_EXECUTE_BITS = 0o111


def replace_file(path: str | os.PathLike[str], data: bytes, executable: bool = False) -> None:
    real = os.path.realpath(path)
    staged = stage(real, data, executable)
    try:
        flush(staged)
        os.replace(staged, real)
    except OSError as error:
        os.unlink(staged)
        raise OSError(error.errno, error.strerror, real) from None


def staging_path(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.ocrew-new"


def stage(path: str, data: bytes, executable: bool = False, is_private: bool = False) -> str:
    """Write the next content beside `path`, with that file's mode and owner. Returns where it is.

    If there is no such file yet, `is_private` lets only the owner read the new one.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
        _make_folder(os.path.dirname(path))
    if old and not old.st_mode & ANY_WRITE_BIT:
        raise OcrewError("the file is read-only; make it writable and run again", path)
    staged = staging_path(path)
    with suppress(FileNotFoundError):
        os.unlink(staged)
    execute_bits = ALL_EXECUTE_BITS if executable else 0
    # The old file may be closed to others, so its successor stays closed until it has the same mode.
    mode = 0o600 if old or is_private else 0o666 | execute_bits
    try:
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        try:
            _write_all(descriptor, data)
            if old:
                os.chmod(descriptor, old.st_mode | execute_bits)
            _give_to_owner(descriptor, old or os.stat(os.path.dirname(path)))
        finally:
            os.close(descriptor)
    except OSError as error:
        with suppress(FileNotFoundError):
            os.unlink(staged)
        raise OSError(error.errno, error.strerror, path) from None
    return staged


def flush(path: str) -> None:
    """Wait until the content is on the disk. Staging several files first lets one wait serve for all."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
    if hasattr(os, "posix_fadvise"):
        # On Linux this starts the transfer to the disk, so that `flush` has little left to wait for.
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _make_folder(path: str) -> None:
    if not os.path.isdir(path):
        parent = os.path.dirname(path)
        _make_folder(parent)
        os.makedirs(path, exist_ok=True)
        _give_to_owner(path, os.stat(parent))


def _give_to_owner(made: str | int, model: os.stat_result) -> None:
    """What root makes in another user's project must stay writable for that user."""
    if model.st_uid != 0 and os.geteuid() == 0:
        os.chown(made, model.st_uid, model.st_gid)
