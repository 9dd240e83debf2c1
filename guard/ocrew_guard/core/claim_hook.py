"""The files by which a git hook knows of claims without starting Python.

A *mark* exists while something is claimed in a project. Even an empty hook slows a commit by a quarter, so in
a clone that has no pre-commit hook of its own, ours comes and goes with the marks.
"""

from __future__ import annotations

import contextlib
import os
import zlib

from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.core.project import Project

MARKS = "claimed"
# In the guard's shared folder: the text of the hook, if it is one that comes and goes.
WAITING_HOOK = "waiting-pre-commit"


def mark_name(prefix: str) -> str:
    """The mark of the project in this folder of the clone, from the guard's shared folder."""
    return f"{MARKS}/{zlib.crc32(os.fsencode(prefix)):08x}"


def is_anything_claimed(project: Project) -> bool:
    with contextlib.suppress(FileNotFoundError):
        return bool(os.listdir(os.path.join(project.shared_dir, MARKS)))
    return False


def waiting_hook(project: Project) -> str:
    return read_text(os.path.join(project.shared_dir, WAITING_HOOK))


def follow_marks(project: Project) -> None:
    """Put the waiting hook in or take it out. A hook that the person has written since is left alone."""
    text = waiting_hook(project)
    hook = os.path.join(project.common_dir, "hooks", "pre-commit")
    if not text:
        return
    if is_anything_claimed(project):
        if not os.path.lexists(hook):
            write_atomically(hook, text, 0o755)
    elif read_text(hook) == text:
        with contextlib.suppress(FileNotFoundError):
            os.remove(hook)
