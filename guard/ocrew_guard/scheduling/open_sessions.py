"""The session of each job that has begun and not ended, so that a rerun can go on with what it has read."""

from __future__ import annotations

from ocrew_guard.core import git
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Project

FORMAT = 1


class OpenSessions:
    """They are forgotten after a commit, and in another conversation, where the person would not see them."""

    def __init__(self, project: Project, conversation: str) -> None:
        self.path = project.cache("open-sessions")
        self.valid_for = (FORMAT, conversation, git.head(project))
        self.by_key: dict[str, str] = load_cache(self.path, self.valid_for) or {}

    def of(self, key: str) -> str:
        return self.by_key.get(key, "")

    def add(self, key: str, session: str) -> None:
        if key:
            self.by_key[key] = session
            self._save()

    def remove(self, key: str) -> None:
        if self.by_key.pop(key, ""):
            self._save()

    def clear(self) -> None:
        self.by_key = {}
        self._save()

    def _save(self) -> None:
        save_cache(self.path, self.valid_for, self.by_key)
