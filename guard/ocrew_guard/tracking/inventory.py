"""Listing the loose files of a worktree: those whose content no commit holds."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Collection
from typing import Literal, NamedTuple

from ocrew_guard.core import generated, git
from ocrew_guard.core.files import load_cache, save_cache, stamp
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import REWRITTEN, within

MOST_FILES_IN_A_FOLDER = 10_000
MOST_BYTES_IN_A_FOLDER = 1_000_000_000
STATUS = ("status", "--porcelain=v2", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames")
# In `git ls-files -v --stage`: a submodule, or a file whose edits git was told to overlook.
OVERLOOKED = re.compile(r"\0(?:. 160000|[a-zS] \d+) (\w+) \d\t([^\0]+)")

# "data" is what no commit of this repository can take: ignored files, submodules and nested repositories.
Kind = Literal["tracked", "untracked", "data", "merged"]


class Loose(NamedTuple):
    kind: Kind
    base: str = ""  # the id of its content in HEAD
    staged: str = ""  # the id of content that only the index holds


class Inventory(NamedTuple):
    files: dict[str, Loose]
    folders: list[str]  # the folders of data that were listed whole
    too_large: list[str]  # those that could not be


def take(project: Project, scope: Collection[str] | None, passed_over: Collection[str]) -> Inventory:
    """The loose files at or under the paths in `scope`, or with None in all of the worktree."""
    inventory = Inventory({}, [], [])
    skipped = {*REWRITTEN, *passed_over}
    for other in project.worktrees().values():
        if other.startswith(project.top + "/"):
            skipped.add(project.relative(other))
    installed_part = generated.installed_under(project.root)
    for name, loose in _from_git(project, scope).items():
        path = git.from_top(project, name.rstrip("/"))
        if within(skipped, path):
            continue
        if loose.kind in ("untracked", "data") and not loose.base:
            if installed_part(path):
                continue
            if loose.kind == "data" and generated.is_built(project.absolute(path)):
                continue
        if name.endswith("/"):
            _add_folder(project, inventory, path, skipped)
        else:
            inventory.files[path] = loose
    return inventory


def _from_git(project: Project, scope: Collection[str] | None) -> dict[str, Loose]:
    """By the name from the worktree's top, which for a folder ends in a slash."""
    names = [os.path.normpath(project.prefix + path) for path in scope or ()]
    listing = git.git(project, *STATUS, "--ignore-submodules=all", "--", *names, cwd=project.top)
    merging = git.merging(project)
    found: dict[str, Loose] = {}
    for line in listing.split("\0"):
        if line.startswith("1 "):
            _, letters, *_, in_head, in_index, name = line.split(" ", 8)
            staged, unstaged = letters[0], letters[1]
            base = in_head if in_head.strip("0") else ""
            only_in_index = in_index if staged in "AMT" and unstaged != "." else ""
            found[name] = Loose("merged" if merging and unstaged == "." else "tracked", base, only_in_index)
        elif line.startswith("u "):
            found[line.split(" ", 10)[-1]] = Loose("merged")
        elif line.startswith(("? ", "! ")):
            found.setdefault(line[2:], Loose("untracked" if line[0] == "?" else "data"))
    wanted = set(names)
    for name, content in _overlooked(project).items():
        if scope is None or within(wanted, name):
            if os.path.isdir(os.path.join(project.top, name)):
                found[name + "/"] = Loose("data", content)
            elif os.path.lexists(os.path.join(project.top, name)):
                found.setdefault(name, Loose("data", content))
    return found


def _overlooked(project: Project) -> dict[str, str]:
    key = stamp(os.path.join(project.git_dir, "index"))
    found: dict[str, str] | None = load_cache(project.cache("overlooked"), key)
    if found is None:
        listing = git.git(project, "ls-files", "-v", "--stage", "-z", cwd=project.top)
        found = {name: content for content, name in OVERLOOKED.findall("\0" + listing)}
        save_cache(project.cache("overlooked"), key, found)
    return found


def _add_folder(project: Project, inventory: Inventory, start: str, skipped: Collection[str]) -> None:
    """Git is not asked about a nested repository, whose settings could make it run an agent's code."""
    inventory.folders.append(start)
    files, size, pending = [], 0, [start]
    while pending:
        folder = pending.pop()
        if folder in skipped or generated.is_marked(project.absolute(folder)):
            continue
        with contextlib.suppress(OSError), os.scandir(project.absolute(folder)) as entries:
            for entry in entries:
                if entry.name != ".git" and generated.is_installed(entry.name):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{folder}/{entry.name}")
                    continue
                with contextlib.suppress(FileNotFoundError):
                    size += entry.stat(follow_symlinks=False).st_size
                files.append(f"{folder}/{entry.name}")
                if len(files) > MOST_FILES_IN_A_FOLDER or size > MOST_BYTES_IN_A_FOLDER:
                    inventory.too_large.append(start)
                    return
    inventory.files.update(dict.fromkeys(files, Loose("data")))
