"""The versions of a file, from the saves and from git, and whether they contain the person's edit."""

from __future__ import annotations

from functools import lru_cache

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.tracking import contents, git_status, saves
from ocrew_guard.tracking.file_records import FileRecord


class Versions:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.blob = lru_cache(maxsize=4)(self._blob)

    def content(self, record: FileRecord) -> bytes:
        if record.copied or record.is_gone:
            return saves.read(self.project, record.digest)
        return record.digest.encode()  # a stand-in that equals no other content

    def keeps_persons_edit(self, old: FileRecord, new: FileRecord) -> bool:
        if new.is_gone:
            return False
        return contents.keeps_edit(self._edit_base(old), self._persons(old), self.content(new))

    def undoes_persons_edit(self, old: FileRecord, new: FileRecord) -> bool:
        before, now = self.content(old), self.content(new)
        return contents.undoes_edit(self._edit_base(old), self._persons(old), before, now)

    def is_persons_edit_in(self, record: FileRecord, committed: bytes) -> bool:
        edited = self._persons(record)
        if contents.lines(edited) <= contents.lines(committed):
            return True
        return bool(record.first_edit_base) and contents.is_applied(
            self._edit_base(record), edited, committed
        )

    def is_persons_version_committed(self, path: str, record: FileRecord) -> bool:
        """All files of a submodule count as the person's, although most are just as they were checked out."""
        if not git_status.is_overlooked(self.project, path):
            return False
        return git_status.is_committed_though_overlooked(self.project, path, self._persons(record))

    def latest_persons_edit(self, record: FileRecord) -> contents.Difference:
        """What the person changed in their latest run of saves, with no change of the crew's in between."""
        return contents.difference(
            self._saved_or_head(record, record.latest_edit_base), self._persons(record)
        )

    def _persons(self, record: FileRecord) -> bytes:
        return saves.read(self.project, record.persons_version)

    def _edit_base(self, record: FileRecord) -> bytes:
        return self._saved_or_head(record, record.first_edit_base)

    def _saved_or_head(self, record: FileRecord, digest: str) -> bytes:
        if digest:
            return saves.read(self.project, digest)
        return self.blob(record.head_blob)

    def _blob(self, name: str) -> bytes:
        if not name:
            return b""
        return git.run(self.project, "cat-file", "blob", name).stdout
