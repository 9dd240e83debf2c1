"""Reading the uncommitted files into new records, and saving a copy of each."""

from __future__ import annotations

import stat

from ocrew_guard.core import files, git
from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes, scan
from ocrew_guard.tracking import losses
from ocrew_guard.tracking.file_records import FileRecord, Kind
from ocrew_guard.tracking.git_status import GitStatus
from ocrew_guard.tracking.keys import Copier
from ocrew_guard.tracking.losses import Loss
from ocrew_guard.tracking.makers import Change
from ocrew_guard.tracking.memory import Memory

MOST_BYTES_SAVED = 4_000_000_000


class Reader:
    """For one look. With `retries`, it tries again to copy the unchanged files that have no copy."""

    def __init__(self, project: Project, memory: Memory, retries: bool) -> None:
        self.project = project
        self.memory = memory
        self.retries = retries
        self.copier = Copier(project)
        self.staged_versions: list[Loss] = []

    def read(self, path: str, old: FileRecord | None, status: GitStatus | None) -> Change:
        """`status` is None for a file that git does not list as uncommitted."""
        if status is None:
            return Change(path, old, self._updated(path, old, "tracked"), is_uncommitted=False)
        if status.staged_blob and not (old and old.staged_blob == status.staged_blob):
            self._save_staged(path, status.staged_blob)
        new = self._updated(path, old, status.kind)._replace(**status._asdict())
        return Change(path, old, new, is_uncommitted=True)

    def _updated(self, path: str, old: FileRecord | None, kind: Kind) -> FileRecord:
        stamp = files.stamp(f"{self.project.root}/{path}")
        if old and stamp and old.stamp == stamp and (old.copied or not self.retries):
            return old
        if old and old.copied:
            self.memory.bytes_saved -= old.size
        version = changes.version(self.project, path)
        new = (old or FileRecord(""))._replace(digest=version.digest, stamp="", copied=False, size=0, inode=0)
        if version.status is None:
            return new
        status = version.status
        new = new._replace(mode=stat.S_IMODE(status.st_mode), size=status.st_size, inode=status.st_ino)
        if scan.settled(status.st_ctime_ns):
            new = new._replace(stamp=stamp)
        has_room = self.memory.bytes_saved + new.size <= MOST_BYTES_SAVED
        if (
            version.content is not None
            and has_room
            and self.copier.copy(path, kind, new.digest, version.content)
        ):
            self.memory.bytes_saved += new.size
            new = new._replace(copied=True)
            if old and not old.copied and old.digest == new.digest and old.may_be_persons:
                new = new.with_persons_version()
        return new

    def _save_staged(self, path: str, blob: str) -> None:
        content = git.run(self.project, "cat-file", "blob", blob).stdout
        digest = changes.FILE + changes.checksum(content)
        if self.copier.copy(path, "tracked", digest, content):
            self.staged_versions.append(losses.precaution(path, digest, 0o644, "staged", ""))
