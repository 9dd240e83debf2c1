"""A private copy of exactly one tree, in which tests and hooks run.

Each worktree keeps one copy between runs, so that git writes only the files that differ and a build keeps
its cache. Code that agents wrote runs in it, so the guard never runs git on the copy's own .git.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import locked, read_text, write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import build_caches
from ocrew_guard.delivery.build_caches import BuildCache
from ocrew_guard.delivery.lending import Lender, Share
from ocrew_guard.sandbox import folders, seatbelt

SUBMODULE_MODE = "160000 "
SHA256_DIGITS = 64
# Otherwise git would keep state beside the person's own index, or run their programs.
PLAIN_SETTINGS = (
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "submodule.recurse=false",
)
CONFIG = "[include]\npath = persons-config\n[core]\nbare = false\nfsmonitor = false\nhooksPath = /dev/null\n"
SHA256_CONFIG = "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"


class Checkout(NamedTuple):
    top: str
    index_file: str  # the guard's own, which commands cannot reach
    in_place: bool  # commands see it at the worktree's own path, where installed packages expect the code
    shared: dict[str, Share]  # by path from the top
    # The ignored files that it lacks, from the project's root.
    written_by_crew: list[str]
    made_by_commands: list[str]

    @property
    def git_dir(self) -> str:
        return os.path.join(self.top, ".git")


@contextlib.contextmanager
def of(project: Project, tree: str, head: str, branch: str = "") -> Iterator[Checkout]:
    """The tree with the person's ignored files, in a repository whose last commit is `head`.

    It is on `branch`, or else on a branch named like the worktree's.
    """
    all_places = os.path.join(folders.create(project).lasting, "checkouts")
    _remove_abandoned(project, all_places)
    place = os.path.join(all_places, _short_hash(project.top))
    top = os.path.join(place, "tree", os.path.basename(project.top))
    in_place = project.settings.sandbox.mode != "off" and not seatbelt.is_this_system()
    with locked(project.cache("checkout")):
        lender = Lender(project, top, in_place)
        try:
            _fill(project, place, lender, "", tree)
        except (GuardError, OSError):  # an earlier run was killed, or left something that git cannot remove
            folders.remove(place)
            lender = Lender(project, top, in_place)
            _fill(project, place, lender, "", tree)
        os.makedirs(os.path.join(top, project.prefix), exist_ok=True)
        checkout = Checkout(
            top,
            _index_file(place, ""),
            in_place,
            lender.shared,
            lender.written_by_crew,
            lender.made_by_commands,
        )
        _make_repository(project, checkout, tree, head, branch or git.branch(project) or "detached")
        lender.share(".git/borrowed", Share(os.path.join(project.common_dir, "objects"), writable=False))
        yield checkout


class CopyGit(NamedTuple):
    """Git on a folder of the copy, with the person's repository and the guard's index."""

    project: Project
    git_dir: str
    folder: str
    index_file: str

    def run(self, *args: str, stdin: bytes = b"", globs: bool = False) -> str:
        env = git.without_hooks(*PLAIN_SETTINGS)
        env.update(GIT_DIR=self.git_dir, GIT_WORK_TREE=self.folder, GIT_INDEX_FILE=self.index_file)
        if globs:
            env["GIT_LITERAL_PATHSPECS"] = "0"
        return git.git(self.project, *args, stdin=stdin, env=env, cwd=self.folder)

    def listing(self, command: str, *args: str, globs: bool = False) -> list[str]:
        return self.run(command, "-z", *args, globs=globs).split("\0")[:-1]


def _short_hash(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _remove_abandoned(project: Project, all_places: str) -> None:
    """The copy of a worktree that is gone may hold gigabytes of build output."""
    in_use = map(_short_hash, project.worktrees().values())
    os.makedirs(all_places, exist_ok=True)
    for name in set(os.listdir(all_places)).difference(in_use):
        folders.remove(os.path.join(all_places, name))


def _index_file(place: str, submodule: str) -> str:
    return os.path.join(place, f"index-{_short_hash(submodule)}")


def _fill(project: Project, place: str, lender: Lender, submodule: str, tree: str) -> None:
    """Make the copy, or a submodule's folder in it, hold this tree and nothing of an earlier run."""
    original = os.path.join(project.top, submodule)
    folder = os.path.join(lender.copy, submodule)
    if os.path.realpath(folder) != os.path.normpath(folder):
        raise GuardError(f"{folder} has become a link.")
    os.makedirs(folder, exist_ok=True)
    _remove(os.path.join(folder, ".git"))
    git_dir = git.git(project, "rev-parse", "--absolute-git-dir", cwd=original)
    copy = CopyGit(project, git_dir, folder, _index_file(place, submodule))
    is_new = not os.path.exists(copy.index_file)
    caches = _write_tree(copy, tree, original)
    if is_new:
        for cache in caches:
            build_caches.start_from_the_persons(cache, original, folder)
    lender.lend_ignored(submodule, [cache.folder for cache in caches])
    if not os.path.exists(os.path.join(folder, ".gitmodules")):
        return
    for entry in copy.listing("ls-files", "--stage"):
        details, _, path = entry.partition("\t")
        if details.startswith(SUBMODULE_MODE) and os.path.exists(os.path.join(original, path, ".git")):
            _fill(project, place, lender, os.path.join(submodule, path), details.split()[1])


def _write_tree(copy: CopyGit, tree: str, original: str) -> list[BuildCache]:
    """Remove all but the tree's files and its build caches, and return the caches."""
    removed = copy.listing("diff-index", "--cached", "--name-only", "--diff-filter=A", tree)
    copy.run("read-tree", "--reset", "-u", tree)
    caches = build_caches.of(copy.listing("ls-files", *build_caches.PATHSPECS, globs=True))
    kept = [cache.folder for cache in caches if not build_caches.is_outdated(cache, removed)]
    kept += build_caches.configured_like_the_persons(original, copy.folder)
    copy.run("clean", "-ffdxq", *(f"--exclude=/{folder}" for folder in kept))
    return caches


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def _make_repository(project: Project, checkout: Checkout, tree: str, head: str, branch: str) -> None:
    """A .git that commands may change, with the person's history, refs and settings."""
    namespaces = ("refs/heads", "refs/remotes", "refs/tags")
    refs = git.git(project, "for-each-ref", "--format=%(objectname) %(refname)", *namespaces)
    excluded = [read_text(os.path.join(project.common_dir, "info", "exclude"))]
    excluded += [f"/{path}" for path in checkout.shared]
    files = {
        "config": CONFIG,
        "persons-config": read_text(os.path.join(project.common_dir, "config")),
        "HEAD": f"ref: refs/heads/{branch}\n",
        "shallow": read_text(os.path.join(project.common_dir, "shallow")),
        "info/exclude": "\n".join(excluded),
        "objects/info/alternates": "../borrowed\n",
    }
    if len(tree) == SHA256_DIGITS:
        files["config"] += SHA256_CONFIG
    if head:
        files[f"refs/heads/{branch}"] = f"{head}\n"
    if refs:
        files["packed-refs"] = f"{refs}\n"
    os.makedirs(os.path.join(checkout.git_dir, "refs"))
    for name, text in files.items():
        if text:
            write_atomically(os.path.join(checkout.git_dir, name), text)
    shutil.copy2(checkout.index_file, os.path.join(checkout.git_dir, "index"))
