"""Giving the private copy of a tree the person's ignored files.

Installed packages, caches and large data are shared with the worktree. The rest is copied, so that a test can
rebuild or delete it without touching the person's.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ocrew_guard.core import generated, git
from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import withholding
from ocrew_guard.policy import scan
from ocrew_guard.policy.secrets import inventory, standins
from ocrew_guard.tracking import origins

# These could keep code alive that is no longer in the tree, or are of no use to a test.
NEVER_LENT = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".opencode", ".ocrew"))
MOST_FILES_COPIED = 2000
MOST_BYTES_COPIED = 50_000_000


class Share(NamedTuple):
    source: str
    writable: bool


class Lender:
    """Fills one copy. Its paths count from the top of the worktree, unless they say otherwise."""

    def __init__(self, project: Project, copy: str, in_place: bool) -> None:
        self.project = project
        self.copy = copy
        self.in_place = in_place
        self.shared: dict[str, Share] = {}
        # These two count from the project's root.
        self.written_by_crew = withholding.written(project)
        self.made_by_commands: list[str] = []
        self._secrets = standins.for_role(project, project.settings.tester, scan.scan(project).secret)
        self._secret_paths = self._from_top(inventory.current(project).private)
        self._left_out: set[str] = set()
        self._partly_left_out: set[str] = set()  # the folders above those
        self._leave_out(self._from_top(self.written_by_crew))
        self._leave_out(os.path.relpath(top, project.top) for top in project.worktrees().values())

    def lend_ignored(self, submodule: str, build_caches: list[str]) -> None:
        """Lend the ignored files of a submodule, or with "" those of the repository itself."""
        project = self.project
        self._leave_out(os.path.join(submodule, cache) for cache in build_caches)
        _, names = git.unknown_files(project, os.path.join(project.top, submodule))
        ignored = [os.path.join(submodule, name) for name in names]
        made = withholding.made_by_commands(project, ignored, self._is_left_out)
        self.made_by_commands += made
        self._leave_out(self._from_top(made))
        for path in ignored:
            self._lend(path)
        self._lend_versions(withholding.overwritten_versions(project, set(made)))
        if submodule:
            return
        self._lend_versions(origins.persons_versions(project, self.written_by_crew))
        for path in self._from_top(inventory.current(project).named) & self._secret_paths:
            self._lend(path)  # a .env that nobody has told git to ignore

    def share(self, path: str, share: Share) -> None:
        """A sandbox that shows the copy in the worktree's place mounts a share. Elsewhere it is a link."""
        target = os.path.join(self.copy, path)
        self.shared[path] = share
        if self.in_place and os.path.isdir(share.source):
            os.mkdir(target)
        elif self.in_place:
            write_atomically(target, "")
        elif os.path.basename(path) == "node_modules":
            _link_packages(share.source, target)
        else:
            os.symlink(share.source, target)

    def _from_top(self, paths: Iterable[str]) -> set[str]:
        return {os.path.normpath(self.project.prefix + path) for path in paths}

    def _leave_out(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._left_out.add(path)
            while path := os.path.dirname(path):
                self._partly_left_out.add(path)

    def _is_left_out(self, path: str) -> bool:
        return path in self._left_out or not NEVER_LENT.isdisjoint(path.split("/"))

    def _lend(self, path: str, in_copied_folder: bool = False) -> None:
        source = os.path.join(self.project.top, path)
        target = os.path.join(self.copy, path)
        if self._is_left_out(path) or os.path.lexists(target):
            return
        folder = os.path.dirname(target)
        if os.path.realpath(folder) != folder or os.path.isfile(folder):
            return  # in this tree the folder is a link or a file
        os.makedirs(folder, exist_ok=True)
        if path in self._secret_paths:
            self._lend_secret(path)
        elif os.path.islink(source):
            os.symlink(os.readlink(source), target)
        elif os.path.isdir(source):
            self._lend_folder(path, in_copied_folder)
        elif os.path.isfile(source) and os.access(source, os.R_OK):
            if os.path.getsize(source) > MOST_BYTES_COPIED and not in_copied_folder:
                self.share(path, Share(source, writable=False))
            else:
                self._copy_file(source, target)

    def _copy_file(self, source: str, target: str) -> None:
        """The result is older than every file of the tree, so make rebuilds what the person built."""
        shutil.copy2(source, target)
        before_the_tree = os.stat(os.path.dirname(self.copy)).st_mtime - 1
        if os.stat(target).st_mtime > before_the_tree:
            os.utime(target, (before_the_tree, before_the_tree))

    def _lend_versions(self, contents: Mapping[str, bytes]) -> None:
        """The person's ignored files as they were before the crew changed them, by path from the root."""
        for path, content in contents.items():
            target = os.path.normpath(os.path.join(self.copy, self.project.prefix, path))
            if os.path.realpath(target) == target and not os.path.lexists(target):
                write_atomically(target, content)
                shutil.copymode(self.project.absolute(path), target)

    def _lend_secret(self, path: str) -> None:
        name = git.from_top(self.project, path)
        target = os.path.join(self.copy, path)
        if name in self._secrets.blanked_files:
            shutil.copy(self._secrets.blanked_files[name], target)
        elif name in self._secrets.hidden_files:
            write_atomically(target, "")
        elif os.path.isfile(self.project.absolute(name)) and not name.endswith(".log"):
            self.share(path, Share(os.path.realpath(self.project.absolute(name)), writable=False))

    def _lend_folder(self, path: str, in_copied_folder: bool) -> None:
        source = os.path.join(self.project.top, path)
        if not os.access(source, os.R_OK | os.X_OK):
            return
        is_installed = generated.holds_packages(source)
        # Build output is copied at any size, or the tests would build other code into the person's folder.
        is_copied = not is_installed and (
            in_copied_folder or self._lies_in(path, _is_output) or _is_small(source)
        )
        if path not in self._partly_left_out:
            if not is_copied:
                self.share(path, Share(source, is_installed or self._lies_in(path, generated.is_remade)))
                return
            # A partly lent folder appears only with its first file: an empty `dist` would look built.
            os.mkdir(os.path.join(self.copy, path))
        for child in os.listdir(source):
            self._lend(f"{path}/{child}", is_copied)

    def _lies_in(self, path: str, is_such_a_folder: Callable[[str], bool]) -> bool:
        while path and not is_such_a_folder(os.path.join(self.project.top, path)):
            path = os.path.dirname(path)
        return bool(path)


def _is_output(folder: str) -> bool:
    return generated.is_build_output(folder) and not generated.is_marked(folder)


def _is_small(folder: str) -> bool:
    files = size = 0
    for parent, _, names in os.walk(folder):
        files += 1 + len(names)
        if files > MOST_FILES_COPIED:
            return False
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return size <= MOST_BYTES_COPIED


def _link_packages(source: str, target: str) -> None:
    """One link for each package. A workspace's own link is relative, and so leads into the copy."""
    os.mkdir(target)
    for name in os.listdir(source):
        package = os.path.join(source, name)
        link = os.path.join(target, name)
        if os.path.islink(package):
            os.symlink(os.readlink(package), link)
        elif name.startswith("@") or name == ".bin":
            _link_packages(package, link)
        else:
            os.symlink(package, link)
