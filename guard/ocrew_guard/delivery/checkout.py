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
from ocrew_guard.delivery import lending
from ocrew_guard.delivery.lending import Lender
from ocrew_guard.sandbox import folders, seatbelt

GITLINK = "160000 "
SHA256_DIGITS = 64
# These would keep state beside the person's own index, or run their programs.
PLAIN = (
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "submodule.recurse=false",
)


class Checkout(NamedTuple):
    top: str
    index_file: str  # the guard's own, which commands cannot reach
    in_place: bool  # commands see it at the worktree's own path, where installed packages expect the code
    shared: dict[str, lending.Share]  # by path from the top
    withheld: list[str]  # the ignored files that the crew wrote, from the project's root

    @property
    def git_dir(self) -> str:
        return os.path.join(self.top, ".git")


@contextlib.contextmanager
def of(project: Project, tree: str, head: str) -> Iterator[Checkout]:
    """The tree with the person's ignored files, in a repository whose last commit is `head`."""
    place = os.path.join(folders.create(project).lasting, "checkouts", _name(project.top))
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
        checkout = Checkout(top, _index(place, ""), in_place, lender.shared, lender.withheld)
        _make_repository(project, checkout, head, len(tree) == SHA256_DIGITS)
        lender.share(".git/borrowed", lending.Share(os.path.join(project.common_dir, "objects"), False))
        yield checkout


def git_in(project: Project, checkout: Checkout, *args: str, stdin: bytes = b"") -> str:
    """Run git on the copy's files, with the person's repository and the guard's index."""
    env = _variables(project.git_dir, checkout.top, checkout.index_file)
    return git.git(project, *args, stdin=stdin, env=env, cwd=checkout.top)


def _variables(git_dir: str, folder: str, index: str) -> dict[str, str]:
    return {**git.without_hooks(*PLAIN), "GIT_DIR": git_dir, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index}


def _name(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:12]


def _index(place: str, submodule: str) -> str:
    return os.path.join(place, f"index-{_name(submodule)}")


def _fill(project: Project, place: str, lender: Lender, submodule: str, tree: str) -> None:
    """Make the copy, or a submodule's folder in it, hold this tree and nothing of an earlier run."""
    original, folder = os.path.join(project.top, submodule), os.path.join(lender.copy, submodule)
    if os.path.realpath(folder) != os.path.normpath(folder):
        raise GuardError(f"{folder} has become a link.")
    os.makedirs(folder, exist_ok=True)
    _remove(os.path.join(folder, ".git"))
    git_dir = git.git(project, "rev-parse", "--absolute-git-dir", cwd=original)
    env = _variables(git_dir, folder, _index(place, submodule))
    git.git(project, "read-tree", "--reset", "-u", tree, env=env, cwd=folder)
    build_files = [f":(glob)**/{name}" for name in lending.BUILD_CACHES]
    found = git.git(
        project, "ls-files", "-z", *build_files, env={**env, "GIT_LITERAL_PATHSPECS": "0"}, cwd=folder
    )
    caches = lending.build_caches(filter(None, found.split("\0")))
    kept = [f"--exclude=/{cache}" for cache in caches]
    git.git(project, "clean", "-ffdxq", *kept, env=env, cwd=folder)
    lender.lend_ignored(submodule, caches)
    if not os.path.exists(os.path.join(folder, ".gitmodules")):
        return
    for entry in git.git(project, "ls-files", "-z", "--stage", env=env, cwd=folder).split("\0"):
        details, _, path = entry.partition("\t")
        if details.startswith(GITLINK) and os.path.exists(os.path.join(original, path, ".git")):
            _fill(project, place, lender, os.path.join(submodule, path), details.split()[1])


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def _make_repository(project: Project, checkout: Checkout, head: str, is_sha256: bool) -> None:
    """A .git that commands may change, with the person's history, refs and settings."""
    config = (
        "[include]\npath = persons-config\n[core]\nbare = false\nfsmonitor = false\nhooksPath = /dev/null\n"
    )
    if is_sha256:
        config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
    refs = ("refs/heads", "refs/remotes", "refs/tags")
    listing = git.git(project, "for-each-ref", "--format=%(objectname) %(refname)", *refs)
    branch = f"refs/heads/{git.branch(project) or 'detached'}"
    shared = "".join(f"\n/{path}" for path in checkout.shared)
    files = {
        "config": config,
        "persons-config": read_text(os.path.join(project.common_dir, "config")),
        "HEAD": f"ref: {branch}\n",
        branch: head and f"{head}\n",
        "packed-refs": listing and f"{listing}\n",
        "shallow": read_text(os.path.join(project.common_dir, "shallow")),
        "info/exclude": read_text(os.path.join(project.common_dir, "info", "exclude")) + shared,
        "objects/info/alternates": "../borrowed\n",
    }
    os.makedirs(os.path.join(checkout.git_dir, "refs"))
    for name, text in files.items():
        if text:
            write_atomically(os.path.join(checkout.git_dir, name), text)
    shutil.copy2(checkout.index_file, os.path.join(checkout.git_dir, "index"))
