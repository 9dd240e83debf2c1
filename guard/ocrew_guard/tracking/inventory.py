"""Listing the uncommitted files of a worktree: those whose content no commit holds."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection
from typing import NamedTuple

from ocrew_guard.core import generated, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import REWRITTEN, within
from ocrew_guard.tracking import build_folders
from ocrew_guard.tracking.git_status import GitStatus, Statuses

MOST_FILES_IN_A_FOLDER = 10_000
MOST_BYTES_IN_A_FOLDER = 1_000_000_000


class Inventory(NamedTuple):
    files: dict[str, GitStatus]
    folders: list[str]  # git gave only their names, and the guard listed their files
    too_large: list[str]  # those of them that hold too much to be listed


def take(project: Project, statuses: Statuses, left_out: Collection[str]) -> Inventory:
    """Leave out what tools make again, and list the folders that git only names."""
    inventory = Inventory({}, [], [])
    skipped = {*REWRITTEN, *left_out}
    for other in project.worktrees().values():
        if other.startswith(project.top + "/"):
            skipped.add(project.relative(other))
    installed_part = generated.installed_under(project.root)
    for name, status in statuses.items():
        path = git.from_top(project, name.rstrip("/"))
        full, is_folder = project.absolute(path), name.endswith("/")
        is_ignored = status.kind == "data" and not status.head_blob
        is_unknown = is_ignored or status.kind == "untracked"
        if within(skipped, path):
            continue
        if is_ignored and is_folder and generated.is_build_output(full):
            inventory.folders.append(path)
            handwritten = build_folders.handwritten(project, path)
            inventory.files.update(dict.fromkeys(handwritten, GitStatus("in-build")))
        elif (is_unknown and installed_part(path)) or (is_ignored and generated.is_built(full)):
            continue
        elif is_folder:
            _add_data_folder(project, inventory, path, skipped)
        else:
            inventory.files[path] = status
    return inventory


def _add_data_folder(project: Project, inventory: Inventory, start: str, skipped: Collection[str]) -> None:
    """Git is not asked about a nested repository, whose settings could make it run an agent's code."""
    inventory.folders.append(start)
    files, size, pending = [], 0, [start]
    while pending:
        folder = pending.pop()
        if generated.is_marked(project.absolute(folder)):
            continue
        with contextlib.suppress(OSError), os.scandir(project.absolute(folder)) as entries:
            for entry in entries:
                path = f"{folder}/{entry.name}"
                if path in skipped or (entry.name != ".git" and generated.is_installed(entry.name)):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(path)
                    continue
                with contextlib.suppress(FileNotFoundError):
                    size += entry.stat(follow_symlinks=False).st_size
                files.append(path)
                if len(files) > MOST_FILES_IN_A_FOLDER or size > MOST_BYTES_IN_A_FOLDER:
                    inventory.too_large.append(start)
                    return
    inventory.files.update(dict.fromkeys(files, GitStatus("data")))
