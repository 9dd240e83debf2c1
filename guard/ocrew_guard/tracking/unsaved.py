"""Data of which there is no copy. Unless it is the crew's own, it is read-only for the crew."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Collection, Sequence

from ocrew_guard.core import generated
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import covers, expand, named_secret, outermost, within
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.file_records import FileRecord
from ocrew_guard.tracking.makers import Change
from ocrew_guard.tracking.memory import Memory

# Each costs a mount in every command's sandbox.
MOST_READ_ONLY_PATHS = 200


def update_folders(
    project: Project,
    memory: Memory,
    too_large: Sequence[str],
    records: dict[str, FileRecord],
    was_listed: Callable[[str], bool],
) -> None:
    """Sort the folders that a look found too large into the crew's and the person's."""

    def is_unchanged(path: str) -> bool:
        return not was_listed(path) and os.path.lexists(project.absolute(path))

    known = memory.unsaved_folders
    # A folder that is gone may have been renamed, and would then look new.
    none_is_gone = all(os.path.isdir(project.absolute(folder)) for folder in known)
    memory.unsaved_folders = list(filter(is_unchanged, known))
    memory.built_folders = list(filter(is_unchanged, memory.built_folders))
    for folder in too_large:
        was_theirs = any(record.is_persons and covers(folder, path) for path, record in records.items())
        is_new = none_is_gone and not was_theirs and folder not in known
        suspects = _suspects(memory, folder) if is_new else []
        if suspects and (_has_build_name(folder) or any(call.names(folder) for call in suspects)):
            memory.built_folders.append(folder)
            continue
        memory.unsaved_folders.append(folder)
        _note_unclear(memory, folder, suspects)


def update_files(
    project: Project, memory: Memory, judged: Sequence[Change], in_scope: Callable[[str], bool]
) -> None:
    """`judged` has each file that a look saw, with its new record."""
    unsaved = [path for path in memory.unsaved_files if not in_scope(path)]
    for path, old, new, is_uncommitted in judged:
        if not is_uncommitted or new.copied or new.is_gone or new.kind == "in-build":
            continue
        was_large = old is not None and old.size > changes.LARGEST_READ
        if new.suspect and new.size > changes.LARGEST_READ and not (was_large or _has_build_name(path)):
            _note_unclear(memory, path, _suspects(memory, path))
        is_protected_by_name = project.settings.sandbox.mode != "off" and named_secret(project, path)
        if (new.is_persons or path in memory.unclear_data) and not is_protected_by_name:
            unsaved.append(path)
    memory.unsaved_files = unsaved
    memory.unclear_data = [
        path for path in memory.unclear_data if path in (*unsaved, *memory.unsaved_folders)
    ]


def give_to_crew(memory: Memory, paths: Collection[str], committable: Collection[str]) -> None:
    """An agent says that its command made this data, so it becomes writable again."""
    taken = set(memory.unclear_data).intersection(paths)
    memory.unclear_data = [path for path in memory.unclear_data if path not in taken]
    memory.unsaved_files = [path for path in memory.unsaved_files if path not in taken]
    memory.unsaved_folders = [path for path in memory.unsaved_folders if path not in taken]
    memory.built_folders += sorted(taken.difference(committable))


def read_only(project: Project, memory: Memory, role: str) -> list[str]:
    """The unsaved paths, apart from those that a person has opened to this role."""
    unsaved = [*memory.unsaved_folders, *memory.unsaved_files]
    if not unsaved:
        return []
    opened: set[str] = set()
    for name in (*project.settings.sandbox.writable, *project.settings.needs_of(role).writable):
        opened.update(expand(project, name))
    unsaved = outermost(path for path in unsaved if not within(opened, project.absolute(path)))
    while len(unsaved) > MOST_READ_ONLY_PATHS:
        unsaved = _with_deepest_as_folders(unsaved)
    return unsaved


def notice(paths: list[str]) -> str:
    return (
        f"{listed(paths)} is read-only: it is the person's, and has no saved copy (it is too large or holds "
        f"keys, or the disk is full). Work on a copy in /tmp, or ask them to run "
        f"`ocrew guard open path {shlex.quote(paths[0])} --write`."
    )


def _with_deepest_as_folders(paths: list[str]) -> list[str]:
    deepest = max(path.count("/") for path in paths)
    widened = []
    for path in paths:
        if path.count("/") == deepest:
            path = os.path.dirname(path) or "."
        widened.append(path)
    return outermost(widened)


def _suspects(memory: Memory, path: str) -> list[OpenCall]:
    return [call for call in memory.calls if call.could_write(path) and not call.ended]


def _has_build_name(path: str) -> bool:
    return any(map(generated.has_build_name, path.split("/")))


def _note_unclear(memory: Memory, path: str, suspects: list[OpenCall]) -> None:
    if suspects:
        memory.unclear_data.append(path)
    for call in suspects:
        call.findings.too_large.append(path)
