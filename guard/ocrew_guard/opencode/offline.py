"""OpenCode 1 runs npm in each config folder before it loads a plugin. Offline, npm retries for a minute."""

from __future__ import annotations

import contextlib
import os

from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import expand


def prepare(project: Project) -> None:
    """Make npm give up at once, in the project's folder and, if nothing is installed there, the person's."""
    personal = expand(project, "~/.config/opencode")[-1]
    folders = [project.absolute(".opencode")]
    with contextlib.suppress(OSError):
        if not any(os.path.exists(os.path.join(personal, name)) for name in ("node_modules", ".npmrc")):
            write_atomically(os.path.join(personal, ".npmrc"), "fetch-retries=0\n")
            folders.append(personal)
    for folder in folders:
        # npm reads .npmrc from the nearest folder that has this or a package.json.
        with contextlib.suppress(OSError):
            os.makedirs(os.path.join(folder, "node_modules"), exist_ok=True)
