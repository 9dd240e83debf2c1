"""The folder with the copies of uncommitted files. It is outside git's objects, so no push includes it."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from typing import Any

from ocrew_guard.core import files
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_bytes, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes

# The version of all that a worktree's folder holds. A folder without FORMAT_FILE has version 1.
FORMAT = 2
FORMAT_FILE = "format.json"
MEMORY = "memory.jsonl"
RECORDS = "records"
# Saving must not be what fills the disk.
BYTES_LEFT_FREE = 200_000_000
LARGEST_APPENDED_TO = 30_000


def folder(project: Project) -> str:
    """This worktree's part of the saves."""
    return os.path.join(project.saves_dir, f"{project.prefix}@{project.worktree}".replace("/", "%2F"))


def place(project: Project, name: str) -> str:
    return os.path.join(folder(project), name)


def copy_path(project: Project, digest: str) -> str:
    return place(project, f"copies/{digest}")


def set_aside_folder(project: Project) -> str:
    """Holds a folder for each recovery, with the files that the recovery replaced."""
    return place(project, "set-aside")


@contextlib.contextmanager
def locked(project: Project) -> Iterator[None]:
    """One process at a time looks at a worktree."""
    if not os.path.exists(place(project, FORMAT_FILE)):
        os.makedirs(project.saves_dir, 0o700, exist_ok=True)
        write_json(project, FORMAT_FILE, {"format": FORMAT})
    with files.locked(place(project, "lock")):
        require_known_format(project)
        if os.path.exists(place(project, "memory.json")):
            _take_over_format_1(project)
        yield


def _take_over_format_1(project: Project) -> None:
    """Its files are valid under the new names. They come back whenever a branch with an older guard runs."""
    if os.path.isdir(place(project, "files")):
        shutil.rmtree(place(project, RECORDS), ignore_errors=True)
        os.rename(place(project, "files"), place(project, RECORDS))
    os.replace(place(project, "memory.json"), place(project, MEMORY))


def require_known_format(project: Project) -> None:
    if read_json(project, FORMAT_FILE).get("format", 1) > FORMAT:
        raise GuardError(
            f"{folder(project)} was written by a newer guard. Run `ocrew sync` in this worktree."
        )


def read_json(project: Project, name: str) -> Any:
    """The last whole line of the file. A kill, a full disk or a power cut can leave a broken one after it."""
    for line in reversed(read_bytes(place(project, name)).split(b"\n")):
        with contextlib.suppress(ValueError):
            return json.loads(line)
    return {}


def write_json(project: Project, name: str, value: object, drops_earlier: bool = False) -> None:
    """Add the value as a line, since ext4 waits for the disk whenever a file is replaced.

    With `drops_earlier`, it becomes the file's only line.
    """
    path, line = place(project, name), json.dumps(value).encode()
    earlier = read_bytes(path)
    if earlier == line or (earlier.endswith(b"\n" + line) and not drops_earlier):
        return
    if drops_earlier or not earlier or len(earlier) > LARGEST_APPENDED_TO:
        write_atomically(path, line, 0o600)
    else:
        with open(path, "ab") as file:
            file.write(b"\n" + line)


def keep(project: Project, digest: str, content: bytes) -> bool:
    """Returns whether a copy exists now."""
    if os.path.exists(copy_path(project, digest)):
        return True
    try:
        if shutil.disk_usage(project.saves_dir).free < len(content) + BYTES_LEFT_FREE:
            return False
        write_atomically(copy_path(project, digest), content, 0o600)
    except OSError:
        return False
    return True


def read(project: Project, digest: str) -> bytes:
    return read_bytes(copy_path(project, digest))


def is_intact(project: Project, digest: str) -> bool:
    return changes.checksum(read(project, digest)) == digest[1:]


def write_out(project: Project, path: str, digest: str, mode: int) -> None:
    """Make the file, link or empty folder that a copy stands for, at a path that is free."""
    full = project.absolute(path)
    if digest == changes.EMPTY_FOLDER:
        os.makedirs(full, exist_ok=True)
    elif digest.startswith(changes.LINK):
        os.makedirs(os.path.dirname(full), exist_ok=True)
        os.symlink(os.fsdecode(read(project, digest)), full)
    else:
        write_atomically(full, read(project, digest), mode)


def prune(project: Project, needed: Collection[str], oldest: float) -> None:
    """Delete the copies that are not needed, and whatever else was last used before the time `oldest`."""
    for entry in entries(project, "copies"):
        if entry.name not in needed:
            os.remove(entry.path)
    old_folders = entries(project, "set-aside")
    worktrees = tuple(f"@{name}" for name in project.worktrees())
    old_folders += [entry for entry in entries(project, "..") if not entry.name.endswith(worktrees)]
    for entry in old_folders:
        if entry.stat().st_mtime < oldest:
            shutil.rmtree(entry.path, ignore_errors=True)


def entries(project: Project, name: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(FileNotFoundError), os.scandir(place(project, name)) as found:
        return list(found)
    return []
