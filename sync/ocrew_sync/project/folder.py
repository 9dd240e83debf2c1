"""Read a project's files on disk. A path that leads out of the project, also by a link, is refused."""

import os
import re
from pathlib import Path
from typing import Protocol

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_bytes

# A path with a part that is empty, `.`, `..` or `.git`, or with a NUL.
UNSAFE_PATH = re.compile(r"(^|/)(|\.|\.\.|\.git)(/|\Z)|\0", re.IGNORECASE)


class OutsideProject(OcrewError):
    pass


class Files(Protocol):
    """What a plan reads: a folder, or a commit."""

    is_commit: bool

    def resolve(self, path: str) -> str:
        """The path with links followed."""

    def read(self, path: str) -> bytes | None:
        """None if there is no such file."""

    def is_executable(self, path: str) -> bool: ...

    def under(self, folder: str) -> list[str]:
        """The paths of the files in a folder, at any depth."""

    def look(self, path: str) -> bytes | None:
        """Read as OpenCode does: through any link, and with `../` above the project too."""

    def look_for_markdown(self, folder: str) -> list[str]:
        """The names of the Markdown files that OpenCode finds under a folder."""


def checked(path: str, shown: str | None = None) -> str:
    if UNSAFE_PATH.search(path):
        raise OutsideProject("this path leads outside the project's own files", shown or path)
    return path


def markdown_names(folder: str, seen: frozenset[str] = frozenset()) -> list[str]:
    """The Markdown files at any depth, as paths from `folder`. Links are followed, but not in a circle."""
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return []
    names = []
    for entry in entries:
        if entry.name.endswith(".md") and os.path.isfile(entry):
            names.append(entry.name)
        elif os.path.isdir(entry):
            visited = seen | {os.path.realpath(folder)}
            if os.path.realpath(entry) not in visited:
                names += (f"{entry.name}/{name}" for name in markdown_names(entry.path, visited))
    return names


class Folder:
    is_commit = False

    def __init__(self, root: Path) -> None:
        self.root = os.path.realpath(root)
        self.resolved: dict[str, str] = {}

    def resolve(self, path: str) -> str:
        if path not in self.resolved:
            folder, slash, name = path.rpartition("/")
            real = checked(f"{self.resolve(folder)}/{name}" if slash else name, path)
            if os.path.islink(f"{self.root}/{real}"):
                real = checked(os.path.relpath(os.path.realpath(f"{self.root}/{real}"), self.root), path)
            self.resolved[path] = real
        return self.resolved[path]

    def locate(self, path: str) -> str:
        return f"{self.root}/{self.resolve(path)}"

    def read(self, path: str) -> bytes | None:
        try:
            return read_bytes(self.locate(path))
        except FileNotFoundError:
            return None

    def is_executable(self, path: str) -> bool:
        return bool(os.stat(self.locate(path)).st_mode & 0o100)

    def under(self, folder: str) -> list[str]:
        top = self.locate(folder)
        paths = []
        for parent, _, names in os.walk(top):
            for name in names:
                paths.append(f"{folder}{parent.removeprefix(top)}/{name}")
        return sorted(paths)

    def look(self, path: str) -> bytes | None:
        place = os.path.join(self.root, path)
        return read_bytes(place) if os.path.isfile(place) else None

    def look_for_markdown(self, folder: str) -> list[str]:
        return markdown_names(os.path.join(self.root, folder))


class NoFiles:
    """A project that does not exist yet."""

    is_commit = False

    def resolve(self, path: str) -> str:
        return checked(path)

    def read(self, path: str) -> None:
        return None

    def is_executable(self, path: str) -> bool:
        return False

    def under(self, folder: str) -> list[str]:
        return []

    def look(self, path: str) -> None:
        return None

    def look_for_markdown(self, folder: str) -> list[str]:
        return []
