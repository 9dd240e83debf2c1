"""An agent makes a held change its own, or takes its own change back."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import Transaction
from ocrew_guard.ledger.events import Changed, ChangesSettled, ChangesTaken
from ocrew_guard.policy import changes
from ocrew_guard.policy.changes import DELETED
from ocrew_guard.policy.paths import within
from ocrew_guard.tracking import file_records, losses, memory, recovery, saves, unsaved
from ocrew_guard.tracking.file_records import FileRecord


def takeable(project: Project, wanted: Sequence[str]) -> list[str]:
    """The held changes, and the large data of unclear origin, at or under these paths.

    What changed beside a background process is most often the person's, so a folder does not stand for it.
    """
    here = ledger.read(project).worktree(project.worktree)
    waiting = {*here.held, *memory.load(project).unclear_data} - here.shared
    for path, record in file_records.load(project).items():
        if record.in_background and path not in wanted:
            waiting.discard(path)
    return sorted(path for path in waiting if within(wanted, path))


def take(project: Project, role: str, paths: list[str]) -> None:
    """The agent may be mistaken, so each version that could be the person's stays in the saves."""
    with memory.editing(project) as remembered, ledger.transaction(project) as tx:
        records = file_records.load(project)
        held = tx.state.worktree(project.worktree).held
        digests = {path: records[path].digest for path in paths if path in records and path in held}
        if digests:
            tx.append(Changed(role, digests, shared=[]))
            tx.append(ChangesTaken(list(digests), role))
        unsaved.give_to_crew(remembered, paths, committable=digests)
        kept = []
        for path in records.keys() & paths:
            record = records[path]
            if record.persons_version:
                kept.append(
                    losses.precaution(path, record.persons_version, record.persons_mode, "taken", role)
                )
            records[path] = record._replace(persons_version="", suspect="", in_background=False)
        losses.add(project, kept)
        file_records.store(project, records)


def undoable(project: Project, role: str, wanted: Sequence[str]) -> list[str]:
    """The files at or under these paths that this role was the last to change."""
    records = file_records.load(project)
    paths = [path for path, record in records.items() if record.last_role == role and within(wanted, path)]
    return sorted(path for path in paths if recovery.obstacle(project, path) in ("", path))


def removed_by(project: Project, role: str, wanted: Sequence[str]) -> list[str]:
    """The person's files at or under these paths that this role removed, and whose place is still free."""
    paths = set()
    for loss in losses.still_open(project):
        is_roles_removal = loss.how == "removed" and loss.role == role
        if is_roles_removal and within(wanted, loss.path) and not recovery.obstacle(project, loss.path):
            paths.add(loss.path)
    return sorted(paths)


def undo(project: Project, role: str, paths: list[str]) -> None:
    """Put each file back as it was before this role changed it. What the role wrote stays saved."""
    with memory.editing(project), ledger.transaction(project) as tx:
        records = file_records.load(project)
        undone = []
        for path in paths:
            record = records[path]
            if record.last_role != role or changes.digest(project, path) != record.digest:
                continue
            if record.copied:
                undone.append(losses.precaution(path, record.digest, record.mode, "undone", role))
            with contextlib.suppress(FileNotFoundError):
                os.remove(project.absolute(path))
            _write_earlier(project, path, record)
            _record_undone(tx, role, path, record)
            records[path] = _as_before(record)
        file_records.store(project, records)
        losses.add(project, undone)


def _write_earlier(project: Project, path: str, record: FileRecord) -> None:
    if record.undo_version not in ("", DELETED):
        saves.write_out(project, path, record.undo_version, record.undo_mode)
    elif record.head_blob and not record.undo_version:
        with changes.staged(project, []) as env:
            git.git(project, "checkout-index", "--", path, env=env)


def _as_before(record: FileRecord) -> FileRecord:
    before = record._replace(digest=record.undo_version, stamp="", last_role="", undo_version="")
    if record.is_persons:
        return before._replace(persons_version=record.undo_version, persons_mode=record.undo_mode)
    return before


def _record_undone(tx: Transaction, role: str, path: str, record: FileRecord) -> None:
    here = tx.state.worktree(tx.project.worktree)
    hold, authors = here.held.get(path), here.authors.get(path, [])
    was_persons_alone = (
        hold is None and authors == [role] and record.is_persons and not record.undo_has_crews_work
    )
    if not record.undo_version or was_persons_alone:
        tx.append(ChangesSettled([path]))
        return
    if hold and hold.reason == "outside" and hold.role == role:
        tx.append(ChangesTaken([path]))
    if authors:
        tx.append(Changed(authors[0], {path: record.undo_version}, shared=[]))
