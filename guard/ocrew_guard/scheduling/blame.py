"""Which authors are asked to fix a failed gate."""

from __future__ import annotations

from ocrew_guard.core.project import Project
from ocrew_guard.delivery import last_run
from ocrew_guard.ledger.findings import Finding
from ocrew_guard.ledger.state import State

# For each role, the paths of the change that it wrote.
Written = dict[str, list[str]]


def paths_by_author(project: Project, state: State, paths: list[str]) -> Written:
    authors = state.worktree(project.worktree).authors
    written: Written = {}
    for path in paths:
        for role in authors.get(path, ()):
            if role in project.settings.roles and role != project.settings.lead:
                written.setdefault(role, []).append(path)
    return written


def for_failed_tests(project: Project, written: Written, output: str) -> list[str]:
    """The code's authors come first: the output names the failing test, but its writer is seldom wrong."""
    coders = [role for role in written if not last_run.docs_only(project, written[role])]
    authors = [role for role in coders if project.settings.duties.is_author(role)]
    suspects = authors or coders or list(written)
    named = []
    for role in suspects:
        if any(path in output for path in written[role]):
            named.append(role)
    return named or suspects


def for_finding(project: Project, written: Written, finding: Finding) -> str:
    """The role that wrote the finding's file, or else the author with the most files."""
    for role, paths in written.items():
        if finding.path in paths:
            return role
    return max(written, key=lambda role: (project.settings.duties.is_author(role), len(written[role])))
