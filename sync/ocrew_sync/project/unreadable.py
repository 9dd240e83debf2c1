"""What a folder that cannot be listed means for a command on a fleet."""

import os
from pathlib import Path

from ocrew_sync.project.discovery import ANSWERS_FILE, repository_top


def may_hide_a_project(folder: Path) -> bool:
    """Inside a repository, an unreadable folder with no answers file is most likely a program's data."""
    return repository_top(folder.parent) is None or os.path.lexists(folder / ANSWERS_FILE)
