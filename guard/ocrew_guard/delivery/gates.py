"""Where a change stands against the two gates, and what is still missing."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import testing
from ocrew_guard.ledger.events import TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes
from ocrew_guard.rules.wildcard import matches_path

TEST_STATES = {
    "passed": "passed on this tree",
    "none": "the project has no tests yet",
    "not-needed": "not needed, since only documentation changed",
    "red-base": "failing, and a person accepted that they already failed before this change",
    "failed": "failed on this tree",
    "stale": "not run since the tree changed; the guard runs them before it commits",
    "not-run": "not run yet; the guard runs them before it commits",
}
GOOD_TESTS = ("passed", "none", "not-needed", "red-base")


class Summary(NamedTuple):
    paths: list[str]
    authors: list[str]
    tests: str
    review: str
    missing: list[str]


def docs_only(project: Project, paths: list[str]) -> bool:
    documents, tests = project.settings.doc_files, project.settings.test_files
    return bool(paths) and all(
        matches_path(path, documents) and not matches_path(path, tests) for path in paths
    )


def judged(project: Project, state: State, run: TestRun) -> str:
    accepted = state.worktree(project.worktree).red_base
    if run.result == "failed" and accepted and accepted.base == git.head(project):
        return "red-base"
    return run.result


def tests_state(project: Project, state: State, status: dict[str, str], paths: list[str]) -> str:
    if docs_only(project, paths):
        return "not-needed"
    run = testing.current(project, state, status)
    if run:
        return judged(project, state, run)
    return "stale" if state.worktree(project.worktree).tests else "not-run"


def review_state(project: Project, state: State, paths: list[str]) -> tuple[str, str]:
    """The state, and what is missing unless it is "approved"."""
    review, reviewer = state.worktree(project.worktree).review, project.settings.reviewer
    if not review or not set(paths) & set(review.digests):
        return "not-run", f"Review: {reviewer} has given no verdict on this change. Have it reviewed."
    now = changes.digests(project, {*paths, *review.digests})
    moved = [path for path, digest in now.items() if review.digests.get(path) != digest]
    if moved:
        return "stale", f"Review: {listed(moved)} changed after the verdict. Have it reviewed again."
    if review.verdict == "approve":
        return "approved", ""
    blocking = [f"{one.file}: {one.problem}" for one in review.findings if one.severity == "blocking"]
    return (
        "changes",
        f"Review: {reviewer} asked for changes. Send these to the authors: {'; '.join(blocking)}",
    )


def authors_of(project: Project, state: State, paths: list[str]) -> list[str]:
    authors = state.worktree(project.worktree).authors
    return sorted({role for path in paths for role in authors.get(path, ())})


def summary(project: Project, state: State) -> Summary:
    status = changes.dirty(project)
    paths = changes.of_crew(project, state, status)
    tests = tests_state(project, state, status, paths)
    review, lacking = review_state(project, state, paths)
    missing = []
    if paths and tests not in GOOD_TESTS:
        missing.append(f"Tests: {TEST_STATES[tests]}.")
    if paths and lacking:
        missing.append(lacking)
    return Summary(paths, authors_of(project, state, paths), tests, review, missing)


def disputed(project: Project, state: State) -> list[str]:
    """On the thorough budget, one reviewer's approval does not outvote another's blocking finding."""
    board = state.board(project.worktree)
    names = [finding.id for finding in board.blocking_findings()]
    still_failing = "review" in state.unit(board.unit).loops
    if project.settings.budget != "thorough" or still_failing or not names:
        return []
    return [
        f"Blocking findings stand: {listed(names)}. Have them fixed and reviewed, or put each to a quorum "
        f"by delegating with `Ballot: {names[0]}`."
    ]
