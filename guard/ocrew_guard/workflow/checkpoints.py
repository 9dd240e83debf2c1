"""Checkpoints: the working files as commits on a ref of their own, made through a private index."""

from __future__ import annotations

import contextlib
import os
import re
import stat
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import files, generated, git
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.workflow_events import CheckpointFailed, CheckpointSaved
from ocrew_guard.policy import changes, paths, secrets
from ocrew_guard.policy.secrets import inventory
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.workflow.notes import FILE as VIEW_FILE

REFS = "refs/ocrew/checkpoints/"
BEFORE_ANY_UNIT = "u0"
SHORTEST_ID = 4
LARGEST_FILE = 50_000_000
PRIVATE_KEY = rb"-----BEGIN [A-Z ]*PRIVATE KEY-----\s+[A-Za-z0-9+/]{40}"
AUTHOR = dict.fromkeys(
    ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"), "ocrew"
)


class Checkpoint(NamedTuple):
    commit: str
    unit: str
    at: int
    label: str


class Snapshot(NamedTuple):
    tree_id: str
    changed: list[str]
    left_out: list[str]


class Restored(NamedTuple):
    undo: str  # the checkpoint of the files as they were just before
    changed: list[str]
    kept: list[str]  # left alone, because no checkpoint holds what is there now


def _git(project: Project, *args: str, env: dict[str, str], names: list[str] | None = None) -> str:
    return git.git(project, *args, stdin=git.nul_separated(names or []), env={**git.without_hooks(), **env})


def _names(output: str) -> list[str]:
    return output.split("\0")[:-1]


def _may_keep(project: Project, path: str, known: secrets.Known) -> bool:
    if path.endswith("/") or paths.is_secret(project, path):  # git lists a nested repository with a slash
        return False
    location = project.absolute(path)
    try:
        status = os.lstat(location)
        if not stat.S_ISREG(status.st_mode):
            return True
        with open(location, "rb") as file:
            return status.st_size <= LARGEST_FILE and not _holds_a_secret(file.read(), known)
    except OSError as error:
        return isinstance(error, (FileNotFoundError, NotADirectoryError))


def _holds_a_secret(content: bytes, known: secrets.Known) -> bool:
    """A password for development that the repository already holds is no secret."""
    if re.search(PRIVATE_KEY, content):
        return True
    return any(os.fsencode(value) in content and not known.is_published(value) for value in known.private)


def _snapshot(project: Project) -> Snapshot:
    known = secrets.known(project)
    closed = inventory.current(project)
    with changes.staged(project, []) as env:
        installed_part = generated.installed_under(project.root)
        listing = _git(
            project, "ls-files", "-z", "-t", "--modified", "--others", "--exclude-standard", env=env
        )
        loose = []
        for entry in _names(listing):
            is_tracked, path = entry[0] != "?", entry[2:]
            if is_tracked or not installed_part(path):
                loose.append(path)
        changed = []
        left_out = []
        for path in dict.fromkeys(loose):
            if path == VIEW_FILE:
                continue
            # Files closed to agents stay out: agents can read git's objects, and a mirror push sends them.
            is_closed = path in closed.private or matches_path(path, closed.denied)
            if not is_closed and _may_keep(project, path, known):
                changed.append(path)
            else:
                left_out.append(path)
        _git(
            project, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", env=env, names=changed
        )
        _drop_committed_secrets(project, env)
        return Snapshot(_git(project, "write-tree", env=env), changed, left_out)


def _drop_committed_secrets(project: Project, env: dict[str, str]) -> None:
    """A checkpoint would keep such a file alive after the person has rewritten the history to remove it."""
    version = (git.head(project), *project.settings.secrets)
    secret_files = files.load_cache(project.cache("committed-secrets"), version)
    if secret_files is None:
        indexed = _names(_git(project, "ls-files", "-z", env=env))
        secret_files = [path for path in indexed if paths.is_secret(project, path)]
        files.save_cache(project.cache("committed-secrets"), version, secret_files)
    if secret_files:
        _git(project, "update-index", "--force-remove", "-z", "--stdin", env=env, names=secret_files)


def _ref(project: Project) -> str:
    return REFS + (ledger.read(project).board(project.worktree).unit or BEFORE_ANY_UNIT)


def _save(project: Project, snapshot: Snapshot, label: str) -> str:
    """The commit that holds this snapshot. Its parent is the unit's last checkpoint, not a branch."""
    ref = _ref(project)
    tip = git.git(project, "for-each-ref", "--format=%(objectname) %(tree)", ref)
    last, _, last_tree = tip.partition(" ")
    if last_tree == snapshot.tree_id:
        return last
    parent = ["-p", last] if last else []
    commit = _git(project, "commit-tree", "--no-gpg-sign", *parent, "-m", label, snapshot.tree_id, env=AUTHOR)
    _git(project, "update-ref", ref, commit, last, env={})
    ledger.log(project, CheckpointSaved(commit, ref, label, snapshot.left_out[:20]))
    return commit


def at_handoff(project: Project, label: str) -> None:
    """Checkpoint what is not committed. A failure is put on record, and the turn's result still arrives."""
    try:
        with files.locked(project.cache("checkpoint.lock")):
            uncommitted = changes.digests(project, changes.dirty(project))
            version = (git.head(project), _ref(project), uncommitted)
            if not uncommitted or files.load_cache(project.cache("checkpointed"), version):
                return
            snapshot = _snapshot(project)
            if snapshot.changed:
                _save(project, snapshot, label)
            files.save_cache(project.cache("checkpointed"), version, True)
    except (GuardError, OSError) as error:
        ledger.log(project, CheckpointFailed(label, str(error)))


def history(project: Project) -> list[Checkpoint]:
    """Every checkpoint of the clone, newest first."""
    refs = git.git(project, "for-each-ref", "--format=%(refname)", REFS)
    if not refs:
        return []
    log = git.git(project, "log", "--stdin", "--source", "--format=%H %S %ct %s", stdin=refs.encode() + b"\n")
    found = []
    for line in log.splitlines():
        commit, ref, at, label = line.split(" ", 3)
        found.append(Checkpoint(commit, ref.removeprefix(REFS), int(at), label))
    return found


def _is_in_the_way(project: Project, path: str) -> bool:
    """Whether writing a new file here would replace something that no checkpoint holds."""
    location = project.absolute(path)
    if os.path.lexists(location):
        return True
    while not os.path.lexists(location):
        location = os.path.dirname(location)
    return os.path.islink(location) or not os.path.isdir(location)


def _differences(project: Project, old: str, new: str, only: list[str]) -> dict[str, str]:
    """Git's letter for each path that differs, such as A for added and D for deleted."""
    options = ("-r", "-z", "--name-status", "--no-renames", "--relative")
    fields = _names(git.git(project, "diff-tree", *options, old, new, "--", *only))
    letters, names = fields[::2], fields[1::2]
    return dict(zip(names, letters))


def restore(project: Project, prefix: str, only: list[str]) -> Restored:
    found = [one.commit for one in history(project) if one.commit.startswith(prefix)]
    if len(found) != 1 or len(prefix) < SHORTEST_ID:
        raise GuardError(f"{prefix!r} is not the id of one checkpoint. `ocrew work checkpoints` lists them.")
    commit = found[0]
    with files.locked(project.cache("checkpoint.lock")), changes.staged(project, []) as env:
        present = _snapshot(project)
        undo = _save(project, present, f"before restoring {commit[:10]}")
        differences = _differences(project, present.tree_id, commit, only)
        kept = set()
        for path, how in differences.items():
            is_repository = os.path.isdir(project.absolute(path) + "/.git")
            if path in present.left_out or is_repository:
                kept.add(path)
            elif how == "D":
                os.remove(project.absolute(path))
                with contextlib.suppress(OSError):
                    os.removedirs(os.path.dirname(project.absolute(path)))
        # Only now, because a deleted file may have stood where a new one goes.
        written = []
        for path, how in differences.items():
            if how == "A" and _is_in_the_way(project, path):
                kept.add(path)
            elif how != "D" and path not in kept:
                written.append(path)
        _git(project, "read-tree", commit, env=env)
        _git(project, "checkout-index", "--force", "-z", "--stdin", env=env, names=written)
    return Restored(undo, [path for path in differences if path not in kept], sorted(kept))
