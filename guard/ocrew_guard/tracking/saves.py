"""Copies of loose files. They lie outside git's objects, so that no push can carry them off."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Collection

from ocrew_guard.core.files import read_bytes, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy.changes import digest_of

# Saving must not be what fills the disk.
BYTES_LEFT_FREE = 200_000_000


def folder(project: Project) -> str:
    """This worktree's part of the saves."""
    return os.path.join(project.saves_dir, f"{project.prefix}@{project.worktree}".replace("/", "%2F"))


def lock_file(project: Project) -> str:
    os.makedirs(project.saves_dir, 0o700, exist_ok=True)
    return os.path.join(folder(project), "lock")


def copy_path(project: Project, digest: str) -> str:
    return os.path.join(folder(project), "copies", digest)


def set_aside_folder(project: Project) -> str:
    """Holds a folder for each recovery, with what had to make way."""
    return os.path.join(folder(project), "set-aside")


def keep(project: Project, digest: str, content: bytes) -> bool:
    """Whether a copy exists now."""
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


def is_sound(project: Project, digest: str) -> bool:
    return digest_of(digest[0], read(project, digest)) == digest


def write_out(project: Project, path: str, digest: str, mode: int) -> None:
    """Make the file or link that a copy holds, at a path that is free."""
    full = project.absolute(path)
    if digest.startswith("l"):
        os.makedirs(os.path.dirname(full), exist_ok=True)
        os.symlink(os.fsdecode(read(project, digest)), full)
    else:
        write_atomically(full, read(project, digest), mode)


def prune_removed_worktrees(project: Project, oldest: float) -> None:
    """Their saves go once no call has used them since that time."""
    names = project.worktrees()
    for name in os.listdir(project.saves_dir):
        part = os.path.join(project.saves_dir, name)
        if not any(name.endswith(f"@{worktree}") for worktree in names) and os.stat(part).st_mtime < oldest:
            shutil.rmtree(part, ignore_errors=True)


def prune_set_aside(project: Project, oldest: float) -> None:
    with contextlib.suppress(FileNotFoundError), os.scandir(set_aside_folder(project)) as recoveries:
        for recovery in recoveries:
            if recovery.stat().st_mtime < oldest:
                shutil.rmtree(recovery.path, ignore_errors=True)


def prune(project: Project, needed: Collection[str]) -> None:
    with contextlib.suppress(FileNotFoundError):
        for digest in os.listdir(copy_path(project, "")):
            if digest not in needed:
                os.remove(copy_path(project, digest))
