"""Which paths are protected, secret or overlapping."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable

from ocrew_guard.core.project import Project
from ocrew_guard.rules.wildcard import matches_path

# Outside the project, but they decide what git and OpenCode do inside it.
PERSONAL_CONFIG = (
    "~/.gitconfig",
    "~/.config/git",
    "~/.config/opencode",
    "~/.opencode",
    "~/.cache/opencode",
    "~/.local/state/opencode",
)
XDG_FOLDERS = {
    "~/.config": "XDG_CONFIG_HOME",
    "~/.cache": "XDG_CACHE_HOME",
    "~/.local/share": "XDG_DATA_HOME",
    "~/.local/state": "XDG_STATE_HOME",
}
# OpenCode keeps its logins beside these, which agents have to read.
OPEN_IN_OPENCODE_DATA = ("tool-output", "worktree", "shell", "plans", "repos")
# The guard and OpenCode write these themselves while commands run.
REWRITTEN = ("WORKFLOW_STATE.md", ".ocrew/local", ".opencode/package.json", ".opencode/package-lock.json")


def covers(outer: str, path: str) -> bool:
    if outer == ".":
        return path != ".." and not path.startswith("../")
    return path == outer or path.startswith(outer.rstrip("/") + "/")


def overlap(one: str, other: str) -> bool:
    return covers(one, other) or covers(other, one)


def within(outer: Collection[str], path: str) -> str:
    """Which of the outer paths covers this one, if any. Given a set, it is quick however many they are."""
    if "." in outer and covers(".", path):
        return "."
    while path and path not in outer:
        path = path.rpartition("/")[0]
    return path


def outermost(paths: Iterable[str]) -> list[str]:
    found: set[str] = set()
    for path in sorted(paths, key=len):
        if not within(found, path):
            found.add(path)
    return sorted(found)


def expand(project: Project, path: str) -> list[str]:
    """The real places that a path from the settings stands for."""
    places = [os.path.expanduser(path)]
    for default, variable in XDG_FOLDERS.items():
        if covers(default, path) and os.environ.get(variable):
            places.append(os.environ[variable] + path[len(default) :])
    return list(dict.fromkeys(os.path.realpath(project.absolute(place)) for place in places))


def hidden_places(project: Project) -> list[str]:
    """Where the person's own logins are."""
    places = [place for path in project.settings.secrets.home for place in expand(project, path)]
    for data in expand(project, "~/.local/share/opencode"):
        names = os.listdir(data) if os.path.isdir(data) else []
        places += [os.path.join(data, name) for name in names if name not in OPEN_IN_OPENCODE_DATA]
    return [place for place in places if not covers(place, project.top)]


def _spellings(project: Project, path: str) -> list[str]:
    """The names that patterns are tried on. A path outside the project counts from each folder above it."""
    if not path.startswith("../"):
        return list({path, project.prefix + path})
    parts = project.absolute(path).split("/")
    return ["/".join(parts[start:]) for start in range(1, len(parts))]


def named_protected(project: Project, path: str) -> bool:
    return any(matches_path(name, project.settings.protected) for name in _spellings(project, path))


def named_secret(project: Project, path: str) -> bool:
    secrets = project.settings.secrets
    return any(
        matches_path(name, secrets.files) and not matches_path(name, secrets.except_)
        for name in _spellings(project, path)
    )


def is_protected(project: Project, path: str) -> bool:
    if named_protected(project, path) or ".git" in path.lower().split("/"):
        return True
    full = project.absolute(path)
    return covers(project.common_dir, full) or (path.startswith("../") and is_personal_config(project, full))


def is_personal_config(project: Project, full: str) -> bool:
    return any(covers(place, full) for name in PERSONAL_CONFIG for place in expand(project, name))


def is_secret(project: Project, path: str) -> bool:
    if named_secret(project, path):
        return True
    full = project.absolute(path)
    # The saves are copies of the person's files, which may hold secrets.
    if covers(project.saves_dir.lower(), full.lower()):
        return True
    return path.startswith("../") and any(covers(place, full) for place in ("/proc", *hidden_places(project)))
