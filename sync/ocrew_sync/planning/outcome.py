"""What became of one project."""

import os
from typing import Literal, NamedTuple

from ocrew_sync.core.errors import OcrewError, WrongCall, describe
from ocrew_sync.merging.result import Conflict, Note
from ocrew_sync.planning.draft import Change, Draft
from ocrew_sync.planning.drift import hand_edited_files
from ocrew_sync.planning.proof_records import Proof
from ocrew_sync.planning.versions import Upgrade

Status = Literal["current", "updated", "pending", "conflict", "skipped", "failed", "undone"]


class Outcome(NamedTuple):
    project: str
    status: Status
    changes: tuple[Change, ...] = ()
    conflicts: tuple[Conflict, ...] = ()
    notes: tuple[Note, ...] = ()
    error: str | None = None
    commit: str | None = None
    proof: Proof | None = None
    upgrade: Upgrade | None = None
    # The files with hand edits. Only a preview looks for them.
    edited: tuple[str, ...] | None = None


def outcome_of(project: str, draft: Draft, written: bool) -> Outcome:
    status: Status = "current"
    if draft.conflicts:
        status = "conflict"
    elif draft.changes:
        status = "updated" if written else "pending"
    return Outcome(
        project,
        status,
        changes=tuple(draft.changes.values()),
        conflicts=tuple(draft.conflicts),
        notes=tuple(dict.fromkeys(draft.notes)),
        proof=draft.proof,
        upgrade=draft.upgrade,
        edited=None if written else hand_edited_files(draft),
    )


def failure(project: str, error: OcrewError | OSError) -> Outcome:
    if isinstance(error, WrongCall):
        raise error
    return Outcome(project, "failed", error=describe(error).replace(os.path.realpath(project) + "/", ""))
