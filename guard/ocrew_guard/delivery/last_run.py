"""Whether the last test run still speaks for a change. testing.py runs the tests."""

from __future__ import annotations

import hashlib

from ocrew_guard.core import git
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.events import RedBaseAccepted, TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes
from ocrew_guard.rules.wildcard import matches_path

# Markdown in such a folder is a template, a prompt or a test's expected output.
READ_BY_CODE = frozenset(("src", "lib", "resources", "templates", "testdata", "fixtures", "__snapshots__"))


def fingerprint(project: Project, paths: list[str]) -> str:
    """Names the command, and the tree that a commit of these paths would have."""
    facts = (git.head(project), project.settings.test_command, changes.digests(project, paths))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


def current(project: Project, state: State, paths: list[str]) -> TestRun | None:
    """The last run, if it tested a commit of these paths as they are."""
    last = state.worktree(project.worktree).tests
    if last and last.fingerprint == fingerprint(project, paths):
        return last
    return None


def docs_only(project: Project, paths: list[str]) -> bool:
    return bool(paths) and all(is_documentation(project, path) for path in paths)


def is_documentation(project: Project, path: str) -> bool:
    settings = project.settings
    if matches_path(path, settings.test_files) or not READ_BY_CODE.isdisjoint(path.split("/")):
        return False
    return matches_path(path, settings.doc_files)


def accepted_red_base(project: Project, state: State) -> RedBaseAccepted | None:
    """A person's word that the tests failed before the change. It ends with the next commit."""
    last = state.worktree(project.worktree).red_base
    if last and last.base == git.head(project):
        return last
    return None
