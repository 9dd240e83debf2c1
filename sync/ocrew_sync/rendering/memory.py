"""Renders that were made before, in this run or an earlier one.

A render follows from the template's files, the variables that it reads, and the programs that make it. It
is used again only if none of the three has changed.
"""

import hashlib
import importlib.util
import marshal
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import MAX_FILE_BYTES, read_bytes

MOST_RENDERS = 2000
MOST_TEMPLATES_ON_DISK = 8
CHECKSUM_BYTES = 32

# Gives the digest that a file of the template has now, or None if there is no such file.
DigestOf = Callable[[str], bytes | None]


def cache_folder(name: str) -> Path:
    chosen = os.environ.get("XDG_CACHE_HOME", "")
    # A relative path would lead into whatever clone is the current folder.
    top = chosen if os.path.isabs(chosen) else os.path.expanduser("~/.cache")
    return Path(top, "ocrew", name)


class RenderMemory:
    """Texts by the name of their source and the digests of the variables that it read.

    `path` is the file that a source makes. One source can make several, and each may read other variables.
    """

    def __init__(self, template_name: str, digest_of: DigestOf) -> None:
        self.file = cache_folder("renders") / _file_name(template_name)
        self.digest_of = digest_of
        self.variables_read: dict[tuple[str, str], tuple[str, ...]] = {}
        self.texts: dict[tuple[str | bytes | None, ...], str] = {}
        self.has_changed = False
        # A memory that is missing or damaged costs speed, not the run.
        with suppress(OcrewError, OSError, EOFError, ValueError, TypeError):
            self.load()

    def recall(self, source: str, path: str, digests: Mapping[str, bytes]) -> str | None:
        names = self.variables_read.get((source, path), ())
        return self.texts.get((source, *names, *map(digests.get, names)))

    def remember(
        self, source: str, path: str, digests: Mapping[str, bytes], names: Iterable[str], text: str
    ) -> None:
        if len(self.texts) > MOST_RENDERS:
            self.texts.clear()
        # With other answers a source may read other variables, so the key has all that it ever read.
        names = tuple(sorted({*names, *self.variables_read.get((source, path), ())}))
        self.variables_read[source, path] = names
        self.texts[source, *names, *map(digests.get, names)] = text
        self.has_changed = True

    def load(self) -> None:
        stored = memoryview(read_bytes(self.file))
        checksum, payload = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return
        files, variables_read, texts = marshal.loads(payload)
        if all(self.digest_of(name) == digest for name, digest in files.items()):
            self.variables_read, self.texts = variables_read, texts

    def save(self, files_read: Iterable[str]) -> None:
        if not self.has_changed:
            return
        files = {name: self.digest_of(name) for name in files_read}
        payload = marshal.dumps((files, self.variables_read, self.texts))
        if CHECKSUM_BYTES + len(payload) > MAX_FILE_BYTES:
            # A memory that has grown too large starts afresh.
            payload = b""
        with suppress(OSError):
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # If a kill or another run spoils this write, the checksum shows it.
            with open(self.file, "wb") as file:
                file.writelines((hashlib.sha256(payload).digest(), payload))
            newest_first = sorted(self.file.parent.iterdir(), key=os.path.getmtime, reverse=True)
            for old in newest_first[MOST_TEMPLATES_ON_DISK:]:
                old.unlink()


def _file_name(template_name: str) -> str:
    """Another version of Python, YAML, Jinja or our own rendering code gets another file."""
    package = Path(__file__).parents[1]
    programs = []
    for folder in ("rendering", "documents"):
        programs += [entry.path for entry in os.scandir(package / folder) if entry.name.endswith(".py")]
    for library in ("jinja2", "yaml"):
        # Finding a library is much quicker than importing it to ask for its version.
        spec = importlib.util.find_spec(library)
        assert spec and spec.origin
        programs.append(spec.origin)
    parts = [template_name, sys.version]
    for program in sorted(programs):
        status = os.stat(program)
        parts.append(f"{program} {status.st_size} {status.st_mtime_ns}")
    return hashlib.sha256(os.fsencode("\n".join(parts))).hexdigest()[:32]
