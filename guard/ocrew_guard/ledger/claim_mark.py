"""A file that exists while something is claimed, so that a git hook can tell without starting Python."""

from __future__ import annotations

import contextlib
import json
import os
import zlib

from ocrew_guard.core.files import keep_current
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.state import State


def name(prefix: str) -> str:
    """The mark of the project in this folder of the clone, from the guard's shared folder."""
    return f"claimed/{zlib.crc32(os.fsencode(prefix)):08x}"


def path_of(project: Project) -> str:
    return os.path.join(project.shared_dir, name(project.prefix))


def update(project: Project, state: State) -> None:
    """The mark is a git config file. A clone that needs it includes it; see hooks/redirection.py."""
    if state.claims:
        folder = json.dumps(os.path.join(project.shared_dir, "hooks"), ensure_ascii=False)
        keep_current(path_of(project), f"[core]\n\thooksPath = {folder}\n")
    else:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path_of(project))
