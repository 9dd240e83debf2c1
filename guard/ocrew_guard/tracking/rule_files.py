"""A protected file that a command creates is renamed, so that it changes no rule and the crew can go on."""

from __future__ import annotations

import os

from ocrew_guard.core import generated, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import REWRITTEN, named_secret, within
from ocrew_guard.tracking.memory import Memory

ENDING = ".proposed"


def disarm_new(project: Project, remembered: Memory) -> list[str]:
    """Returns the old and new names. A secret file such as .env stays, since it holds no rule."""
    protected = scan.scan(project).protected
    known = {*remembered.protected, *REWRITTEN}
    names = []
    for path in protected:
        if within(known, path) or named_secret(project, path) or path.endswith(ENDING):
            continue
        suspects = [call for call in remembered.calls if call.could_write(path)]
        if not suspects or not _is_new(project, remembered, path) or _is_in_a_build(project, path):
            continue
        renamed = path + ENDING
        while os.path.lexists(project.absolute(renamed)):
            renamed += ENDING
        os.rename(project.absolute(path), project.absolute(renamed))
        names += [path, renamed]
        for call in suspects:
            call.findings.disarmed.append(path)
    remembered.protected = [path for path in protected if path not in names]
    remembered.patterns = list(project.settings.protected)
    return names


def _is_new(project: Project, remembered: Memory, path: str) -> bool:
    """It is not if a person has just protected it, or if their checkout or pull brought it."""
    if remembered.patterns != list(project.settings.protected):
        return False
    return not git.git(project, "ls-files", "--", path)


def _is_in_a_build(project: Project, path: str) -> bool:
    """A dependency's own files are left as they came."""
    if not any(map(generated.has_build_name, path.split("/")[:-1])):
        return False
    return not git.git(project, "ls-files", "--others", "--exclude-standard", "--", path)
