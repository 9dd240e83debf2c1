"""Finding the protected and secret files of a worktree. Only folders that changed are read again."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from ocrew_guard.core import generated, tree_events
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import covers, named_protected, named_secret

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


# The last result of this process, by its key.
_found: dict[str, Found] = {}


def settled(changed: int) -> bool:
    return time.time_ns() - changed > UNSETTLED_NANOSECONDS


def _key(project: Project) -> str:
    return repr((project.root, project.settings.protected, project.settings.secrets))


def recent(project: Project) -> Found:
    """The result of the last scan, which every prompt and every command refreshes."""
    stored = load_cache(project.cache("found"), _key(project))
    return Found(*stored) if stored else scan(project)


def scan(project: Project) -> Found:
    key = _key(project)
    with tree_events.changed(project.top, "scan") as reported:
        found = _found.get(key)
        if found is None or reported is None or any(_matters(project, found, full) for full in reported):
            _found.clear()
            found = _found[key] = _walk(project, key)
    return found


def _matters(project: Project, found: Found, full: str) -> bool:
    """Whether a change to this path can have changed the result."""
    path = os.path.relpath(full, project.root)
    listed = (*found.protected, *found.secret)
    if os.path.isdir(full) or os.path.basename(path) in generated.MARKS:
        return True
    if not os.path.lexists(full):
        return any(covers(path, entry) for entry in listed)
    if named_secret(project, path):
        return path not in found.secret
    return named_protected(project, path) and not any(covers(entry, path) for entry in found.protected)


def _walk(project: Project, key: str) -> Found:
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
    if folder not in (project.top, project.root) and any(e.name in generated.MARKS for e in entries):
        return listing
    base = os.path.relpath(folder, project.root) + "/"
    for entry in entries:
        if generated.is_installed(entry.name):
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
