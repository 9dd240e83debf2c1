"""Listing the uncommitted files of a worktree: those whose content no commit holds."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection
from typing import NamedTuple

from ocrew_guard.core import generated, git
from ocrew_guard.core.files import load_cache, save_cache, stamp
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import REWRITTEN, within
from ocrew_guard.tracking import build_folders
from ocrew_guard.tracking.file_records import Kind

MOST_FILES_IN_A_FOLDER = 10_000
MOST_BYTES_IN_A_FOLDER = 1_000_000_000
STATUS = ("status", "--porcelain=v2", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames")
# In `git ls-files -v --stage`: a submodule, or a file whose edits git was told to overlook.
OVERLOOKED = re.compile(r"\0(?:. 160000|[a-zS] \d+) (\w+) \d\t([^\0]+)")
UNCHANGED = "."


class GitStatus(NamedTuple):
    """The fields mean what they do in a FileRecord."""

    kind: Kind
    head_blob: str = ""
    staged_blob: str = ""
    is_staged: bool = False


class Inventory(NamedTuple):
    files: dict[str, GitStatus]
    folders: list[str]  # git gave only their names, and the guard listed their files
    too_large: list[str]  # those of them that hold too much to be listed


def take(project: Project, scope: Collection[str] | None, left_out: Collection[str]) -> Inventory:
    """The uncommitted files at or under the paths in `scope`, or with None in all of the worktree."""
    inventory = Inventory({}, [], [])
    skipped = {*REWRITTEN, *left_out}
    for other in project.worktrees().values():
        if other.startswith(project.top + "/"):
            skipped.add(project.relative(other))
    installed_part = generated.installed_under(project.root)
    for name, status in _ask_git(project, scope).items():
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


def _ask_git(project: Project, scope: Collection[str] | None) -> dict[str, GitStatus]:
    """By the name from the worktree's top, which for a folder ends in a slash."""
    names = {os.path.normpath(project.prefix + path) for path in scope or ()}
    listing = git.git(project, *STATUS, "--ignore-submodules=all", "--", *names, cwd=project.top)
    merging = git.merging(project)
    found: dict[str, GitStatus] = {}
    for entry in listing.split("\0"):
        if entry.startswith("1 "):
            found[entry.split(" ", 8)[-1]] = _of_tracked(entry, merging)
        elif entry.startswith("u "):
            found[entry.split(" ", 10)[-1]] = GitStatus("merged", is_staged=True)
        elif entry.startswith("? "):
            found.setdefault(entry[2:], GitStatus("untracked"))
        elif entry.startswith("! "):
            found.setdefault(entry[2:], GitStatus("data"))
    for name, blob in _overlooked(project).items():
        if scope is None or within(names, name):
            if os.path.isdir(os.path.join(project.top, name)):
                found[name + "/"] = GitStatus("data", blob)
            elif os.path.lexists(os.path.join(project.top, name)):
                found.setdefault(name, GitStatus("data", blob))
    return found


def _of_tracked(entry: str, merging: bool) -> GitStatus:
    _, letters, *_, in_head, in_index, _ = entry.split(" ", 8)
    staged, unstaged = letters[0], letters[1]
    status = GitStatus("tracked", is_staged=staged != UNCHANGED)
    if in_head.strip("0"):
        status = status._replace(head_blob=in_head)
    if staged in "AMT" and unstaged != UNCHANGED:
        status = status._replace(staged_blob=in_index)
    if merging and unstaged == UNCHANGED:
        status = status._replace(kind="merged")
    return status


def _overlooked(project: Project) -> dict[str, str]:
    """The id in the index of each path that `git status` does not examine."""
    key = stamp(os.path.join(project.git_dir, "index"))
    found: dict[str, str] | None = load_cache(project.cache("overlooked"), key)
    if found is None:
        listing = git.git(project, "ls-files", "-v", "--stage", "-z", cwd=project.top)
        found = {name: blob for blob, name in OVERLOOKED.findall("\0" + listing)}
        save_cache(project.cache("overlooked"), key, found)
    return found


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
