"""The list of the files in a worktree that hold secrets. refreshing.py decides when it is made anew."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.files import change_time, load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import named_protected, within
from ocrew_guard.policy.secrets import candidates, files, shapes
from ocrew_guard.rules.wildcard import matches_path

# How much new data one look reads. The rest is read at the next prompts.
MOST_BYTES_OF_DATA = 5_000_000
# A larger data file is examined only when a tool or a command names it.
LARGEST_DATA_FILE = 2_000_000
MOST_WATCHED = 150
# File times come from a coarser clock than Python's.
CLOCK_SLACK_NANOSECONDS = 10_000_000


class Inventory(NamedTuple):
    """Paths count from the project's root. It holds no secret itself."""

    private: list[str]  # files that git does not track, secret by their name or by what they hold
    tracked: list[str]  # files that git tracks, secret by their name or closed by a read rule
    named: list[str]  # those of both kinds that are secret by their name
    denied: list[str]  # the patterns of those read rules
    ignored_folders: list[str]
    harmless: dict[str, int]  # the stamp of each ignored file that was examined and holds no secret
    watched: dict[str, int]  # the stamps of the files and folders in which a new secret is likeliest
    git_stamps: list[int]  # of the files in git's folder that say what is tracked and what is ignored
    is_complete: bool  # False if some data is left for the next look
    made: int  # in nanoseconds


class Examined(NamedTuple):
    private: set[str]
    harmless: dict[str, int]
    skipped: list[str]


NOTHING = Inventory([], [], [], [], [], {}, {}, [], is_complete=False, made=0)


def current(project: Project) -> Inventory:
    return stored(project) or take(project)


def take(project: Project, also: Sequence[str] = (), denied: Sequence[str] | None = None) -> Inventory:
    """Look through the whole worktree. `also` names files to examine even if they are no candidates."""
    earlier = stored(project) or NOTHING
    if denied is None:
        denied = earlier.denied
    made, git_stamps_before = time.time_ns() - CLOCK_SLACK_NANOSECONDS, git_stamps(project)
    named = sorted(scan.scan(project).secret)
    tracked = _tracked(project, set(named), denied)
    untracked_from_top, ignored_from_top = git.unknown_files(project)
    untracked = {git.from_top(project, name) for name in untracked_from_top}
    ignored = {git.from_top(project, name) for name in ignored_from_top}
    folders = [path for path in ignored if os.path.isdir(project.absolute(path))]
    wanted = {*earlier.private, *also}

    likely = candidates.among_ignored(project, ignored.difference(folders), folders)
    examined = _examine(project, {path for path in wanted if within(ignored, path)}, likely, earlier.harmless)
    unignored = candidates.chosen(sorted(untracked, key=candidates.depth), MOST_WATCHED)
    forgotten = forgotten_keys(project, {*unignored, *(wanted & untracked)}, earlier)
    places = sorted({*likely, *map(os.path.dirname, likely), *folders} - {""}, key=candidates.depth)
    inventory = Inventory(
        private=sorted({*examined.private, *forgotten, *set(named).difference(tracked)}),
        tracked=tracked,
        named=named,
        denied=list(denied),
        ignored_folders=folders,
        harmless=examined.harmless,
        watched=stamps(project, [".", *places[:MOST_WATCHED], *tracked[:MOST_WATCHED]]),
        git_stamps=git_stamps_before,
        is_complete=not examined.skipped,
        made=made,
    )
    return store(project, inventory)


def _examine(
    project: Project, wanted: set[str], likely: list[str], known_harmless: dict[str, int]
) -> Examined:
    examined, bytes_read = Examined(set(), {}, []), 0
    for path in (*wanted, *likely):
        full = project.absolute(path)
        seen = change_time(full)
        if known_harmless.get(path) == seen:
            examined.harmless[path] = seen
            continue
        if path not in wanted and not candidates.is_settings_file(path):
            size = files.size_of(full)
            if size > LARGEST_DATA_FILE:
                continue
            if bytes_read > MOST_BYTES_OF_DATA:
                examined.skipped.append(path)
                continue
            bytes_read += size
        if holds_secrets(project, path):
            examined.private.add(path)
        else:
            examined.harmless[path] = seen
    return examined


def holds_secrets(project: Project, path: str) -> bool:
    """Protected files do not count: the crew's own files mention passwords, but hold none."""
    if named_protected(project, path) or matches_path(path, project.settings.secrets.except_):
        return False
    return bool(files.examine(project.absolute(path)).secrets)


def forgotten_keys(project: Project, paths: Iterable[str], earlier: Inventory) -> list[str]:
    """Of files that git does not ignore, those with a key. Source and the crew's own files do not count."""
    crews = ledger.read(project).worktree(project.worktree).authors
    found = []
    for path in paths:
        if files.SOURCE_FILE.fullmatch(path) or (path in crews and path not in earlier.private):
            continue
        if files.size_of(project.absolute(path)) > LARGEST_DATA_FILE:
            continue
        text = os.fsencode(files.text_of(project.absolute(path)))
        keys = shapes.secrets_in(text)
        if not all(shapes.is_allowed(project.settings.secrets, path, text, key) for key in keys):
            found.append(path)
    return found


def _tracked(project: Project, named: set[str], denied: Sequence[str]) -> list[str]:
    if not (named or denied):
        return []
    only = () if denied else named  # git's patterns are not OpenCode's, so a deny needs the whole list
    listing = git.git(project, "ls-files", "-z", "--", *only).split("\0")
    return [path for path in listing if path in named or (path and matches_path(path, denied))]


def stamps(project: Project, paths: Iterable[str]) -> dict[str, int]:
    return {path: change_time(f"{project.root}/{path}") for path in paths}


def git_stamps(project: Project) -> list[int]:
    return [change_time(f"{project.git_dir}/index"), change_time(f"{project.common_dir}/info/exclude")]


def store(project: Project, inventory: Inventory) -> Inventory:
    save_cache(project.cache("secrets"), _key(project), tuple(inventory))
    _load.cache_clear()
    return inventory


def stored(project: Project) -> Inventory | None:
    path = project.cache("secrets")
    return _load(path, _key(project), change_time(path))


def _key(project: Project) -> tuple[object, ...]:
    return (project.root, tuple(project.settings.secrets), Inventory._fields)


@lru_cache(maxsize=4)
def _load(path: str, key: object, changed: int) -> Inventory | None:
    fields = load_cache(path, key)
    return Inventory(*fields) if fields else None
