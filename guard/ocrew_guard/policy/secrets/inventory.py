"""Which files of a worktree hold secrets. Git is asked at each prompt, and when there may be a new one."""

from __future__ import annotations

import contextlib
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import generated, git
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import covers, named_protected
from ocrew_guard.policy.secrets import files, shapes
from ocrew_guard.policy.tool_folders import stamp
from ocrew_guard.rules.wildcard import matches_path

# What installers fill. No file in one of these counts as the person's secret.
INSTALLED = frozenset((*generated.INSTALLED, *generated.BUILT_PACKAGES, ".opencode"))
MOST_FILES_OF_A_FOLDER = 200
MOST_FILES = 2000
MOST_CHARACTERS = 5_000_000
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
    harmless: dict[str, int]  # the stamp of each file that was examined and holds none
    watched: dict[str, int]  # the stamps of the files and folders in which a new secret is likeliest
    made: int  # in nanoseconds


def current(project: Project) -> Inventory:
    return _stored(project) or take(project)


def take(project: Project, also: Sequence[str] = (), denied: Sequence[str] | None = None) -> Inventory:
    """Look through the whole worktree. `also` names files to examine however deep they lie."""
    earlier = _stored(project) or Inventory([], [], [], [], [], {}, {}, 0)
    denied = earlier.denied if denied is None else denied
    made = time.time_ns() - CLOCK_SLACK_NANOSECONDS
    named = sorted(scan.scan(project).secret)
    tracked = _tracked(project, named, denied)
    untracked, ignored = (
        [git.from_top(project, name) for name in names] for names in git.unknown_files(project)
    )
    folders = [path for path in ignored if os.path.isdir(project.absolute(path))]
    candidates = _candidates(project, ignored, folders)
    wanted = [path for path in (*earlier.private, *also) if path in ignored or _lies_in(folders, path)]
    private, harmless = _examine(project, wanted, candidates, earlier.harmless)
    private.update(path for path in named if path not in tracked)
    private.update(_forgotten_keys(project, untracked, earlier))
    likeliest = sorted({".", *candidates, *map(os.path.dirname, candidates), *folders} - {""}, key=_depth)
    watched = _stamps(project, [".", *likeliest[:MOST_WATCHED]])
    return _store(
        project, Inventory(sorted(private), tracked, named, [*denied], folders, harmless, watched, made)
    )


def _candidates(project: Project, ignored: list[str], folders: list[str]) -> list[str]:
    """The ignored files, nearest first. The crew's own state may speak of passwords, and holds none."""
    found = sorted(set(ignored) - set(folders), key=_depth)
    for folder in sorted(folders, key=_depth):
        if len(found) < MOST_FILES:
            found += islice(_files_in(project, folder), MOST_FILES_OF_A_FOLDER)
    return [path for path in found[:MOST_FILES] if not named_protected(project, path)]


def _examine(
    project: Project, wanted: list[str], candidates: list[str], known_harmless: dict[str, int]
) -> tuple[set[str], dict[str, int]]:
    """The files with secrets, and the stamps of those without. Those past the limit wait their turn."""
    private, harmless, characters = set(), {}, 0
    for path in (*wanted, *candidates):
        seen = stamp(project.absolute(path))
        if known_harmless.get(path) == seen:
            harmless[path] = seen
        elif characters < MOST_CHARACTERS or path in wanted:
            content = files.examine(project.absolute(path))
            characters += len(content.text)
            if content.secrets and not matches_path(path, project.settings.secrets.except_):
                private.add(path)
            else:
                harmless[path] = seen
    return private, harmless


def before_a_command(project: Project, named: Sequence[str]) -> Inventory:
    """The inventory, taken anew if a secret has appeared in one of the likely places."""
    inventory = current(project)
    if sorted(named) != inventory.named:
        return take(project)
    stamps = _stamps(project, inventory.watched)
    changed = [path for path, seen in stamps.items() if seen != inventory.watched[path]]
    if not changed:
        return inventory
    inside = [path for folder in changed for path in _newer_in(project, folder, inventory.made)]
    if _with_new_secrets(project, inventory, [*changed, *inside]):
        return take(project)
    return _store(project, inventory._replace(watched=stamps))


def after_reading(project: Project, paths: Sequence[str]) -> Inventory:
    """The inventory, taken anew if one of these files holds a secret that it could not know of."""
    inventory = current(project)
    missed = _with_new_secrets(project, inventory, paths)
    return take(project, also=missed) if missed else inventory


def _with_new_secrets(project: Project, inventory: Inventory, paths: Iterable[str]) -> list[str]:
    found = []
    for path in paths:
        full = project.absolute(path)
        if path in inventory.private or not covers(project.top, full) or INSTALLED & set(path.split("/")):
            continue
        is_unseen = stamp(full) > inventory.made or _lies_in(inventory.ignored_folders, path)
        if is_unseen and not named_protected(project, path) and files.examine(full).secrets:
            found.append(path)
    return found


def _tracked(project: Project, named: list[str], denied: Sequence[str]) -> list[str]:
    if not named and not denied:
        return []
    listing = git.git(project, "ls-files", "-z", "--", *(() if denied else named))
    return [path for path in listing.split("\0") if path in named or (path and matches_path(path, denied))]


def _forgotten_keys(project: Project, untracked: list[str], earlier: Inventory) -> Iterator[str]:
    """A person's key file that nobody has told git to ignore. The crew's own files and source are left be."""
    crews = ledger.read(project).worktree(project.worktree).authors
    for path in sorted(untracked, key=_depth)[:MOST_FILES_OF_A_FOLDER]:
        if files.SOURCE_FILE.fullmatch(path) or (path in crews and path not in earlier.private):
            continue
        text = os.fsencode(files.text_of(project.absolute(path)))
        keys = shapes.secrets_in(text)
        if not all(shapes.is_allowed(project.settings.secrets, path, text, key) for key in keys):
            yield path


def _files_in(project: Project, top_folder: str) -> Iterator[str]:
    """Nearest first, without the folders of installers, builds and other repositories."""
    pending = deque([top_folder])
    for _ in range(MOST_FILES_OF_A_FOLDER):
        if not pending:
            return
        folder = pending.popleft()
        if os.path.basename(folder) in INSTALLED or generated.is_built(project.absolute(folder)):
            continue
        entries = _entries(project, folder)
        if any(entry.name in (".git", *generated.MARKS) for entry in entries):
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{folder}/{entry.name}")
            else:
                yield f"{folder}/{entry.name}"


def _newer_in(project: Project, folder: str, moment: int) -> Iterator[str]:
    for entry in _entries(project, folder):
        if stamp(entry.path) > moment:
            path = os.path.normpath(f"{folder}/{entry.name}")
            yield path
            if entry.is_dir(follow_symlinks=False):
                yield from (f"{path}/{inner.name}" for inner in _entries(project, path)[:MOST_WATCHED])


def _entries(project: Project, folder: str) -> list[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(project.absolute(folder)) as entries:
        return list(islice(entries, MOST_FILES))
    return []


def _depth(path: str) -> int:
    return path.count("/")


def _lies_in(folders: list[str], path: str) -> bool:
    return path.startswith(tuple(f"{folder}/" for folder in folders))


def _stamps(project: Project, paths: Iterable[str]) -> dict[str, int]:
    return {path: stamp(f"{project.root}/{path}") for path in paths}


def _key(project: Project) -> str:
    return repr((project.root, project.settings.secrets, Inventory._fields))


def _store(project: Project, inventory: Inventory) -> Inventory:
    save_cache(project.cache("secrets"), _key(project), tuple(inventory))
    _load.cache_clear()
    return inventory


def _stored(project: Project) -> Inventory | None:
    path = project.cache("secrets")
    return _load(path, _key(project), stamp(path))


@lru_cache(maxsize=4)
def _load(path: str, key: str, changed: int) -> Inventory | None:
    fields = load_cache(path, key)
    return Inventory(*fields) if fields else None
