"""Where a change stands against the two gates, and what is still missing."""

from __future__ import annotations

from typing import Any

from ocrew_guard.core import git
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import testing
from ocrew_guard.ledger.ledger import State
from ocrew_guard.ledger.state import tree
from ocrew_guard.policy import changes
from ocrew_guard.policy.paths import matches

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


def docs_only(project: Project, paths: list[str]) -> bool:
    documents, tests = project.settings.doc_files, project.settings.test_files
    return bool(paths) and all(matches(path, documents) and not matches(path, tests) for path in paths)


def judged(project: Project, state: State, run: dict[str, Any]) -> str:
    accepted = tree(state, project.tree)["red_base"]
    if run["result"] == "failed" and accepted and accepted["base"] == git.head(project):
        return "red-base"
    return str(run["result"])


def tests_state(project: Project, state: State, status: dict[str, str], paths: list[str]) -> str:
    if docs_only(project, paths):
        return "not-needed"
    run = testing.current(project, state, status)
    if run:
        return judged(project, state, run)
    return "stale" if tree(state, project.tree)["tests"] else "not-run"


def review_state(project: Project, state: State, paths: list[str]) -> tuple[str, str]:
    """The state, and what is missing unless it is "approved"."""
    review, reviewer = tree(state, project.tree)["review"], project.settings.reviewer
    if not review or not set(paths) & set(review["digests"]):
        return "not-run", f"Review: {reviewer} has given no verdict on this change. Have it reviewed."
    now = changes.digests(project, {*paths, *review["digests"]})
    moved = [path for path, digest in now.items() if review["digests"].get(path) != digest]
    if moved:
        return "stale", f"Review: {listed(moved)} changed after the verdict. Have it reviewed again."
    if review["verdict"] == "approve":
        return "approved", ""
    blocking = [f"{f['file']}: {f['problem']}" for f in review["findings"] if f["severity"] == "blocking"]
    return (
        "changes",
        f"Review: {reviewer} asked for changes. Send these to the authors: {'; '.join(blocking)}",
    )


def authors_of(project: Project, state: State, paths: list[str]) -> list[str]:
    authors = tree(state, project.tree)["authors"]
    return sorted({role for path in paths for role in authors.get(path, ())})


def summary(project: Project, state: State) -> dict[str, Any]:
    status = changes.dirty(project)
    paths = changes.of_crew(project, state, status)
    tests = tests_state(project, state, status, paths)
    review, lacking = review_state(project, state, paths)
    missing = [] if tests in GOOD_TESTS else [f"Tests: {TEST_STATES[tests]}."]
    return {
        "paths": paths,
        "authors": authors_of(project, state, paths),
        "tests": tests,
        "review": review,
        "missing": [*missing, *filter(None, [lacking])] if paths else [],
    }
