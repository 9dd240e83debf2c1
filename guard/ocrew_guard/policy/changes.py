"""The uncommitted changes of a worktree, and their content."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ocrew_guard.core import generated, git
from ocrew_guard.core.files import read_bytes
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import Transaction
from ocrew_guard.ledger.events import Changed
from ocrew_guard.ledger.state import State
from ocrew_guard.policy.paths import covers

# A digest is one of these letters for the kind of file, followed by the checksum of its content.
FILE, PROGRAM, LINK, UNREAD, FOLDER = "f", "x", "l", "s", "d"
DELETED = "deleted"
LARGEST_READ = 64_000_000


def dirty(project: Project, *only: str) -> dict[str, str]:
    """Each path that differs from HEAD or is untracked, and is not installed, with git's two letters."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    installed_part = generated.installed_under(project.root)
    status = {}
    for entry in git.git(project, "status", *options, "--", *only).split("\0"):
        if not entry or entry.endswith("/"):  # a nested repository is listed as a folder
            continue
        letters, path = entry[:2], git.from_top(project, entry[3:])
        if letters != "??" or not installed_part(path):
            status[path] = letters
    return status


def is_staged(letters: str) -> bool:
    return letters[0] not in " ?"


class Version(NamedTuple):
    digest: str
    content: bytes | None = None  # None if it is too large, or cannot be read
    status: os.stat_result | None = None  # None if there is no such file


def version(project: Project, path: str, largest: int = 0) -> Version:
    """A file of over `largest` bytes, or by default LARGEST_READ, is known by its size and time instead."""
    full = project.absolute(path)
    try:
        status = os.lstat(full)
        if stat.S_ISLNK(status.st_mode):
            target = os.fsencode(os.readlink(full))
            return Version(LINK + checksum(target), target, status)
        if not stat.S_ISREG(status.st_mode):
            return Version(DELETED)
        if status.st_size > (largest or LARGEST_READ) or not os.access(full, os.R_OK):
            return Version(
                UNREAD + checksum(repr((status.st_size, status.st_ctime_ns)).encode()), None, status
            )
        content = read_bytes(full)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return Version(DELETED)
    kind = PROGRAM if status.st_mode & stat.S_IXUSR else FILE
    return Version(kind + checksum(content), content, status)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


EMPTY_FOLDER = FOLDER + checksum(b"")


def digest(project: Project, path: str) -> str:
    return version(project, path).digest


def digests(project: Project, paths: Iterable[str]) -> dict[str, str]:
    return {path: digest(project, path) for path in sorted(paths)}


def of_crew(project: Project, state: State, status: dict[str, str]) -> list[str]:
    """What the crew changed, alone or beside a person. During a merge, also all that the merge staged."""
    here = state.worktree(project.worktree)
    paths = {path for path in here.authors if path in status}
    if git.merging(project):
        paths |= {path for path, code in status.items() if is_staged(code)}
    return sorted(paths.difference(here.held))


def record(tx: Transaction, role: str, paths: Iterable[str]) -> None:
    """For files that one of the guard's own tools wrote."""
    project = tx.project
    written = digests(project, (path for path in paths if covers(project.top, project.absolute(path))))
    if written:
        tx.append(Changed(role, written, shared=[]))


@contextlib.contextmanager
def staged(project: Project, paths: Iterable[str], on_index: bool = False) -> Iterator[dict[str, str]]:
    """Variables for a private index that holds HEAD, or what is staged, plus these paths as they are."""
    index = os.path.join(project.git_dir, f"ocrew-index-{os.urandom(4).hex()}")
    env = {"GIT_INDEX_FILE": index}
    try:
        # The copy spares git from reading every file. It keeps the index's time, by which git knows to
        # reread a file that was saved in that second.
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(os.path.join(project.git_dir, "index"), index)
        if not on_index:
            head = git.head(project)
            start = ("--reset", head) if head else ("--empty",)
            git.git(project, "read-tree", *start, env=env)
        add = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        # Deletions first, for a file that became a folder or the reverse.
        ordered = sorted(paths, key=lambda path: os.path.isfile(project.absolute(path)))
        git.git(project, *add, stdin=git.nul_separated(ordered), env=env)
        yield env
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(index)
