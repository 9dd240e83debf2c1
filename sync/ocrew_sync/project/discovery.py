"""Find projects under folders, without crawling dependencies and build output."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from ocrew_sync.core.errors import OcrewError

ANSWERS_FILE = ".copier-answers.yml"
# Where the answers go if another Copier template keeps its own in the usual place.
OWN_ANSWERS_FILE = ".ocrew/answers.yml"
ANSWERS_FILES = (OWN_ANSWERS_FILE, ANSWERS_FILE)
# A folder with such a name may be a project, but is not searched any deeper.
NOT_SEARCHED = frozenset({"node_modules", "__pycache__", "site-packages", "vendor", "target", "dist"})
# Nor is a folder that holds one of these: a virtual environment, or a cache.
NOT_SEARCHED_MARKS = frozenset({"pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"})
NEVER_OPENED = frozenset({".git", ".ocrew", ".opencode", ".forgejo", ".github", "lost+found"})

# Tells a project from the names of the entries in its folder.
IsProject = Callable[[Collection[str]], bool]


def has_crew(names: Collection[str]) -> bool:
    return ".ocrew" in names and (ANSWERS_FILE in names or ".opencode" in names)


def answers_path(root: Path) -> Path:
    own = root / OWN_ANSWERS_FILE
    return own if own.is_file() else root / ANSWERS_FILE


class Search(NamedTuple):
    """`unreadable` are folders that could not be listed, and so may be projects or hold some."""

    projects: list[Path]
    unreadable: list[Path]


def search(paths: Iterable[str | Path], is_project: IsProject = has_crew) -> Search:
    """The projects at or under each path. For a path that has none, the project that it lies in."""
    projects: dict[str, Path] = {}
    unreadable: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            raise OcrewError("no such folder", path)
        below = Search([], [])
        _walk(str(path), is_project, below)
        if not below.projects and (around := enclosing_project(path, is_project)):
            below.projects.append(around)
        for project in below.projects:
            projects.setdefault(os.path.realpath(project), project)
        unreadable += below.unreadable
    return Search(list(projects.values()), unreadable)


def enclosing_project(path: Path, is_project: IsProject = has_crew) -> Path | None:
    """The project that `path` is in, looking no further up than the top of its repository."""
    path = path.resolve()
    for folder in (path, *path.parents):
        names = os.listdir(folder) if os.access(folder, os.R_OK) else []
        if is_project(names):
            return folder
        if ".git" in names:
            break
    return None


def _walk(folder: str, is_project: IsProject, found: Search, goes_deeper: bool = True) -> None:
    try:
        entries = {entry.name: entry for entry in os.scandir(folder)}
    except PermissionError:
        if goes_deeper:
            found.unreadable.append(Path(folder))
        return
    if is_project(entries):
        found.projects.append(Path(folder))
    if not goes_deeper or not NOT_SEARCHED_MARKS.isdisjoint(entries):
        return
    folders = [name for name, entry in entries.items() if entry.is_dir(follow_symlinks=False)]
    for name in sorted(set(folders) - NEVER_OPENED):
        is_hidden = name.startswith(".") and name != ".worktrees"
        _walk(entries[name].path, is_project, found, goes_deeper=not is_hidden and name not in NOT_SEARCHED)


def repository_top(path: Path) -> Path | None:
    folder = os.path.realpath(path)
    while not os.path.lexists(f"{folder}/.git"):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return Path(folder)


def in_linked_worktree(project: Path) -> bool:
    """A submodule has a `.git` file too, but only a worktree's git folder names a common one."""
    top = repository_top(project)
    if top is None or not (top / ".git").is_file():
        return False
    git_dir = os.fsdecode((top / ".git").read_bytes()).removeprefix("gitdir:").strip()
    return (top / git_dir / "commondir").exists()
