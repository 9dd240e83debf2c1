"""Which files hold keys, and so get no copy. The sandbox keeps them from harm instead."""

from __future__ import annotations

from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import named_secret
from ocrew_guard.policy.secrets import files, shapes
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.tracking.inventory import Kind

# Past this much in one look, only the shapes of keys are searched for, which is many times quicker.
MOST_BYTES_EXAMINED = 5_000_000


class KeyFinder:
    """For one look. Without a sandbox it finds none, since only a copy protects a file then."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.is_sandboxed = project.settings.sandbox.mode != "off"
        self.bytes_examined = 0

    def by_name(self, path: str) -> bool:
        return self.is_sandboxed and named_secret(self.project, path)

    def by_content(self, path: str, kind: Kind, content: bytes) -> bool:
        """Tracked files and new source are the crew's to edit, so they always need their copy."""
        if not self.is_sandboxed or len(content) > files.MAX_FILE_BYTES or b"\0" in content:
            return False
        rules = self.project.settings.secrets
        if kind == "data" and self.bytes_examined < MOST_BYTES_EXAMINED:
            self.bytes_examined += len(content)
            found = files.examine(self.project.absolute(path)).secrets
            return bool(found) and not matches_path(path, rules.except_)
        if kind == "data" or (kind == "untracked" and not files.SOURCE_FILE.fullmatch(path)):
            return not all(shapes.is_allowed(rules, path, content, key) for key in shapes.secrets_in(content))
        return False
