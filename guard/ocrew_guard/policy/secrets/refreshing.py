"""Keeping the inventory current without looking through the whole worktree each time."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence

from ocrew_guard.core import generated, git, tree_events
from ocrew_guard.core.files import change_time
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import covers, within
from ocrew_guard.policy.secrets import candidates, files, inventory
from ocrew_guard.policy.secrets.inventory import Inventory

# For one call. The output of a command that names more is still searched for what looks like a secret.
MOST_BYTES_EXAMINED = 20_000_000

# For each inventory by its time, the stamps of the files that this process has examined since it was made.
_examined: dict[int, dict[str, int]] = {}


def at_a_prompt(project: Project) -> Inventory:
    with tree_events.changed(project.top, "secrets at a prompt") as reported:
        listed = inventory.stored(project)
        if reported is None or listed is None or not listed.is_complete:
            return inventory.take(project)
        if listed.git_stamps != inventory.git_stamps(project):
            return inventory.take(project)
        return _after_changes(project, listed, scan.scan(project).secret, _reported_files(project, reported))


def before_a_command(project: Project, named: Sequence[str]) -> Inventory:
    """`named` are the files that are secret by their name now."""
    listed = inventory.current(project)
    with tree_events.changed(project.top, "secrets before a command") as reported:
        if reported is not None:
            return _after_changes(project, listed, named, _reported_files(project, reported))
    # The system does not report changes, so only the likeliest places are looked at.
    stamps = inventory.stamps(project, listed.watched)
    changed = [path for path, seen in stamps.items() if seen != listed.watched[path]]
    if changed:
        listed = inventory.store(project, listed._replace(watched=stamps))
    inside = [path for folder in changed for path in _newer_in(project, folder, listed.made)]
    return _after_changes(project, listed, named, [*changed, *inside])


def after_reading(project: Project, paths: Iterable[str]) -> Inventory:
    """Add those of these files that hold secrets, if the inventory passed over them."""
    listed = inventory.current(project)
    ignored_folders = set(listed.ignored_folders)
    unseen = []
    for path in paths:
        is_source = files.SOURCE_FILE.fullmatch(path)
        if (
            not is_source
            or within(ignored_folders, path)
            or change_time(project.absolute(path)) > listed.made
        ):
            unseen.append(path)
    return _with_new_secrets(project, listed, unseen)


def _after_changes(
    project: Project, listed: Inventory, named: Sequence[str], changed: list[str]
) -> Inventory:
    if sorted(named) != listed.named:
        return inventory.take(project)
    newer = [path for path in changed if change_time(project.absolute(path)) > listed.made]
    if not set(newer).isdisjoint(listed.tracked) or any(path.endswith(".gitignore") for path in newer):
        return inventory.take(project, also=_unlisted_secrets(project, listed, changed))
    return _with_new_secrets(project, listed, changed)


def _with_new_secrets(project: Project, listed: Inventory, paths: Iterable[str]) -> Inventory:
    found = _unlisted_secrets(project, listed, paths)
    if not found:
        return listed
    # Most finds are test data in the project's own files, so ask git before looking through everything.
    asked, env = git.nul_separated(found), {"GIT_LITERAL_PATHSPECS": "0"}
    ignored = git.git(project, "check-ignore", "-z", "--stdin", stdin=asked, env=env, check=False)
    if ignored or inventory.forgotten_keys(project, found, listed):
        return inventory.take(project, also=found)
    return listed


def _unlisted_secrets(project: Project, listed: Inventory, paths: Iterable[str]) -> list[str]:
    if listed.made not in _examined:
        _examined.clear()
    examined = _examined.setdefault(listed.made, {})
    found, bytes_read = [], 0
    for path in paths:
        full = project.absolute(path)
        seen = change_time(full)
        if path in listed.private or seen in (listed.harmless.get(path), examined.get(full)):
            continue
        if not covers(project.top, full) or not candidates.INSTALLED.isdisjoint(path.split("/")):
            continue
        size = files.size_of(full)
        # A large log changes all the time, and its secrets are masked in the output by their names.
        if bytes_read > MOST_BYTES_EXAMINED or (files.is_log(path) and size > files.MAX_FILE_BYTES):
            continue
        bytes_read += min(size, files.LARGEST_FILE_BYTES)
        examined[full] = seen
        if inventory.holds_secrets(project, path):
            found.append(path)
    return found


def _reported_files(project: Project, reported: set[str]) -> list[str]:
    """The candidates among the changed paths. What a build wrote is left out."""
    folders = {os.path.dirname(full) for full in reported}
    built = {folder for folder in folders if _is_in_a_build(project, folder)}
    paths: list[str] = []
    for full in reported:
        if os.path.dirname(full) in built:
            continue
        path = os.path.relpath(full, project.root)
        if os.path.isdir(full):
            paths += candidates.files_in(project, path)
        elif files.size_of(full) <= inventory.LARGEST_DATA_FILE or candidates.is_settings_file(path):
            paths.append(path)
    return candidates.chosen(paths, candidates.MOST_DATA_FILES_OF_A_FOLDER)


def _is_in_a_build(project: Project, folder: str) -> bool:
    while len(folder) > len(project.top):
        if generated.is_built(folder):
            return True
        folder = os.path.dirname(folder)
    return False


def _newer_in(project: Project, folder: str, moment: int) -> Iterator[str]:
    for entry in candidates.entries_of(project, folder)[: candidates.MOST_DATA_FILES]:
        if change_time(entry.path) > moment:
            path = os.path.normpath(f"{folder}/{entry.name}")
            yield path
            if entry.is_dir(follow_symlinks=False):
                inner = candidates.entries_of(project, path)[: inventory.MOST_WATCHED]
                yield from (f"{path}/{file.name}" for file in inner)
