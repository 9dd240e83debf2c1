"""Which ignored files the private copy of a tree gets: the person's, and none that the crew wrote itself.

Installed packages and large folders are shared with the worktree. The rest is copied, so that a test can
rebuild or delete it without touching the person's.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from typing import NamedTuple

from ocrew_guard.core import generated, git
from ocrew_guard.core.files import read_bytes, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.policy.paths import covers
from ocrew_guard.policy.secrets import inventory, standins
from ocrew_guard.tracking import tracker

# These could keep code alive that is no longer in the tree, or are of no use to a test.
NEVER_LENT = frozenset(("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".opencode", ".ocrew"))
# These tools tell by file times what to rebuild, so the copy has folders of its own, which it keeps.
BUILD_CACHES = {
    "Cargo.toml": ("target",),
    "pom.xml": ("target",),
    "build.sbt": ("target",),
    "build.gradle": ("build", ".gradle"),
    "build.gradle.kts": ("build", ".gradle"),
}
MOST_FILES_COPIED = 2000
MOST_BYTES_COPIED = 50_000_000
BYTES_THAT_TELL_TEXT = 8000


class Share(NamedTuple):
    source: str
    writable: bool


def build_caches(build_files: Iterable[str]) -> list[str]:
    caches = []
    for folder, name in map(os.path.split, build_files):
        caches += [os.path.join(folder, cache) for cache in BUILD_CACHES[name]]
    return caches


def written_by_crew(project: Project) -> list[str]:
    """Ignored text that an agent wrote or changed. No fresh clone has that, nor any secret or program."""
    secret = {*inventory.current(project).named, *inventory.current(project).private}
    paths = (path for path in tracker.ignored_by_crew(project) if path not in secret)
    return [path for path in paths if b"\0" not in read_bytes(project.absolute(path), BYTES_THAT_TELL_TEXT)]


class Lender:
    """Fills one copy. Its paths count from the top of the worktree."""

    def __init__(self, project: Project, copy: str, in_place: bool) -> None:
        self.project = project
        self.copy = copy
        self.in_place = in_place
        self.shared: dict[str, Share] = {}
        self.withheld = written_by_crew(project)
        self._secrets = standins.for_role(project, project.settings.tester, scan.scan(project).secret)
        self._secret_paths = self._from_top(inventory.current(project).private)
        self._left_out = self._from_top(self.withheld)
        self._persons_versions = tracker.persons_versions(project, self.withheld)
        self._left_out.update(os.path.relpath(top, project.top) for top in project.worktrees().values())

    def lend_ignored(self, submodule: str, caches: list[str]) -> None:
        self._left_out.update(os.path.join(submodule, cache) for cache in caches)
        _, ignored = git.unknown_files(self.project, os.path.join(self.project.top, submodule))
        for path in ignored:
            self._lend(os.path.join(submodule, path))
        if not submodule:
            for path, content in self._persons_versions.items():
                self._lend_version(path, content)
            for path in self._from_top(inventory.current(self.project).named) & self._secret_paths:
                self._lend(path)  # a .env that nobody has told git to ignore

    def share(self, path: str, share: Share) -> None:
        """A sandbox that shows the copy in the worktree's place mounts it. Elsewhere it is a link."""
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

    def _lend(self, path: str, is_small: bool = False) -> None:
        source, target = os.path.join(self.project.top, path), os.path.join(self.copy, path)
        if path in self._left_out or not NEVER_LENT.isdisjoint(path.split("/")) or os.path.lexists(target):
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
            self._lend_folder(path, is_small)
        elif os.path.isfile(source) and os.access(source, os.R_OK):
            if os.path.getsize(source) > MOST_BYTES_COPIED:
                self.share(path, Share(source, writable=False))
            else:
                shutil.copy2(source, target)

    def _lend_version(self, path: str, content: bytes) -> None:
        """An ignored file of the person's, as it was before the crew changed it."""
        target = os.path.normpath(os.path.join(self.copy, self.project.prefix, path))
        if os.path.realpath(target) == target and not os.path.lexists(target):
            write_atomically(target, content)
            shutil.copymode(self.project.absolute(path), target)

    def _lend_secret(self, path: str) -> None:
        name, target = git.from_top(self.project, path), os.path.join(self.copy, path)
        if name in self._secrets.blanked_files:
            shutil.copy(self._secrets.blanked_files[name], target)
        elif name in self._secrets.hidden_files:
            write_atomically(target, "")
        elif os.path.isfile(self.project.absolute(name)) and not name.endswith(".log"):
            self.share(path, Share(os.path.realpath(self.project.absolute(name)), writable=False))

    def _lend_folder(self, path: str, is_small: bool) -> None:
        source = os.path.join(self.project.top, path)
        if not os.access(source, os.R_OK | os.X_OK):
            return
        is_installed = generated.holds_packages(source)
        is_small = not is_installed and (is_small or _is_small(source))
        if is_small or any(covers(path, other) for other in self._left_out):
            os.mkdir(os.path.join(self.copy, path))
            for child in os.listdir(source):
                self._lend(f"{path}/{child}", is_small)
        else:
            self.share(path, Share(source, writable=is_installed or self._is_remade(path)))

    def _is_remade(self, path: str) -> bool:
        while path and not generated.is_remade(os.path.join(self.project.top, path)):
            path = os.path.dirname(path)
        return bool(path)


def _is_small(folder: str) -> bool:
    files = size = 0
    for parent, _, names in os.walk(folder):
        files += 1 + len(names)
        if files > MOST_FILES_COPIED:
            return False
        size += sum(os.lstat(os.path.join(parent, name)).st_size for name in names)
    return size <= MOST_BYTES_COPIED


def _link_packages(source: str, target: str) -> None:
    """One link for each package. A workspace's own is relative, and so leads into the copy."""
    os.mkdir(target)
    for name in os.listdir(source):
        package, link = os.path.join(source, name), os.path.join(target, name)
        if os.path.islink(package):
            os.symlink(os.readlink(package), link)
        elif name.startswith("@") or name == ".bin":
            _link_packages(package, link)
        else:
            os.symlink(package, link)
