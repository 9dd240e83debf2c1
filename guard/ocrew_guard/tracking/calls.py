"""The calls that are open in a worktree, and which of them can account for a change."""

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
# The times of files come from a coarser clock than Python's.
CLOCK_SLACK_SECONDS = 0.01


@dataclass
class Findings:
    """The paths that the agent is told about when its call ends."""

    made: list[str] = field(default_factory=list)  # changed by this call
    unclear: list[str] = field(default_factory=list)  # changed by this call or by the person
    background: list[str] = field(default_factory=list)  # changed by the person or by a background process
    outside: list[str] = field(default_factory=list)  # changed, although the role may not edit them
    persons: list[str] = field(default_factory=list)  # changed, and they hold the person's edits
    lost: list[str] = field(default_factory=list)  # the person's version is gone
    disarmed: list[str] = field(default_factory=list)  # new protected files, which were renamed
    too_large: list[str] = field(default_factory=list)  # new data that cannot be saved

    def absorb(self, other: Findings) -> None:
        for name, paths in vars(other).items():
            getattr(self, name).extend(paths)


@dataclass
class OpenCall:
    id: str
    role: str
    session: str
    process: Process  # the OpenCode that makes the call
    intent: Intent
    request: str = ""  # OpenCode's id of the call
    is_edit: bool = False
    sandboxed: bool = False
    closed: list[str] = field(default_factory=list)  # the paths that others have claimed or frozen
    opencode_major: int = 0
    edit_rules: list[Rule] = field(default_factory=list)
    failed: bool = False  # or it was cut off; so it may or may not have written what it named
    ended: bool = False  # but a process that it started may still run
    findings: Findings = field(default_factory=Findings)

    @property
    def began(self) -> float:
        return self.process.seen

    @property
    def only_reads(self) -> bool:
        return self.sandboxed and self.intent.only_reads

    @property
    def named_paths(self) -> list[str]:
        """All that the call can change. Empty if it can change anything, or nothing."""
        if self.intent.opaque or not (self.is_edit or self.sandboxed):
            return []
        return self.intent.written

    def began_before(self, file_time: float) -> bool:
        return self.began < file_time + CLOCK_SLACK_SECONDS

    def may_edit(self, project: Project, path: str) -> bool:
        if self.role in project.settings.read_only:
            return False
        return not self.edit_rules or self._rules.may(project, "edit", path)

    def could_write(self, path: str) -> bool:
        if self.sandboxed and within(self.closed, path):
            return False
        return self.intent.opaque or bool(within(self._written, path))

    def names(self, path: str, is_gone: bool = False) -> bool:
        """Whether the call said that it would write this file, or remove it."""
        if not self._is_reliable_for(path):
            return False
        return bool(within(self._written, path) or (is_gone and within(self._removed, path)))

    def manages(self, path: str) -> bool:
        """Whether the file belongs to a package manager that this call runs."""
        if not self._is_reliable_for(path):
            return False
        if self.intent.locks and path.endswith(LOCK_ENDINGS):
            return True
        return self.intent.adds_dependencies and os.path.basename(path) in MANIFESTS

    def formats(self, path: str) -> bool:
        return self.intent.formats and self._is_reliable_for(path)

    def _is_reliable_for(self, path: str) -> bool:
        """Whether the call can be assumed to have done to this path what it said that it would."""
        return not (self.failed or self.ended or within(self.closed, path))

    @cached_property
    def _rules(self) -> AgentRules:
        return AgentRules(self.role, self.opencode_major, self.edit_rules)

    @cached_property
    def _written(self) -> set[str]:
        return set(self.intent.written)

    @cached_property
    def _removed(self) -> set[str]:
        return set(self.intent.removed)
