"""The crew's files that no commit can hold. A fresh clone lacks them, so tests and hooks run without."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Collection, Iterator

from ocrew_guard.core import generated, git
from ocrew_guard.core.files import read_bytes
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import is_protected
from ocrew_guard.policy.secrets import inventory
from ocrew_guard.tracking import command_times, file_records, git_status, losses, origins, saves

BYTES_CHECKED_FOR_TEXT = 8000


def written(project: Project) -> list[str]:
    """The ignored text files that an agent edited, or named in a command. Secret files do not count."""
    secret = _secret_files(project)
    found = []
    for path in origins.ignored_by_crew(project):
        is_text = b"\0" not in read_bytes(project.absolute(path), BYTES_CHECKED_FOR_TEXT)
        if is_text and path not in secret:
            found.append(path)
    return found


def beyond_git(project: Project) -> list[str]:
    """The files that the crew edited in a submodule, or under `skip-worktree`."""
    found = []
    for path, record in file_records.load(project).items():
        if record.kind == "data" and record.last_role and git_status.is_overlooked(project, path):
            found.append(path)
    return found


def made_by_commands(project: Project, ignored: list[str], is_skipped: Callable[[str], bool]) -> list[str]:
    """The files that last changed while a command of the crew ran, such as a generator or a build.

    `ignored` counts from the top of the worktree, and the result counts from the project's root.
    """
    times = command_times.load(project)
    if not times.spans:
        return []
    secret = _secret_files(project)
    found = []
    for name in _outside_packages(project.top, ignored, is_skipped):
        with contextlib.suppress(FileNotFoundError):
            if not times.covers(os.lstat(f"{project.top}/{name}").st_ctime):
                continue
            path = git.from_top(project, name)
            if path not in secret and not is_protected(project, path):
                found.append(path)
    return found


def overwritten_versions(project: Project, paths: Collection[str]) -> dict[str, bytes]:
    """For each of these files that was the person's until a command replaced it, their last version."""
    digests = {}
    for loss in losses.load(project):
        if loss.certain and loss.how == "overwritten" and loss.path in paths:
            digests[loss.path] = loss.digest
    return {path: saves.read(project, digest) for path, digest in digests.items()}


def _secret_files(project: Project) -> set[str]:
    found = inventory.current(project)
    return {*found.named, *found.private}


def _outside_packages(top: str, paths: list[str], is_skipped: Callable[[str], bool]) -> Iterator[str]:
    """Each file at or under these paths, except in folders of installed packages."""
    for path in paths:
        full = f"{top}/{path}"
        if is_skipped(path):
            continue
        if os.path.islink(full) or not os.path.isdir(full):
            yield path
        elif os.access(full, os.R_OK | os.X_OK) and not generated.holds_packages(full):
            inside = [f"{path}/{name}" for name in os.listdir(full)]
            yield from _outside_packages(top, inside, is_skipped)
