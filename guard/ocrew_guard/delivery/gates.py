"""Where a change stands against the gates. The status and the commit both ask `blockers`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import hook_files, last_run, refusals
from ocrew_guard.delivery.change import Change, change_of, notes, with_a_persons_edit
from ocrew_guard.ledger.events import TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, claims, freeze, overrides

TEST_STATES = {
    "passed": "passed on this tree",
    "none": "the project has no tests yet",
    "no-command": "no test command is set, so no tests ran",
    "not-needed": "not needed, since only documentation changed",
    "red-base": "failing, and a person accepted that they already failed before this change",
    "failed": "failed on this tree",
    "stale": "not run since the tree changed; the guard runs them before it commits",
    "not-run": "not run yet; the guard runs them before it commits",
}
UNTESTED = ("stale", "not-run")
UNTESTABLE = ("no-command", "not-needed")
GOOD_TESTS = ("passed", "none", "red-base", *UNTESTABLE)
# Git keeps one of these in its folder until such an operation ends.
OPERATION_MARKS = (*git.REBASING, "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG")
IN_THE_MIDDLE = "A person is in the middle of a rebase, cherry-pick, revert or bisect. Ask them to end it."


class Blocker(NamedTuple):
    text: str
    guard: str = ""  # the name by which a person can override it, if they can


class ReviewState(NamedTuple):
    name: str  # not-run, stale, changes or approved
    missing: str = ""  # what has to happen before a commit


class Summary(NamedTuple):
    paths: list[str]
    authors: list[str]
    tests: str
    review: str
    missing: list[str]  # what would stop a commit, and what git work was last refused
    notes: Sequence[str] = ()  # what a commit would lack, and what of the person's was lost


def blockers(project: Project, state: State, change: Change, session: str = "") -> list[Blocker]:
    """All that stands between this change and its commit by this session, apart from hooks and overrides."""
    from ocrew_guard.delivery import faults  # slow to import, and `status` needs it only for a change

    paths = change.paths
    found = []
    if is_person_busy(project):
        found.append(Blocker(IN_THE_MIDDLE))
    found += map(Blocker, faults.of(project, state, change.status, paths))
    found += map(Blocker, freeze.reasons(state, paths))
    found += map(Blocker, disputed(project, state))
    tests = tests_state(project, state, paths)
    if tests not in GOOD_TESTS:
        found.append(Blocker(f"Tests: {TEST_STATES[tests]}.", "tests"))
    review = review_state(project, state, paths)
    if review.missing:
        found.append(Blocker(review.missing, "review"))
    claimed = claims.collisions(project, state, claims.Holder(project.settings.committer, session), paths)
    if claimed:
        text = f"{claims.report(claimed)}Commit when that work has ended, or name other `paths`."
        found.append(Blocker(text, "claim"))
    shared = with_a_persons_edit(project, state, change)
    if shared:
        text = (
            f"{listed(shared)} holds a person's uncommitted edit too. They can commit only their lines "
            "(`git commit -p`), take them out again, or let the crew commit both with "
            '`ocrew guard override shared --reason "..."`. Or name other `paths`.'
        )
        found.append(Blocker(text, "shared"))
    return found


def summary(project: Project, state: State, session: str = "") -> Summary:
    change = change_of(project, state)
    paths = change.paths
    tests = tests_state(project, state, paths)
    missing = []
    if paths:
        run = last_run.current(project, state, paths)
        standing = blockers(project, state, change, session)
        if run and run.hook_only and run.result == "failed":
            tests = "failed"  # the pre-commit hook objects, and `before_a_commit` quotes it
            standing = [blocker for blocker in standing if blocker.guard != "tests"]
        elif not run and tests in UNTESTABLE and hook_files.has_pre_commit(project):
            tests = "not-run"  # so that the hook is tried before the review
        texts = [one.text for one in standing if not overrides.waiting(project, state, one.guard)]
        missing = refusals.before_a_commit(project, state, texts, run)
    missing += refusals.of_a_push(project, state)
    review = review_state(project, state, paths).name
    return Summary(paths, authors_of(project, state, paths), tests, review, missing, notes(project, change))


def is_person_busy(project: Project) -> bool:
    return any(os.path.exists(os.path.join(project.git_dir, name)) for name in OPERATION_MARKS)


def judged(project: Project, state: State, run: TestRun) -> str:
    if run.result == "failed" and not run.hook_only and last_run.accepted_red_base(project, state):
        return "red-base"
    return run.result


def tests_state(project: Project, state: State, paths: list[str]) -> str:
    """A key of TEST_STATES. The pre-commit hook's objection does not count, since the commit asks again."""
    if last_run.docs_only(project, paths):
        return "not-needed"
    if not project.settings.test_command.strip():
        return "no-command"
    if state.worktree(project.worktree).tests is None:
        return "not-run"
    run = last_run.current(project, state, paths)
    if run is None or run.hook_only:
        return "stale"
    return judged(project, state, run)


def review_state(project: Project, state: State, paths: list[str]) -> ReviewState:
    review = state.worktree(project.worktree).review
    reviewer = project.settings.reviewer
    if review is None or review.digests.keys().isdisjoint(paths):
        return ReviewState(
            "not-run", f"Review: {reviewer} has given no verdict on this change. Have it reviewed."
        )
    now = changes.digests(project, {*paths, *review.digests})
    changed = [path for path, digest in now.items() if review.digests.get(path) != digest]
    if changed:
        return ReviewState(
            "stale", f"Review: {listed(changed)} changed after the verdict. Have it reviewed again."
        )
    if review.verdict == "approve":
        return ReviewState("approved")
    blocking = [f"{one.file}: {one.problem}" for one in review.findings if one.severity == "blocking"]
    return ReviewState(
        "changes", f"Review: {reviewer} asked for changes. Send these to the authors: {'; '.join(blocking)}"
    )


def authors_of(project: Project, state: State, paths: list[str]) -> list[str]:
    authors = state.worktree(project.worktree).authors
    roles: set[str] = set()
    for path in paths:
        roles.update(authors.get(path, ()))
    return sorted(roles)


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
