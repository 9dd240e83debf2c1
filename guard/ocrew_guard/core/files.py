"""Reading and writing that other processes may watch."""

from __future__ import annotations

import contextlib
import fcntl
import marshal
import os
from collections.abc import Iterable, Iterator
from typing import Any


def read_bytes(path: str, limit: int = -1) -> bytes:
    """The content of a file, or nothing if there is none."""
    try:
        with open(path, "rb") as file:
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return b""


def read_text(path: str, limit: int = -1) -> str:
    return read_bytes(path, limit).decode(errors="surrogateescape").removeprefix("\ufeff")


def names_in(folder: str) -> list[str]:
    """What a folder holds, or nothing if there is none."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def write_atomically(path: str, data: str | bytes, mode: int = 0o644) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(draft, "wb") as file:
            os.fchmod(file.fileno(), mode)
            file.write(data.encode(errors="surrogateescape") if isinstance(data, str) else data)
        os.replace(draft, path)
    except BaseException:  # on a full disk, each attempt would leave another draft
        with contextlib.suppress(OSError):
            os.remove(draft)
        raise


def keep_current(path: str, text: str, mode: int = 0o644) -> None:
    """Write the file, unless it has this text and mode already."""
    if read_text(path) != text or not os.path.exists(path) or os.stat(path).st_mode & 0o777 != mode:
        write_atomically(path, text, mode)


def stamp(path: str) -> str:
    """Text that changes when the file does."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_ctime_ns}"


def change_time(path: str) -> int:
    """When the file, or the list of what the folder holds, last changed, in nanoseconds."""
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0


def real_paths(paths: Iterable[str]) -> list[str]:
    """`os.path.realpath` of each absolute path. It is quicker for many, as it looks at each folder once."""
    known = {"/": "/"}

    def resolve(path: str) -> str:
        if path not in known:
            folder, _, name = path.rpartition("/")
            if not path.startswith("/") or name in ("", ".", "..") or os.path.islink(path):
                known[path] = os.path.realpath(path)
            else:
                known[path] = resolve(folder or "/").rstrip("/") + "/" + name
        return known[path]

    return [resolve(path) for path in paths]


def load_cache(path: str, key: object) -> Any:
    """What `save_cache` stored under this key, or None."""
    try:
        stored, value = marshal.loads(read_bytes(path))
    except (EOFError, ValueError, TypeError):
        return None
    return value if stored == key else None


def save_cache(path: str, key: Any, value: Any) -> None:
    with contextlib.suppress(OSError):  # read-only inside an agent's shell
        write_atomically(path, marshal.dumps((key, value)))


@contextlib.contextmanager
def locked(path: str) -> Iterator[int]:
    """Hold an exclusive lock on a file, opened for appending. The lock dies with its process."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)
