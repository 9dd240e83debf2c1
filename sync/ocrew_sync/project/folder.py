"""A project's files on disk. No path, however it was spelt or linked, leads outside the project."""

import os
import re
from pathlib import Path
from typing import Protocol

from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_bytes

UNSAFE_PATH = re.compile(r"(^|/)(|\.|\.\.|\.git)(/|\Z)|\0", re.IGNORECASE)


class OutsideProject(OcrewError):
    pass


class Files(Protocol):
    """What a plan reads: a folder, or a commit."""

    is_commit: bool

    def resolve(self, path: str) -> str:
        """The path with links followed."""

    def read(self, path: str) -> bytes | None: ...

    def is_executable(self, path: str) -> bool: ...

    def under(self, folder: str) -> list[str]: ...


def checked(path: str, shown: str | None = None) -> str:
    if UNSAFE_PATH.search(path):
        raise OutsideProject("this path leads outside the project's own files", shown or path)
    return path


class Folder:
    is_commit = False

    def __init__(self, root: Path) -> None:
        self.root = os.path.realpath(root)
        self.real_folders: dict[str, str] = {"": ""}

    def resolve(self, path: str) -> str:
        folder, _, name = path.rpartition("/")
        if folder not in self.real_folders:
            self.real_folders[folder] = self.resolve(folder) + "/"
        real = checked(self.real_folders[folder] + name, path)
        if os.path.islink(f"{self.root}/{real}"):
            real = checked(os.path.relpath(os.path.realpath(f"{self.root}/{real}"), self.root), path)
        return real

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
        return sorted(f"{folder}{at[len(top) :]}/{name}" for at, _, names in os.walk(top) for name in names)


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


def staging_path(path: str) -> str:
    folder, _, name = path.rpartition("/")
    return f"{folder}/.{name}.ocrew-new"


def stage(path: str, data: bytes, executable: bool = False) -> str:
    """Write the next content beside `path`, with its mode and owner, ready to be renamed over it."""
    staged = staging_path(path)
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
        os.makedirs(os.path.dirname(path), exist_ok=True)
    if old and not old.st_mode & 0o222:
        raise OcrewError("the file is read-only; make it writable and run again", path)
    if os.path.lexists(staged):
        os.unlink(staged)
    try:
        descriptor = os.open(staged, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o777 if executable else 0o666)
        with open(descriptor, "wb") as file:
            file.write(data)
            if old:
                os.chmod(descriptor, old.st_mode | (0o111 if executable else 0))
                if old.st_uid != 0 and os.geteuid() == 0:
                    os.chown(descriptor, old.st_uid, old.st_gid)
    except OSError as error:
        if os.path.lexists(staged):
            os.unlink(staged)
        raise OSError(error.errno, error.strerror, path) from None
    return staged


def replace_file(path: str | Path, data: bytes, executable: bool = False) -> None:
    real = os.path.realpath(path)
    os.replace(stage(real, data, executable), real)
