"""The versions of a file, from the saves and from git, and where a person's edit stands in them."""

from __future__ import annotations

from functools import lru_cache

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.policy.changes import DELETED
from ocrew_guard.tracking import contents, saves
from ocrew_guard.tracking.memory import Seen


class Versions:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.blob = lru_cache(maxsize=4)(self._blob)

    def content(self, seen: Seen) -> bytes:
        if seen.copied or seen.digest == DELETED:
            return saves.read(self.project, seen.digest)
        return seen.digest.encode()  # which equals no other content

    def keeps_edit(self, old: Seen, new: Seen) -> bool:
        if new.digest == DELETED:
            return False
        return contents.keeps_edit(self._beneath(old), self._persons(old), self.content(new))

    def takes_edit_back(self, old: Seen, new: Seen) -> bool:
        before, now = self.content(old), self.content(new)
        return contents.takes_edit_back(self._beneath(old), self._persons(old), before, now)

    def is_edit_committed(self, seen: Seen, committed: bytes) -> bool:
        edited = self._persons(seen)
        if contents.lines(edited) <= contents.lines(committed):
            return True
        return bool(seen.beneath) and contents.is_applied(self._beneath(seen), edited, committed)

    def _persons(self, seen: Seen) -> bytes:
        return saves.read(self.project, seen.precious)

    def _beneath(self, seen: Seen) -> bytes:
        """The version on which the person made their edit."""
        return saves.read(self.project, seen.beneath) if seen.beneath else self.blob(seen.base)

    def _blob(self, name: str) -> bytes:
        return git.run(self.project, "cat-file", "blob", name).stdout if name else b""
