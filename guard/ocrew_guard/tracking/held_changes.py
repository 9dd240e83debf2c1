"""An agent makes a held change its own, or takes its own change back."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import Transaction
from ocrew_guard.ledger.events import Changed, ChangesSettled, ChangesTaken
from ocrew_guard.policy import changes
from ocrew_guard.policy.changes import DELETED
from ocrew_guard.policy.paths import within
from ocrew_guard.tracking import losses, memory, recovery, saves
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.memory import Seen


def takeable(project: Project, wanted: Sequence[str]) -> list[str]:
    """The held changes at or under these paths."""
    here = ledger.read(project).worktree(project.worktree)
    return sorted(path for path in here.held if within(wanted, path) and path not in here.shared)


def take(project: Project, role: str, paths: list[str]) -> None:
    with memory.held(project):
        files = memory.load_files(project)
        digests = {path: files[path].digest for path in paths if path in files}
        with ledger.transaction(project) as tx:
            tx.append(Changed(role, digests, shared=[]))
            tx.append(ChangesTaken(list(digests), role))
        for path in digests:
            files[path] = files[path]._replace(precious="", doubt="")
        memory.store_files(project, files)


def undoable(project: Project, role: str, wanted: Sequence[str]) -> list[str]:
    """The files at or under these paths that this role was the last to change."""
    files = memory.load_files(project)
    paths = [path for path, seen in files.items() if seen.changer == role and within(wanted, path)]
    return sorted(path for path in paths if recovery.obstacle(project, path) in ("", path))


def undo(project: Project, role: str, paths: list[str]) -> None:
    """Put each file back as it was before this role changed it. What the role wrote stays saved."""
    with memory.held(project), ledger.transaction(project) as tx:
        files = memory.load_files(project)
        undone = []
        for path in paths:
            seen = files[path]
            if seen.changer != role or changes.digest(project, path) != seen.digest:
                continue
            if seen.copied:
                undone.append(Loss(path, seen.digest, seen.mode, "undone", role, time.time(), False, False))
            with contextlib.suppress(FileNotFoundError):
                os.remove(project.absolute(path))
            _write_earlier(project, path, seen)
            _record_undone(tx, role, path, seen)
            files[path] = _as_before(seen)
        memory.store_files(project, files)
        losses.store(project, [*undone, *losses.load(project)])


def _write_earlier(project: Project, path: str, seen: Seen) -> None:
    if seen.earlier not in ("", DELETED):
        saves.write_out(project, path, seen.earlier, seen.earlier_mode)
    elif seen.base and not seen.earlier:
        with changes.staged(project, []) as env:
            git.git(project, "checkout-index", "--", path, env=env)


def _as_before(seen: Seen) -> Seen:
    before = seen._replace(digest=seen.earlier, stamp="", changer="", earlier="")
    if seen.persons:
        return before._replace(precious=seen.earlier, precious_mode=seen.earlier_mode)
    return before


def _record_undone(tx: Transaction, role: str, path: str, seen: Seen) -> None:
    here = tx.state.worktree(tx.project.worktree)
    hold, authors = here.held.get(path), here.authors.get(path, [])
    if not seen.earlier or (hold is None and authors == [role] and seen.persons and not seen.was_crews):
        tx.append(ChangesSettled([path]))
        return
    if hold and hold.reason == "outside" and hold.role == role:
        tx.append(ChangesTaken([path]))
    if authors:
        tx.append(Changed(authors[0], {path: seen.earlier}, shared=[]))
