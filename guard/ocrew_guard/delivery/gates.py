"""Where a change stands against the gates. The status and the commit both ask `blockers`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import faults, lending, red_base, testing
from ocrew_guard.ledger.events import TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, claims, freeze, overrides
from ocrew_guard.policy.paths import covers
from ocrew_guard.rules.wildcard import matches_path
from ocrew_guard.tracking import ownership
from ocrew_guard.tracking.ownership import Ownership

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
GOOD_TESTS = ("passed", "none", "no-command", "not-needed", "red-base")
OPERATIONS = (*git.REBASING, "CHERRY_PICK_HEAD", "REVERT_HEAD", "BISECT_LOG")
IN_THE_MIDDLE = "A person is in the middle of a rebase, cherry-pick, revert or bisect. Ask them to end it."


class Change(NamedTuple):
    paths: list[str]  # what a commit would take
    status: dict[str, str]  # every uncommitted path, with git's letters for it
    owned: Ownership


class Blocker(NamedTuple):
    text: str
    guard: str = ""  # the name by which a person can override it, if they can


class Summary(NamedTuple):
    paths: list[str]
    authors: list[str]
    tests: str
    review: str
    missing: list[str]  # what would stop a commit, and what git work was last refused
    notes: Sequence[str] = ()  # what a commit would lack, and what of the person's was lost


def change_of(project: Project, state: State, wanted: Sequence[str] = ()) -> Change:
    """The crew's change, or the part of it at or under the wanted paths. A merge cannot be split."""
    status = changes.dirty(project)
    paths = changes.of_crew(project, state, status)
    if paths and wanted and not git.merging(project):
        paths = chosen(project, paths, wanted)
    return Change(paths, status, ownership.of(project, state, status))


def chosen(project: Project, crew: list[str], wanted: Sequence[str]) -> list[str]:
    folders = [name if name in crew else project.relative(name) for name in wanted]
    for folder in folders:
        if not any(covers(folder, path) for path in crew):
            raise Refusal(
                f"The crew has no uncommitted change in {folder}. A person's changes are theirs to commit."
            )
    return [path for path in crew if not folders or any(covers(folder, path) for folder in folders)]


def notes(project: Project, change: Change) -> list[str]:
    """What of the crew's work a commit would lack, and what of the person's was lost."""
    paths = set(change.paths)
    held = [one for one in change.owned.held if one.path not in paths]
    lines = change.owned._replace(held=held).held_notices()
    ignored = lending.written_by_crew(project) if paths else []
    if ignored:
        lines.append(
            f"{listed(ignored)}: the crew wrote it, but git ignores it, so no commit or test has it."
        )
    return lines + change.owned.loss_notices()


def blockers(project: Project, state: State, change: Change, session: str = "") -> list[Blocker]:
    """All that stands between this change and its commit by this session, overrides aside."""
    paths = change.paths
    found = [Blocker(IN_THE_MIDDLE)] if is_person_busy(project) else []
    texts = [*faults.of(project, state, change.status, paths), *freeze.reasons(state, paths)]
    found += map(Blocker, [*texts, *disputed(project, state)])
    tests = tests_state(project, state, paths)
    if tests not in GOOD_TESTS:
        found.append(Blocker(f"Tests: {TEST_STATES[tests]}.", "tests"))
    _, lacking = review_state(project, state, paths)
    if lacking:
        found.append(Blocker(lacking, "review"))
    held = claims.collisions(project, state, claims.Holder(project.settings.committer, session), paths)
    if held:
        found.append(
            Blocker(f"{claims.report(held)}Commit when that work has ended, or name other `paths`.", "claim")
        )
    shared = _with_a_persons_edit(project, state, change)
    if shared:
        text = (
            f"{listed(shared)} holds a person's uncommitted edit too. They can commit only their lines "
            "(`git commit -p`), take them out again, or let the crew commit both. Or name other `paths`."
        )
        found.append(Blocker(text, "shared"))
    return found


def summary(project: Project, state: State, session: str = "") -> Summary:
    change = change_of(project, state)
    paths, standing, missing = change.paths, [], []
    for blocker in blockers(project, state, change, session) if paths else ():
        if not overrides.waiting(project, state, blocker.guard):
            standing.append(blocker)
    for action, reason in state.worktree(project.worktree).refused.items():
        if action != "commit" or (paths and not _is_settled(reason, standing)):
            missing.append(f"The last {action} was refused: {one_line(reason)}")
    missing += [blocker.text for blocker in standing]
    review, _ = review_state(project, state, paths)
    authors, tests = authors_of(project, state, paths), tests_state(project, state, paths)
    return Summary(paths, authors, tests, review, missing, notes(project, change))


def _is_settled(refusal: str, standing: list[Blocker]) -> bool:
    """Whether the guards that refused are now met or overridden. A hook's refusal takes a new try."""
    guards = {guard for guard in overrides.GUARDS if overrides.hint(guard) in refusal}
    return bool(guards) and guards.isdisjoint(blocker.guard for blocker in standing)


def is_person_busy(project: Project) -> bool:
    return any(os.path.exists(os.path.join(project.git_dir, name)) for name in OPERATIONS)


def _with_a_persons_edit(project: Project, state: State, change: Change) -> set[str]:
    shared = {one.path for one in change.owned.held if one.reason == "shared"}
    if git.merging(project):
        # What the person staged or edited since the merge began would go into its commit.
        incoming = set(git.changed_names(project, "HEAD", "MERGE_HEAD", "--"))
        for path in set(change.paths).difference(state.worktree(project.worktree).authors):
            if path not in incoming or change.status[path][1] == "M":
                shared.add(path)
    return shared.intersection(change.paths)


def docs_only(project: Project, paths: list[str]) -> bool:
    documents, tests = project.settings.doc_files, project.settings.test_files
    return bool(paths) and all(
        matches_path(path, documents) and not matches_path(path, tests) for path in paths
    )


def judged(project: Project, state: State, run: TestRun) -> str:
    return "red-base" if run.result == "failed" and red_base.accepted(project, state) else run.result


def tests_state(project: Project, state: State, paths: list[str]) -> str:
    if docs_only(project, paths):
        return "not-needed"
    if not project.settings.test_command.strip():
        return "no-command"
    run = testing.current(project, state, paths)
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
