"""Keeping the files that are written while a command runs, since it could destroy them before the next look.

Nothing tells whether the person or the command wrote such a version. So a destroyed one is not reported as
a loss, but `ocrew work recover` offers it.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence

from ocrew_guard.core import generated, processes, tree_events
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import REWRITTEN, within
from ocrew_guard.tracking import contents, explaining, losses, memory, saves
from ocrew_guard.tracking.calls import OpenCall
from ocrew_guard.tracking.keys import Copier
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.memory import Memory

SECONDS_BETWEEN_STEPS = 0.1
# Where the kernel reports no changes, git is asked for them. That may take a tenth of the time.
SECONDS_BETWEEN_GIT_RUNS = 1.0
PAUSE_FOR_EACH_SECOND_OF_GIT = 10
# A person saves a few small files at a time. These limits keep a busy build from filling the saves.
MOST_FILES_IN_A_STEP = 30
LARGEST_FILE = 2_000_000
MOST_VERSIONS_OF_A_FILE = 3


class Watcher:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.next_git_run = time.monotonic() + SECONDS_BETWEEN_GIT_RUNS

    def step(self) -> float | None:
        """Returns the seconds until the next step, or None if no command that can write is running."""
        if not _running_commands(memory.load(self.project)):
            return None
        with tree_events.changed(self.project.top, "midcall") as reported:
            if reported is None:
                paths = self._ask_git_if_due()
            else:
                paths = [os.path.relpath(full, self.project.root) for full in reported]
        if paths:
            _keep(self.project, paths)
        return SECONDS_BETWEEN_STEPS

    def _ask_git_if_due(self) -> list[str]:
        started = time.monotonic()
        if started < self.next_git_run:
            return []
        paths = list(changes.dirty(self.project))
        pause = (time.monotonic() - started) * PAUSE_FOR_EACH_SECOND_OF_GIT
        self.next_git_run = time.monotonic() + max(pause, SECONDS_BETWEEN_GIT_RUNS)
        return paths


def settle(project: Project, remembered: Memory, ending: Sequence[OpenCall]) -> None:
    """When calls end, add each kept version of which something is now missing to the list of losses."""
    if not ending or not remembered.midcall_versions:
        return
    destroyed = []
    for kept in remembered.midcall_versions:
        now = changes.version(project, kept.path).content
        if now is None or not explaining.keeps_words(saves.read(project, kept.digest), now):
            destroyed.append(kept)
    losses.add(project, destroyed)
    if all(command in ending for command in _running_commands(remembered)):
        remembered.midcall_versions = []


def _running_commands(remembered: Memory) -> list[OpenCall]:
    found = []
    for call in remembered.calls:
        if not (call.is_edit or call.ended or call.only_reads) and processes.alive(call.process):
            found.append(call)
    return found


def _keep(project: Project, paths: Iterable[str]) -> None:
    with memory.editing(project) as remembered:
        copier = Copier(project)
        versions = remembered.midcall_versions
        for version, content in _written(project, paths, _running_commands(remembered)):
            earlier = [kept for kept in versions if kept.path == version.path]
            if any(kept.digest == version.digest for kept in earlier):
                continue
            if not copier.copy(version.path, "data", version.digest, content):
                continue
            if len(earlier) >= MOST_VERSIONS_OF_A_FILE:
                versions.remove(earlier[0])
            versions.append(version)
        del versions[: -losses.MOST_GENERATED_VERSIONS]


def _written(
    project: Project, paths: Iterable[str], commands: list[OpenCall]
) -> Iterator[tuple[Loss, bytes]]:
    """The text files among these that changed during a command that could destroy them."""
    files_read = 0
    for path in _outside_builds(project, paths):
        command = _running_when_written(project, path, commands)
        if command is None:
            continue
        digest, content, status = changes.version(project, path, largest=LARGEST_FILE)
        if status and content and not contents.is_binary(content):
            mode = stat.S_IMODE(status.st_mode)
            yield losses.precaution(path, digest, mode, "midcall", command.role), content
        files_read += 1
        if files_read == MOST_FILES_IN_A_STEP:
            return


def _outside_builds(project: Project, paths: Iterable[str]) -> Iterator[str]:
    """Nearest to the top first, where a person's files are likelier than a tool's."""
    installed_part = generated.installed_under(project.root)
    for path in sorted(paths, key=lambda path: path.count("/")):
        is_in_a_build = any(map(generated.has_build_name, path.split("/")))
        if not (is_in_a_build or within(REWRITTEN, path) or installed_part(path)):
            yield path


def _running_when_written(project: Project, path: str, commands: list[OpenCall]) -> OpenCall | None:
    try:
        written_at = os.lstat(project.absolute(path)).st_ctime
    except OSError:
        return None
    for command in commands:
        if command.began_before(written_at) and command.could_write(path):
            return command
    return None
