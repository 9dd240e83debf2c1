"""Paths outside the worktree, for OpenCode's read, search and edit tools.

Those tools run outside the sandbox. They are given the same files that the agent's commands would find.
"""

from __future__ import annotations

import os

from ocrew_guard.core.project import Project
from ocrew_guard.policy import mirrors
from ocrew_guard.policy.paths import covers, is_personal_config
from ocrew_guard.policy.tool_folders import locate, locate_all
from ocrew_guard.sandbox import folders, home, mounts, reach, seatbelt
from ocrew_guard.sandbox.confinement import Access, access_to


def may_read(project: Project, role: str, path: str) -> bool:
    """Whether the read and search tools may have this absolute path, and all below it."""
    around = reach.around_the_worktree(project, role)
    # These are open even before they exist, so that a wrong guess reads as a missing file.
    readable = (*around.readable, *locate_all(home.DEPENDENCIES).values())
    # Package managers need the logins in their settings, and agents do not.
    hidden = (*around.hidden, *mirrors.configured().files)
    places = around._replace(readable=readable, hidden=hidden).places()
    real = os.path.realpath(path)
    if access_to(places, real) is Access.HIDE or covers(real, project.top):
        return False
    for place, access in places.items():
        if access is Access.HIDE and covers(real, place) and os.path.exists(place):
            return False
    return True


def may_write(project: Project, role: str, path: str) -> bool:
    """Whether the edit tools may change this absolute path. Only commands write to the crew's home folder."""
    around = reach.around_the_worktree(project, role)
    places = around._replace(readable=(*around.readable, folders.of(project).home)).places()
    return access_to(places, os.path.realpath(path)) is Access.WRITE


def outside_path(project: Project, path: str) -> str:
    """Where the tools find the file that a command knows by this path."""
    if covers(project.top, path) or project.settings.sandbox.mode == "off":
        return path
    crew = folders.of(project)
    for usual in home.DEPENDENCIES:
        crews_cache = crew.home + usual.removeprefix("~")
        if covers(crews_cache, path) and not os.path.lexists(path):
            return locate(usual) + path.removeprefix(crews_cache)
    if seatbelt.is_this_system() or any(covers(folder, path) for folder in crew):
        return path
    if is_personal_config(project, path):  # in a home folder under /tmp, it is still the person's
        return path
    in_scratch = mounts.scratch_path(crew.scratch, path)
    if os.path.lexists(path) and (not os.path.lexists(in_scratch) or _is_mounted(project, path)):
        return path
    return in_scratch


def _is_mounted(project: Project, path: str) -> bool:
    """A path that is mounted under a command's /tmp leaves its empty mount point in scratch space."""
    real = os.path.realpath(path)
    for role in ("", *project.settings.needs):
        if access_to(reach.around_the_worktree(project, role).places(), real) is not Access.HIDE:
            return True
    return False
