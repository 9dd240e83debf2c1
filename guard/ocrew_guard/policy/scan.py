"""Finding the protected and secret files of a worktree. Only folders that changed are read again."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import named_protected, named_secret

# What installers and builds put here is not the owner's, and can be most of the tree.
GENERATED = frozenset({".git", "node_modules", "__pycache__", ".next", ".tox", ".nox", "site-packages"})
MARKS_OF_GENERATED = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
# Something changed this recently could change again without a new time stamp.
UNSETTLED_NANOSECONDS = 2_000_000_000
# A name that only a pattern for a whole folder can match.
ANYTHING_INSIDE = "/\0"

# A folder's time of change, then its subfolders, protected paths and secret paths. It is a plain tuple
# because tens of thousands are loaded from a cache at once.
Listing = tuple[int, list[str], list[str], list[str]]


class Found(NamedTuple):
    """Files, or whole folders, from the project's root."""

    protected: list[str]
    secret: list[str]


def settled(changed: int) -> bool:
    return time.time_ns() - changed > UNSETTLED_NANOSECONDS


def _key(project: Project) -> object:
    return repr((project.root, project.settings.protected, project.settings.secrets))


def recent(project: Project) -> Found:
    """The result of the last scan, which every prompt and every tool's output refreshes."""
    stored = load_cache(project.cache("found"), _key(project))
    return Found(*stored) if stored else scan(project)


def scan(project: Project) -> Found:
    key = _key(project)
    known: dict[str, Listing] = load_cache(project.cache("folders"), key) or {}
    listings: dict[str, Listing] = {}
    found = Found([], [])
    stale = False
    pending = [project.top]
    while pending:
        folder = pending.pop()
        try:
            changed = os.stat(folder).st_mtime_ns
            listing = known.get(folder)
            if listing is None or listing[0] != changed:
                listing, stale = _list(project, folder, changed), True
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        listings[folder] = listing
        _, subfolders, protected, secret = listing
        pending += subfolders
        if protected or secret:
            found.protected.extend(protected)
            found.secret.extend(secret)
    if stale:
        save_cache(project.cache("folders"), key, listings)
        save_cache(project.cache("found"), key, tuple(found))
    return found


def _list(project: Project, folder: str, changed: int) -> Listing:
    listing: Listing = (changed if settled(changed) else 0, [], [], [])
    _, subfolders, protected, secret = listing
    with os.scandir(folder) as iterator:
        entries = list(iterator)
    if folder not in (project.top, project.root) and any(e.name in MARKS_OF_GENERATED for e in entries):
        return listing
    base = os.path.relpath(folder, project.root) + "/"
    for entry in entries:
        if entry.name in GENERATED:
            continue
        path = os.path.normpath(base + entry.name) if base[0] == "." else base + entry.name
        if entry.path == project.root:
            subfolders.append(entry.path)
        elif named_protected(project, path + ANYTHING_INSIDE if entry.is_dir() else path):
            protected.append(path)
        elif entry.is_dir(follow_symlinks=False):
            subfolders.append(entry.path)
        if not entry.is_dir() and named_secret(project, path):
            secret.append(path)
    return listing
