"""A protected file that a command creates is renamed, so that it changes no rule and the crew can go on."""

from __future__ import annotations

import os

from ocrew_guard.core import generated, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import REWRITTEN, named_secret, within
from ocrew_guard.tracking.memory import Memory

ENDING = ".proposed"


def disarm_new(project: Project, memory: Memory) -> list[str]:
    """Returns the old and new names. A secret file such as .env stays, since it holds no rule."""
    protected = scan.scan(project).protected
    known = {*memory.protected, *REWRITTEN}
    names = []
    for path in protected:
        if within(known, path) or named_secret(project, path) or path.endswith(ENDING):
            continue
        suspects = [call for call in memory.calls if call.could_write(path)]
        if suspects and _is_new(project, memory, path) and not _is_in_a_dependency(project, path):
            names += [path, _rename(project, path)]
            for call in suspects:
                call.findings.disarmed.append(path)
    memory.protected = [path for path in protected if path not in names]
    memory.patterns = list(project.settings.protected)
    return names


def _rename(project: Project, path: str) -> str:
    renamed = path + ENDING
    while os.path.lexists(project.absolute(renamed)):
        renamed += ENDING
    os.rename(project.absolute(path), project.absolute(renamed))
    return renamed


def _is_new(project: Project, memory: Memory, path: str) -> bool:
    """A file is not new if a person has just protected it, or if their checkout or pull brought it."""
    if memory.patterns != list(project.settings.protected):
        return False
    return not git.git(project, "ls-files", "--", path)


def _is_in_a_dependency(project: Project, path: str) -> bool:
    """Whether it lies in an ignored folder such as vendor, whose files are left as they came."""
    if not any(map(generated.has_build_name, os.path.dirname(path).split("/"))):
        return False
    return not git.git(project, "ls-files", "--others", "--exclude-standard", "--", path)
