"""Letting a formatter run over the whole project, although it must not change the protected files.

A formatter fails on a read-only file. So it is given files that it can write, and its changes are discarded.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence

from ocrew_guard.core.files import read_bytes, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import covers, is_secret
from ocrew_guard.sandbox import folders
from ocrew_guard.sandbox.confinement import Access, Confinement, access_to


def discarding_writes(
    project: Project, confinement: Confinement, read_only: Sequence[str], command: str
) -> Confinement:
    """A path that the command names stays read-only, so that the agent learns that it may not change it."""
    places = confinement.places()
    disposable, copies = [], {}
    for path in read_only:
        full = os.path.realpath(project.absolute(path))
        if path in command or is_secret(project, project.relative(path)) or full in confinement.replaced:
            continue
        if not covers(project.top, full) or access_to(places, full) is not Access.READ:
            continue
        if os.path.isdir(full):
            disposable.append(full)
        elif os.path.isfile(full):
            copies[full] = _fresh_copy(project, full)
    return confinement._replace(
        disposable=(*confinement.disposable, *disposable),
        readable=tuple(path for path in confinement.readable if path not in disposable),
        redirected={**confinement.redirected, **copies},
    )


def _fresh_copy(project: Project, full: str) -> str:
    """The sandbox can discard the writes to a folder, but not those to a single file."""
    name = hashlib.sha256(os.fsencode(full)).hexdigest()[:16]
    copy = os.path.join(folders.create(project).temporary, "formatted", name)
    write_atomically(copy, read_bytes(full), os.stat(full).st_mode & 0o777)
    return copy
