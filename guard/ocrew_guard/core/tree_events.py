"""Which paths of a worktree changed, as Linux reports it, so that a large tree need not be read again.

Where the kernel cannot tell, the answer is None, and the caller looks at everything.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import os
import struct
from collections.abc import Iterator

from ocrew_guard.core.files import read_text
from ocrew_guard.core.generated import is_installed, is_marked

# From <sys/inotify.h>.
WRITTEN, ATTRIBUTES, CLOSED, MOVED_OUT, MOVED_IN, CREATED, DELETED = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
OVERFLOW, WATCH_ENDED, NO_LINKS, IS_FOLDER = 0x4000, 0x8000, 0x2000000, 0x40000000
WANTED = WRITTEN | ATTRIBUTES | CLOSED | MOVED_OUT | MOVED_IN | CREATED | DELETED | NO_LINKS
HEADER = struct.Struct("iIII")
# A network or virtual file system does not report what another machine writes.
LOCAL_FILE_SYSTEMS = ("ext3", "ext4", "xfs", "btrfs", "bcachefs", "f2fs", "zfs", "tmpfs", "overlay")
# The person's editor and dev servers need watches too, and the limit is for the whole account.
SHARE_OF_WATCHES = 1 / 8
MOST_PATHS_KEPT = 5000

_watchers: dict[str, Watcher | None] = {}


class Watcher:
    def __init__(self, top: str) -> None:
        self.libc = ctypes.CDLL(None, use_errno=True)
        self.descriptor = self.libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.allowance = int(read_text("/proc/sys/fs/inotify/max_user_watches") or 0) * SHARE_OF_WATCHES
        self.top = top
        self.folders: dict[int, str] = {}
        # The changed paths that each reader has not yet asked for. A missing reader must look at everything.
        self.unread: dict[str, set[str]] = {}

    def catch_up(self) -> None:
        """Raises OSError if the tree cannot be watched."""
        if not self.folders:
            self._watch(self.top)
        for path, kinds in list(self._events()):
            if kinds & OVERFLOW:
                self.unread.clear()
                self._watch(self.top)
                continue
            # With other attributes, a folder may have become readable.
            if kinds & IS_FOLDER and kinds & (CREATED | MOVED_IN | ATTRIBUTES):
                self._watch(path)
            for paths in self.unread.values():
                paths.add(path)
        self.unread = {reader: paths for reader, paths in self.unread.items() if len(paths) < MOST_PATHS_KEPT}

    def _events(self) -> Iterator[tuple[str, int]]:
        """Each path, with the bits that say what happened to it."""
        with contextlib.suppress(BlockingIOError):
            while True:
                data, offset = os.read(self.descriptor, 1 << 16), 0
                while offset < len(data):
                    number, kinds, _, length = HEADER.unpack_from(data, offset)
                    offset += HEADER.size + length
                    name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                    if kinds & WATCH_ENDED:
                        self.folders.pop(number, None)
                    elif name or kinds & OVERFLOW:
                        yield os.path.join(self.folders.get(number, self.top), name), kinds

    def _watch(self, start: str) -> None:
        """A folder is watched before it is listed, so that nothing new is missed."""
        pending = [start]
        while pending:
            folder = pending.pop()
            if folder != self.top and is_installed(os.path.basename(folder)):
                continue
            number = self.libc.inotify_add_watch(self.descriptor, os.fsencode(folder), WANTED)
            if number < 0 and ctypes.get_errno() in (errno.ENOENT, errno.ENOTDIR, errno.EACCES):
                continue
            if number < 0 or len(self.folders) >= self.allowance:
                raise OSError("The tree cannot be watched")
            self.folders[number] = folder
            if folder == self.top or not is_marked(folder):
                with contextlib.suppress(OSError), os.scandir(folder) as entries:
                    pending += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]


def enable(top: str) -> None:
    """For a process that will answer many requests. Watching begins with the first question."""
    if top not in _watchers:
        _watchers[top] = Watcher(top) if _file_system(top) in LOCAL_FILE_SYSTEMS else None


def disable(top: str) -> None:
    watcher = _watchers.get(top)
    _watchers[top] = None
    if watcher and watcher.descriptor >= 0:
        os.close(watcher.descriptor)


def is_watched(top: str) -> bool:
    return _watchers.get(top) is not None


@contextlib.contextmanager
def changed(top: str, reader: str) -> Iterator[set[str] | None]:
    """The absolute paths that changed since this reader last asked. A folder stands for all that it holds."""
    watcher = _caught_up(top)
    if watcher is None:
        yield None
        return
    paths = watcher.unread.get(reader)
    watcher.unread[reader] = set()
    try:
        yield paths
    except BaseException:
        watcher.unread.pop(reader, None)  # the reader failed, so next time it has to look at everything
        raise


def _caught_up(top: str) -> Watcher | None:
    watcher = _watchers.get(top)
    try:
        if watcher:
            watcher.catch_up()
    except OSError:
        disable(top)
        return None
    return watcher


def _file_system(path: str) -> str:
    """The type of the file system that holds this path. Empty on a system other than Linux."""
    kind, longest = "", 0
    for line in read_text("/proc/self/mounts").splitlines():
        _, escaped, mounted_kind, *_ = line.split(" ")
        mount = escaped.replace("\\040", " ").rstrip("/") + "/"
        if f"{path}/".startswith(mount) and len(mount) >= longest:
            kind, longest = mounted_kind, len(mount)
    return kind
