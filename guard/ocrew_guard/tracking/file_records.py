"""What the guard knows of each uncommitted file, as of the last look."""

from __future__ import annotations

import os
import zlib
from collections.abc import Collection
from typing import Literal, NamedTuple

from ocrew_guard.core.project import Project
from ocrew_guard.policy.changes import DELETED
from ocrew_guard.tracking import saves

PARTS = 128

# merged: a merge that is under way wrote it.
# data: it is ignored, or lies in a submodule or a nested repository.
# in-build: it lies in an ignored build folder, but looks written by hand.
Kind = Literal["tracked", "untracked", "merged", "data", "in-build"]
NEVER_COMMITTED = ("data", "in-build")


class FileRecord(NamedTuple):
    """It is stored as a list, so a new field goes at the end. A version is the digest of a saved copy."""

    digest: str
    mode: int = 0
    size: int = 0
    inode: int = 0
    stamp: str = ""  # empty if the file has to be read again
    copied: bool = False
    kind: Kind = "tracked"
    head_blob: str = ""  # git's id of its content in HEAD
    staged_blob: str = ""  # git's id of content that only the index holds
    is_persons: bool = False  # the person has certainly changed it since it was last committed
    # What to bring back if the crew destroys it.
    persons_version: str = ""
    persons_mode: int = 0
    suspect: str = ""  # the id of a call that may have written that version instead of the person
    # What `undo` by the role that changed it last goes back to. No version stands for the one in HEAD.
    last_role: str = ""
    undo_version: str = ""
    undo_mode: int = 0
    undo_has_crews_work: bool = False
    # The crew's versions on which the person made their first and their latest edit, if not on HEAD's.
    first_edit_base: str = ""
    latest_edit_base: str = ""
    is_staged: bool = True  # the index may differ from HEAD
    in_background: bool = False  # it changed while only a background process of the crew was running

    @property
    def is_gone(self) -> bool:
        return self.digest == DELETED

    @property
    def may_be_persons(self) -> bool:
        return self.is_persons or bool(self.suspect)

    @property
    def versions(self) -> set[str]:
        """The saved copies that this record needs."""
        bases = (self.first_edit_base, self.latest_edit_base)
        return {self.digest, self.persons_version, self.undo_version, *bases}

    def with_persons_version(self) -> FileRecord:
        """The present content becomes the version to bring back."""
        return self._replace(persons_version=self.digest if self.copied else "", persons_mode=self.mode)

    def without_person(self) -> FileRecord:
        return self._replace(is_persons=False, persons_version="", suspect="", in_background=False)


def load(project: Project, scope: Collection[str] | None = None) -> dict[str, FileRecord]:
    """With a scope, the records of the files in it and of some others."""
    records = {}
    for part in _parts(project, scope):
        for path, row in saves.read_json(project, f"{saves.RECORDS}/{part}").items():
            records[path] = FileRecord(*row)
    return records


def store(project: Project, records: dict[str, FileRecord], scope: Collection[str] | None = None) -> None:
    """`scope` is the one with which they were loaded."""
    parts: dict[str, dict[str, FileRecord]] = {part: {} for part in _parts(project, scope)}
    for path, record in records.items():
        parts.setdefault(_part_of(path), {})[path] = record
    for part, content in parts.items():
        saves.write_json(project, f"{saves.RECORDS}/{part}", content)


def _part_of(path: str) -> str:
    """The records are split by top folder, so that a folder full of data slows only calls that touch it."""
    top_folder = path.partition("/")[0]
    return f"{zlib.crc32(os.fsencode(top_folder)) % PARTS}.json"


def _parts(project: Project, scope: Collection[str] | None) -> set[str]:
    if scope is not None:
        return set(map(_part_of, scope))
    return {entry.name for entry in saves.entries(project, saves.RECORDS) if entry.name.endswith(".json")}
