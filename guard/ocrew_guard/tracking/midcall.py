"""Files that are saved while a command runs, which that command could destroy before the next look."""

from __future__ import annotations

import stat
import time
from collections.abc import Collection, Sequence

from ocrew_guard.core import generated
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.changes import Version
from ocrew_guard.policy.paths import REWRITTEN, within
from ocrew_guard.tracking import contents, explaining, losses, memory, rule_files, saves
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.keys import Copier
from ocrew_guard.tracking.looking import look_at
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.memory import Memory

# A person saves a few small files at a time. These limits keep a busy build from filling the saves.
MOST_FILES_AT_ONCE = 30
LARGEST_FILE = 2_000_000
MOST_VERSIONS_OF_A_FILE = 3
MOST_VERSIONS = 200
# The times of files come from a coarser clock than Python's.
CLOCK_SLACK_SECONDS = 0.01


def note_saves(
    project: Project, paths: Collection[str], idle_calls: Collection[str], idle_since: float
) -> None:
    """Keep the present version of files that were just written.

    The calls with the ids in `idle_calls` have written nothing since the time `idle_since`. A later version
    that no other call could have written is the person's.
    """
    with memory.editing(project) as remembered:
        if not remembered.calls:
            return
        others = [call for call in remembered.calls if call.id not in idle_calls]
        persons = []
        for path, version in _text_versions(project, paths).items():
            if _written_at(version) > idle_since and not any(call.could_write(path) for call in others):
                persons.append(path)
            else:
                _keep(project, remembered, path, version)
        if persons:
            rule_files.accept_as_persons(project, remembered, persons)
            look_at(project, remembered, persons, calls=[])


def settle(project: Project, remembered: Memory, calls: Sequence[OpenCall]) -> None:
    """When calls end, list the kept versions of which something is missing now, for `recover --id`."""
    if not calls or not remembered.midcall_versions:
        return
    destroyed = []
    for kept in remembered.midcall_versions:
        now = changes.version(project, kept.path).content
        if now is None:
            destroyed.append(kept._replace(how="removed"))
        elif not explaining.keeps_words(saves.read(project, kept.digest), now):
            destroyed.append(kept)
    losses.add(project, destroyed)
    if all(call.ended or call in calls for call in remembered.calls):
        remembered.midcall_versions = []


def _text_versions(project: Project, paths: Collection[str]) -> dict[str, Version]:
    """Those of these files that a person could have saved in an editor, nearest to the top first."""
    versions = {}
    is_installed = generated.installed_under(project.root)
    for path in sorted(paths, key=lambda path: path.count("/")):
        if (
            is_installed(path)
            or within(REWRITTEN, path)
            or any(map(generated.has_build_name, path.split("/")))
        ):
            continue
        version = changes.version(project, path, largest=LARGEST_FILE)
        if version.content and not contents.is_binary(version.content):
            versions[path] = version
        if len(versions) == MOST_FILES_AT_ONCE:
            break
    return versions


def _written_at(version: Version) -> float:
    """A program can set the time of modification, but not that of the last change."""
    assert version.status is not None
    return min(version.status.st_mtime, version.status.st_ctime)


def _keep(project: Project, remembered: Memory, path: str, version: Version) -> None:
    assert version.status is not None and version.content is not None
    commands = []
    for call in remembered.calls:
        is_running = not (call.is_edit or call.ended)
        if (
            is_running
            and call.could_write(path)
            and call.began < version.status.st_ctime + CLOCK_SLACK_SECONDS
        ):
            commands.append(call)
    earlier = [kept for kept in remembered.midcall_versions if kept.path == path]
    if not commands or any(kept.digest == version.digest for kept in earlier):
        return
    if not Copier(project).copy(path, "data", version.digest, version.content):
        return
    if len(earlier) >= MOST_VERSIONS_OF_A_FILE:
        remembered.midcall_versions.remove(earlier[0])
    mode = stat.S_IMODE(version.status.st_mode)
    kept = Loss(path, version.digest, mode, "overwritten", commands[0].role, time.time(), False, open=False)
    remembered.midcall_versions = [*remembered.midcall_versions, kept][-MOST_VERSIONS:]
