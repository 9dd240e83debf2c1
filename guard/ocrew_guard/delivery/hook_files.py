"""Finding the project's own git hooks."""

from __future__ import annotations

import os

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.hooks.scripts import is_ours

# In git's folder. Where ocrew's hook has taken the place of the person's, theirs is in the second.
FOLDERS = ("hooks", "hooks-chained")


def find(project: Project, name: str) -> str:
    """The whole path of the hook that git would run without ocrew, if there is one."""
    folders = [os.path.join(project.common_dir, folder) for folder in FOLDERS]
    configured = configured_folder(project)
    if configured:
        folders = [configured]
    for folder in folders:
        path = os.path.normpath(os.path.join(project.top, folder, name))
        if os.access(path, os.X_OK) and not is_ours(path):
            return path
    return ""


def configured_folder(project: Project) -> str:
    """The person's `core.hooksPath`. While something is claimed, ocrew adds one of its own after it."""
    paths = git.git(project, "config", "--type=path", "--get-all", "core.hooksPath", check=False)
    for path in reversed(paths.splitlines()):
        if not path.endswith("/ocrew/hooks"):
            return path
    return ""


def has_pre_commit(project: Project) -> bool:
    return bool(find(project, "pre-commit"))
