"""Which uncommitted changes are the crew's, and which are a person's."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.files import load_cache, read_bytes, save_cache
from ocrew_guard.core.project import SURVEYED, Project
from ocrew_guard.ledger import Transaction
from ocrew_guard.ledger.events import Changed, ChangesSettled
from ocrew_guard.ledger.state import State
from ocrew_guard.policy.paths import covers, is_protected, is_secret

DELETED = "deleted"
LARGEST_HASHED = 64_000_000
SURVEY_FORMAT = 2
# File times come from a coarser clock than the one that times a command.
CLOCK_SLACK_NANOSECONDS = 10_000_000


def dirty(project: Project, *only: str) -> dict[str, str]:
    """Each path that differs from HEAD or is untracked, with git's two status letters."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    entries = git.git(project, "status", *options, "--", *only).split("\0")
    return {git.from_top(project, e[3:]): e[:2] for e in entries if e and not e.endswith("/")}


def digest(project: Project, path: str) -> str:
    full = project.absolute(path)
    try:
        status = os.lstat(full)
    except (FileNotFoundError, NotADirectoryError):
        return DELETED
    if stat.S_ISLNK(status.st_mode):
        kind, content = "l", os.fsencode(os.readlink(full))
    elif not stat.S_ISREG(status.st_mode):
        return DELETED
    elif status.st_size > LARGEST_HASHED or not os.access(full, os.R_OK):
        kind, content = "s", repr((status.st_size, status.st_ctime_ns)).encode()
    else:
        kind, content = "x" if status.st_mode & stat.S_IXUSR else "f", read_bytes(full)
    return kind + hashlib.sha256(content).hexdigest()[:24]


def digests(project: Project, paths: Iterable[str]) -> dict[str, str]:
    return {path: digest(project, path) for path in sorted(paths)}


def of_crew(project: Project, state: State, status: dict[str, str]) -> list[str]:
    """What the committer may commit. During a merge that includes all that the merge staged."""
    paths = {path for path in state.worktree(project.worktree).authors if path in status}
    if git.merging(project):
        paths |= {path for path, code in status.items() if code[0] not in " ?"}
    return sorted(paths)


class Survey(NamedTuple):
    head: str
    theirs: dict[str, str]  # the paths that held a person's edits, with a digest for tracked ones


def _last_survey(project: Project) -> Survey:
    head, theirs = load_cache(project.cache("survey"), SURVEY_FORMAT) or ("", {})
    return Survey(head, theirs)


def _save_survey(project: Project, head: str, theirs: dict[str, str]) -> None:
    save_cache(project.cache("survey"), SURVEY_FORMAT, (head, theirs))


def _of_person(project: Project, state: State, status: dict[str, str]) -> dict[str, str]:
    """What neither the crew, a merge nor a run of the tests accounts for."""
    crew = set(of_crew(project, state, status))
    left = state.worktree(project.worktree).left_by_tests
    theirs = {}
    for path, code in status.items():
        if path in crew or "U" in code or (path in left and left[path] == digest(project, path)):
            continue
        theirs[path] = "" if code == "??" else digest(project, path)
    return theirs


def record(tx: Transaction, role: str, paths: Iterable[str]) -> None:
    project = tx.project
    written = digests(project, (path for path in paths if covers(project.top, project.absolute(path))))
    here = tx.state.worktree(project.worktree)
    if written:
        theirs = set(_last_survey(project).theirs) - set(here.authors)
        tx.append(Changed(role, written, shared=sorted(theirs & set(written))))


def _committed_since(project: Project, earlier: str) -> set[str]:
    """The paths in commits made in this worktree. Commits that a pull or a rebase brought do not count."""
    moves = git.git(project, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "-n", "500")
    since, found, _ = moves.partition(earlier)
    if found:
        made = [line.split()[0] for line in since.splitlines() if line.partition(" ")[2].startswith("commit")]
        listing = ("diff-tree", "--stdin", "--root", "--no-commit-id", "--name-only", "-r", "-c", "-z")
        names = git.git(project, *listing, stdin="".join(f"{c}\n" for c in made).encode(), cwd=project.top)
        return {git.from_top(project, name) for name in names.split("\0") if name}
    known = git.run(project, "cat-file", "-e", earlier).returncode == 0
    return set(git.changed_names(project, earlier, "HEAD", "--")) if known else set()


def survey(project: Project) -> None:
    """Note the person's own edits, and forget the crew's changes that were committed or undone since."""
    if any(os.path.exists(os.path.join(project.git_dir, name)) for name in git.REBASING):
        return  # the crew's changes may be in the rebase's stash
    save_cache(project.cache(SURVEYED), SURVEY_FORMAT, None)
    status, head = dirty(project), git.head(project)
    last_head = _last_survey(project).head
    committed = _committed_since(project, last_head) if head and last_head not in ("", head) else set()
    with ledger.transaction(project) as tx:
        here = tx.state.worktree(project.worktree)
        gone = [
            path
            for path, written in here.written.items()
            if path not in status or (path in committed and digest(project, path) != written)
        ]
        unshared = sorted(committed.intersection(here.shared))
        if gone or unshared:
            tx.append(ChangesSettled(gone, unshared))
        _save_survey(project, head, _of_person(project, tx.state, status))


def survey_again(project: Project, paths: list[str]) -> None:
    """Bring the survey up to date for files that an agent is about to edit."""
    status = dirty(project, *paths)
    with ledger.transaction(project) as tx:
        head, theirs = _last_survey(project)
        kept = {path: seen for path, seen in theirs.items() if path not in paths}
        _save_survey(project, head, {**kept, **_of_person(project, tx.state, status)})


def note_commit(project: Project, paths: Iterable[str]) -> None:
    """The crew committed these, so they no longer hold anybody's uncommitted edit."""
    theirs = _last_survey(project).theirs
    _save_survey(project, git.head(project), {path: theirs[path] for path in set(theirs) - set(paths)})


def made_since(project: Project, state: State, started: int) -> list[str]:
    """The paths that changed while a command ran, other than by a tool that already named its author."""
    theirs = _last_survey(project).theirs
    written = state.worktree(project.worktree).written
    changed = []
    for path in dirty(project):
        full = project.absolute(path)
        if not os.path.lexists(full):
            if path in theirs:
                continue
            while not os.path.lexists(full):
                full = os.path.dirname(full)
        with contextlib.suppress(FileNotFoundError):
            recent = os.lstat(full).st_ctime_ns >= started - CLOCK_SLACK_NANOSECONDS
            if recent and written.get(path, theirs.get(path)) != digest(project, path):
                changed.append(path)
    return [path for path in changed if not (is_protected(project, path) or is_secret(project, path))]


@contextlib.contextmanager
def staged(project: Project, paths: Iterable[str], on_index: bool = False) -> Iterator[dict[str, str]]:
    """Variables for a private index: HEAD, or a copy of the real index, plus these paths as they are."""
    index = os.path.join(project.git_dir, f"ocrew-index-{os.urandom(4).hex()}")
    env = {"GIT_INDEX_FILE": index}
    try:
        if on_index:
            with open(index, "wb") as file:
                file.write(read_bytes(os.path.join(project.git_dir, "index")))
        else:
            git.git(project, "read-tree", git.head(project) or "--empty", env=env)
        add = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        # Deletions first, for a file that became a folder or the reverse.
        ordered = sorted(paths, key=lambda path: os.path.isfile(project.absolute(path)))
        git.git(project, *add, stdin=git.nul_separated(ordered), env=env)
        yield env
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(index)
