"""What a folder that cannot be listed means for a command on a fleet."""

import os
from pathlib import Path

from ocrew_sync.project.discovery import ANSWERS_FILE, repository_top


def may_hide_a_project(folder: Path) -> bool:
    """Inside a repository such a folder is most likely a program's data, and does not fail the run."""
    return repository_top(folder.parent) is None or os.path.lexists(folder / ANSWERS_FILE)
