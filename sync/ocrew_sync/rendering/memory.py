"""Renders that were made before, in this run or an earlier one.

A render follows from the template's files, the variables that it reads, and the programs that make it. It
is used again only if none of the three has changed.
"""

import hashlib
import importlib.util
import marshal
import os
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import MAX_FILE_BYTES, read_bytes
from ocrew_sync.rendering.source import Source

MOST_RENDERS = 2000
MOST_TEMPLATES_ON_DISK = 8
CHECKSUM_BYTES = 32
# Some file systems keep times in steps of two seconds, so a second write within them may leave no trace.
COARSEST_CLOCK_NS = 2 * 10**9

# A file's inode, size, and times of change (mtime and ctime). None if there is no such file.
Stamp = tuple[int, int, int, int] | None


def cache_folder(name: str) -> Path:
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    # A relative path would lead into whatever clone is the current folder.
    top = chosen if os.path.isabs(chosen) else os.path.expanduser("~/.cache")
    return Path(top, "ocrew", name)


class RenderMemory:
    """One template's outputs, by the name of their source and the digests of the variables that it read.

    `path` is the file that a source makes. One source can make several, and each may read other variables.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.file = cache_folder("renders") / _file_name(source)
        # What identifies each file that was read: its stamp, or if it had just been written, its digest.
        self.versions: dict[str, Stamp | bytes] = {}
        self.variables_read: dict[tuple[str, str], tuple[str, ...]] = {}
        self.outputs: dict[tuple[str | bytes | None, ...], bytes] = {}
        self.has_changed = False
        self.started = time.time_ns()
        # A memory that is missing or damaged costs speed, not the run.
        with suppress(OcrewError, OSError, EOFError, ValueError, TypeError):
            self.load()

    def depend_on(self, name: str, content: bytes | None) -> None:
        """Note a file of the template that has just been read. A clone is identified by its commit."""
        if name in self.versions or self.source.cloned_commit:
            return
        stamp = _stamp(f"{self.source.folder}/{name}")
        if content is None:
            self.versions[name] = None
        elif stamp and stamp[-1] < self.started - COARSEST_CLOCK_NS:
            self.versions[name] = stamp
        else:
            self.versions[name] = _digest(content)

    def is_unchanged(self, name: str, version: Stamp | bytes) -> bool:
        path = f"{self.source.folder}/{name}"
        if isinstance(version, bytes):
            return _digest(read_bytes(path)) == version
        return _stamp(path) == version

    def recall(self, name: str, path: str, digests: Mapping[str, bytes]) -> bytes | None:
        variables = self.variables_read.get((name, path), ())
        return self.outputs.get((name, *variables, *map(digests.get, variables)))

    def remember(
        self, name: str, path: str, digests: Mapping[str, bytes], variables: Iterable[str], output: bytes
    ) -> None:
        if len(self.outputs) > MOST_RENDERS:
            self.outputs.clear()
        # With other answers a source may read other variables, so the key has all that it ever read.
        variables = tuple(sorted({*variables, *self.variables_read.get((name, path), ())}))
        self.variables_read[name, path] = variables
        self.outputs[name, *variables, *map(digests.get, variables)] = output
        self.has_changed = True

    def load(self) -> None:
        stored = memoryview(read_bytes(self.file))
        checksum, payload = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if _digest(payload) != checksum:
            return
        versions, variables_read, outputs = marshal.loads(payload)
        if all(self.is_unchanged(name, version) for name, version in versions.items()):
            self.versions, self.variables_read, self.outputs = versions, variables_read, outputs

    def save(self) -> None:
        if not self.has_changed:
            return
        payload = marshal.dumps((self.versions, self.variables_read, self.outputs))
        if CHECKSUM_BYTES + len(payload) > MAX_FILE_BYTES:
            # A memory that has grown too large starts afresh.
            payload = b""
        with suppress(OSError):
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.file.unlink(missing_ok=True)
            # If a kill cuts this write short, the checksum shows it.
            with open(self.file, "xb") as file:
                file.writelines((_digest(payload), payload))
            newest_first = sorted(self.file.parent.iterdir(), key=os.path.getmtime, reverse=True)
            for old in newest_first[MOST_TEMPLATES_ON_DISK:]:
                old.unlink()


def _digest(data: bytes | memoryview) -> bytes:
    return hashlib.sha256(data).digest()


def _stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _file_name(source: Source) -> str:
    """Another version of Python, PyYAML, Jinja or our own rendering code gets another file."""
    package = Path(__file__).parents[1]
    programs = []
    for folder in ("rendering", "documents"):
        programs += [entry.path for entry in os.scandir(package / folder) if entry.name.endswith(".py")]
    for library in ("jinja2", "yaml"):
        # Finding a library is much quicker than importing it to ask for its version.
        spec = importlib.util.find_spec(library)
        assert spec and spec.origin
        programs.append(spec.origin)
    stamps = [_stamp(program) for program in sorted(programs)]
    identity = ascii((source.location, source.commit, source.cloned_commit, sys.version, stamps))
    return hashlib.sha256(identity.encode()).hexdigest()[:32]
