"""The person's empty folders, which git does not list, so that a recovery can make them again."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterable, Iterator

from ocrew_guard.core import generated, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy.changes import EMPTY_FOLDER
from ocrew_guard.policy.paths import is_protected
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.memory import Memory

MOST_FOLDERS_LISTED = 2000
MOST_REMEMBERED = 200


def untracked_folders(project: Project) -> list[str]:
    """The outermost folders that hold no tracked file."""
    names = git.git(project, "ls-files", "-z", "--others", "--directory", cwd=project.top).split("\0")
    return [git.from_top(project, name[:-1]) for name in names if name.endswith("/")]


def remember_new(project: Project, memory: Memory, paths: Iterable[str]) -> None:
    """An empty folder at or under these paths is the person's if it is newer than the crew's last command."""
    if any(call.intent.opaque and not call.ended for call in memory.calls):
        return
    found = set(memory.empty_folders)
    for folder in itertools.islice(_folders(project, paths), MOST_FOLDERS_LISTED):
        if _is_empty(folder) and os.stat(folder).st_ctime > memory.last_command_ended:
            found.add(os.path.relpath(folder, project.root))
    memory.empty_folders = sorted(path for path in found if not is_protected(project, path))[:MOST_REMEMBERED]


def forget_changed(project: Project, memory: Memory) -> list[Loss]:
    """Forget the folders that were filled or removed. Returns those that a running call may have removed."""
    still_empty, lost = [], []
    for path in memory.empty_folders:
        if _is_empty(project.absolute(path)):
            still_empty.append(path)
            continue
        suspects = [call for call in memory.calls if call.could_write(path) and not call.ended]
        if suspects and not os.path.isdir(project.absolute(path)):
            lost.append(Loss(path, EMPTY_FOLDER, 0o755, "removed", suspects[0].role, time.time(), True))
            suspects[0].findings.lost.append(path)
    memory.empty_folders = still_empty
    return lost


def _folders(project: Project, paths: Iterable[str]) -> Iterator[str]:
    """The absolute paths of these folders and of those below, without links, builds and dependencies."""
    for path in paths:
        start = project.absolute(path)
        if os.path.islink(start) or not os.path.isdir(start) or _lies_in_a_build(project, path):
            continue
        for folder, subfolders, _ in os.walk(start):
            subfolders[:] = [name for name in subfolders if not generated.is_remade(f"{folder}/{name}")]
            yield folder


def _lies_in_a_build(project: Project, path: str) -> bool:
    while path and not generated.is_remade(project.absolute(path)):
        path = os.path.dirname(path)
    return bool(path)


def _is_empty(folder: str) -> bool:
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError:
        return False
