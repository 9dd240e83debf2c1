"""Where a project and its git folders are, found without starting git."""

from __future__ import annotations

import os
from typing import NamedTuple

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import names_in, read_text
from ocrew_guard.core.settings import Settings, load

MAIN_WORKTREE = "."
# Patterns for hooks that this clone keeps in its working tree, found when ours are installed.
OWN_HOOKS = "own-hooks"


class Actor(NamedTuple):
    """An agent, as OpenCode names it. `parent` is empty in the session that a person talks to."""

    role: str
    session: str
    parent: str
    pid: int


class Project:
    """Making one reads a few files, and writes none."""

    def __init__(self, root: str, require_git: bool = True) -> None:
        self.root = os.path.realpath(root)
        top = _top_of_worktree(self.root)
        if top is None and require_git:
            raise GuardError(f"{self.root} is not in a git repository. Run `git init` there.")
        self.top = top or self.root
        self.prefix = "" if self.top == self.root else os.path.relpath(self.root, self.top) + "/"
        dot_git = os.path.join(self.top, ".git")
        self.git_dir = _followed(self.top, read_text(dot_git).removeprefix("gitdir: ") or ".git")
        if top and not os.path.exists(os.path.join(self.git_dir, "HEAD")):
            raise GuardError(f"{dot_git} does not lead to a repository. Try `git worktree repair`.")
        self.common_dir = _followed(self.git_dir, read_text(os.path.join(self.git_dir, "commondir")))
        self.worktree = MAIN_WORKTREE if self.git_dir == self.common_dir else os.path.basename(self.git_dir)
        self.shared_dir = os.path.join(self.common_dir, "ocrew")
        self.saves_dir = os.path.join(self.shared_dir, "saves")
        self.state_dir = self.shared_dir
        if self.prefix:
            name = self.prefix[:-1].replace("%", "%25").replace("/", "%2F")
            self.state_dir = os.path.join(self.shared_dir, "projects", name)
        self._settings: Settings | None = None

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            loaded = load(self.root)
            own_hooks = read_text(os.path.join(self.shared_dir, OWN_HOOKS)).splitlines()
            self._settings = loaded._replace(protected=(*loaded.protected, *own_hooks))
        return self._settings

    def absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self.root, path))

    def relative(self, path: str) -> str:
        """The path from the root, with symlinks resolved."""
        return os.path.relpath(os.path.realpath(os.path.join(self.root, path)), self.root)

    def cache(self, name: str) -> str:
        """A file for this worktree that may be deleted at any time."""
        return os.path.join(self.state_dir, "cache", f"{name}@{self.worktree}")

    def worktrees(self) -> dict[str, str]:
        """The top folder of each worktree of the clone, by its name."""
        found = {}
        if os.path.basename(self.common_dir) == ".git":
            found[MAIN_WORKTREE] = os.path.dirname(self.common_dir)
        linked = os.path.join(self.common_dir, "worktrees")
        for name in names_in(linked):
            entry = os.path.join(linked, name)
            dot_git = _followed(entry, read_text(os.path.join(entry, "gitdir")))
            if os.path.isfile(dot_git):
                found[name] = os.path.dirname(dot_git)
        return {**found, self.worktree: self.top}


def _top_of_worktree(folder: str) -> str | None:
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def _followed(folder: str, pointer: str) -> str:
    return os.path.realpath(os.path.join(folder, pointer.rstrip("\r\n")))
