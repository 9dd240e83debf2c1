"""Keeping keys out of the saves.

A file that is there to hold keys gets no copy, and the sandbox protects it instead. A tracked file or new
source with a key in it needs a copy, because the crew may edit it. That copy lasts only for the crew's turn.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection

from ocrew_guard.core.files import write_atomically
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import named_secret
from ocrew_guard.policy.secrets import files, shapes
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.tracking import contents, file_records, losses, saves
from ocrew_guard.tracking.file_records import NEVER_COMMITTED, FileRecord, Kind
from ocrew_guard.tracking.memory import Memory

# Past this much in one look, only the shapes of keys are searched for, which is many times quicker.
MOST_BYTES_EXAMINED = 5_000_000
LARGEST_SEARCHED = 2_000_000
LARGEST_DATA_SEARCHED = 200_000
# A folder in the saves with an empty file for each copy that holds a key.
MARKS = "with-keys"


class Copier:
    """Makes the copies of one look. Without a sandbox, key files need a copy too."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.is_sandboxed = project.settings.sandbox.mode != "off"
        self.bytes_examined = 0

    def copy(self, path: str, kind: Kind, digest: str, content: bytes) -> bool:
        """Returns whether a copy exists now."""
        if self.is_sandboxed and named_secret(self.project, path):
            return False
        if self._holds_a_key(path, kind, content):
            if self.is_sandboxed and not _crew_may_edit(path, kind):
                return False
            write_atomically(saves.place(self.project, f"{MARKS}/{digest}"), "", 0o600)
        return saves.keep(self.project, digest, content)

    def _holds_a_key(self, path: str, kind: Kind, content: bytes) -> bool:
        if named_secret(self.project, path):
            return True
        largest = LARGEST_DATA_SEARCHED if kind in NEVER_COMMITTED else LARGEST_SEARCHED
        if len(content) > largest or contents.is_binary(content):
            return False
        rules = self.project.settings.secrets
        if kind in NEVER_COMMITTED and self.bytes_examined < MOST_BYTES_EXAMINED:
            self.bytes_examined += len(content)
            found = files.examine(self.project.absolute(path)).secrets
            return bool(found) and not matches_path(path, rules.except_)
        return not all(shapes.is_allowed(rules, path, content, key) for key in shapes.secrets_in(content))


def _crew_may_edit(path: str, kind: Kind) -> bool:
    if kind == "untracked":
        return bool(files.SOURCE_FILE.fullmatch(path))
    return kind not in NEVER_COMMITTED


def has_copies(project: Project) -> bool:
    return bool(saves.entries(project, MARKS))


def delete_copies(project: Project, memory: Memory) -> None:
    """Delete each copy that holds a key, unless it is the only copy of work that is still lost."""
    known_losses = losses.load(project)
    doomed = {entry.name for entry in saves.entries(project, MARKS)}
    doomed -= {loss.digest for loss in known_losses if loss.open}
    if not doomed:
        return
    losses.store(project, [loss for loss in known_losses if loss.digest not in doomed])
    records = file_records.load(project)
    file_records.store(project, {path: _without(record, doomed) for path, record in records.items()})
    memory.git_stamps = []  # the next look covers everything, and copies these files again
    for digest in doomed:
        with contextlib.suppress(FileNotFoundError):
            os.remove(saves.copy_path(project, digest))
        os.remove(saves.place(project, f"{MARKS}/{digest}"))


def _without(record: FileRecord, deleted: Collection[str]) -> FileRecord:
    """The record as it has to be once these copies are gone."""
    if record.persons_version in deleted:
        record = record.with_persons_version()  # the file still holds their edit, or that would be a loss
    if record.digest in deleted:
        record = record._replace(stamp="", copied=False, persons_version="")
    if record.undo_version in deleted:
        record = record._replace(last_role="", undo_version="")
    if record.first_edit_base in deleted or record.latest_edit_base in deleted:
        record = record._replace(first_edit_base="", latest_edit_base="")
    return record
