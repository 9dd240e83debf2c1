"""The calls that are under way in a worktree, and which of them can account for a change."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from functools import cached_property

from ocrew_guard.core.processes import Process
from ocrew_guard.core.project import Project
from ocrew_guard.policy.paths import within
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import AgentRules
from ocrew_guard.tracking.intent import Intent

LOCK_ENDINGS = (
    *(".lock", ".lockb", ".lockfile", ".lock.json", ".lock.hcl", "-lock.json", "-lock.yaml"),
    *("npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved"),
)
MANIFESTS = ("package.json", "pyproject.toml", "Pipfile", "Cargo.toml", "go.mod", "Gemfile", "composer.json")


@dataclass
class Findings:
    """What the agent is told when its call ends."""

    made: list[str] = field(default_factory=list)
    unclear: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)
    persons: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    disarmed: list[str] = field(default_factory=list)

    def absorb(self, other: Findings) -> None:
        for name, paths in vars(other).items():
            getattr(self, name).extend(paths)


@dataclass
class OpenCall:
    id: str
    role: str
    session: str
    process: Process
    intent: Intent
    request: str = ""  # OpenCode's id of the call
    is_edit: bool = False
    sandboxed: bool = False
    closed: list[str] = field(default_factory=list)  # what others have claimed or frozen
    opencode_major: int = 0
    edit_rules: list[Rule] = field(default_factory=list)
    vague: bool = False  # it failed or was cut off, so it may have written what it named, or not
    ended: bool = False  # but a process that it started may still run
    findings: Findings = field(default_factory=Findings)

    @property
    def edited(self) -> list[str]:
        return self.intent.written if self.is_edit else []

    def may_edit(self, project: Project, path: str) -> bool:
        if self.role in project.settings.read_only:
            return False
        return not self.edit_rules or self._rules.may(project, "edit", path)

    def could_write(self, path: str) -> bool:
        if self.sandboxed and within(self.closed, path):
            return False
        return self.intent.opaque or bool(within(self._written, path))

    def names(self, path: str, is_gone: bool) -> bool:
        if not self._vouches_for(path):
            return False
        return bool(within(self._written, path) or (is_gone and within(self._removed, path)))

    def manages(self, path: str) -> bool:
        """Whether the file belongs to a package manager that this call runs."""
        if not self._vouches_for(path):
            return False
        if self.intent.locks and path.endswith(LOCK_ENDINGS):
            return True
        return self.intent.adds_dependencies and os.path.basename(path) in MANIFESTS

    def formats(self, path: str) -> bool:
        return self.intent.formats and self._vouches_for(path)

    def _vouches_for(self, path: str) -> bool:
        return not (self.vague or self.ended or within(self.closed, path))

    @cached_property
    def _rules(self) -> AgentRules:
        return AgentRules(self.role, self.opencode_major, self.edit_rules)

    @cached_property
    def _written(self) -> set[str]:
        return set(self.intent.written)

    @cached_property
    def _removed(self) -> set[str]:
        return set(self.intent.removed)
