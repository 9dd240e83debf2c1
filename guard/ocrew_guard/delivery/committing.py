"""Committing the crew's changes, past the gates."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import gates, own_hooks, reformatting, testing, trailers
from ocrew_guard.delivery.change import Change, change_of, notes
from ocrew_guard.delivery.own_hooks import Hook
from ocrew_guard.delivery.refusals import Blocked
from ocrew_guard.ledger.events import Commit, OverrideGranted, RefMoved, TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, overrides

INDEX_TRIES = 30
SECONDS_BETWEEN_TRIES = 0.1
FAILURES_SHOWN = 2000
NOT_COMMITTED = "Nothing was committed."
CHANGED_MEANWHILE = f"{NOT_COMMITTED} Files changed while the gates ran. Call again."


class Passed(NamedTuple):
    """A change that has passed the gates."""

    change: Change
    base: str
    digests: dict[str, str]
    overridden: dict[str, OverrideGranted]  # by guard


class Ready(NamedTuple):
    """A change that has passed the gates and the project's hooks."""

    passed: Passed
    message: str


def prepare(project: Project, actor: Actor, message: str, wanted: Sequence[str], branch: str) -> Ready:
    """`branch` is the new branch that the commit will go on, if there is one. Hooks may check its name."""
    if not message:
        raise Refusal("A commit needs a `message`.")
    message = trailers.without(message)
    if not message:
        raise Refusal("A commit needs a subject. The guard adds the Crew- trailers itself.")
    passed = _pass_gates(project, actor, wanted)
    hooks = reformatting.run_hooks(
        project, actor.role, own_hooks.AT_A_COMMIT, passed.change.paths, message, branch
    )
    if hooks.objection:
        raise Refusal(f"{NOT_COMMITTED} {hooks.objection}")
    if hooks.changed:
        cause = f" The project's hooks changed {listed(hooks.changed)}."
        if not hooks.paths:
            raise Refusal(f"{NOT_COMMITTED}{cause} That undid the whole change.")
        passed = _pass_gates(project, actor, hooks.paths, cause)
    return Ready(passed, hooks.message)


def commit(project: Project, actor: Actor, ready: Ready) -> str:
    change, base, digests, overridden = ready.passed
    evidence = _evidence(project, ledger.read(project), actor, ready.passed)
    with changes.staged(project, change.paths, on_index=git.merging(project)) as env:
        if changes.digests(project, change.paths) != digests or git.head(project) != base:
            raise Refusal(CHANGED_MEANWHILE)
        made = write(project, ready.message, evidence, env)
    with ledger.transaction(project) as tx:
        for guard in overridden:
            overrides.spend(tx, guard)
        tx.append(made)
    index_trouble = _update_index(project, change.paths)
    lines = [f"Committed {made.commit[:12]} on {made.branch or 'a detached HEAD'}: {listed(change.paths)}."]
    left = changes.dirty(project).keys() - digests.keys()
    if left:
        lines.append(f"Left uncommitted: {listed(left)}.")
    lines += [*notes(project, change), index_trouble]
    lines.append(own_hooks.run_on_commit(project, made.commit, Hook("post-commit")))
    return "\n".join(filter(None, lines))


def _pass_gates(project: Project, actor: Actor, wanted: Sequence[str], cause: str = "") -> Passed:
    """Run the tests if need be, and refuse with all that stands in the way."""
    state = ledger.read(project)
    change = change_of(project, state, wanted)
    if not change.paths:
        raise Blocked(_why_nothing_to_commit(project, change))
    base = git.head(project)
    digests = changes.digests(project, change.paths)
    is_untested = gates.tests_state(project, state, change.paths) in gates.UNTESTED
    if is_untested and not overrides.waiting(project, state, "tests"):
        testing.run_tests(project, actor.role, change.paths)
        state = ledger.read(project)
        if changes.digests(project, change.paths) != digests:
            raise Refusal(CHANGED_MEANWHILE)
    overridden = {}
    reasons = []
    for blocker in gates.blockers(project, state, change, actor.session):
        granted = overrides.waiting(project, state, blocker.guard)
        if granted:
            overridden[blocker.guard] = granted
        else:
            reasons.append(_in_full(blocker, state.worktree(project.worktree).tests))
    if reasons:
        raise Blocked("\n\n".join([NOT_COMMITTED + cause, *reasons]))
    return Passed(change, base, digests, overridden)


def _why_nothing_to_commit(project: Project, change: Change) -> str:
    lines = ["The crew has no uncommitted change.", *notes(project, change)]
    persons = set(changes.dirty(project)).difference(held.path for held in change.owned.held)
    if persons:
        lines.append(f"These are a person's to commit: {listed(persons)}.")
    return " ".join(lines)


def _in_full(blocker: gates.Blocker, run: TestRun | None) -> str:
    if not blocker.guard:
        return blocker.text
    if blocker.guard == "tests" and run:
        return f"{failed_tests(run)}\n{overrides.hint('tests')}"
    if blocker.guard == "shared":
        return blocker.text  # it names the override among the person's choices
    return f"{blocker.text}\n{overrides.hint(blocker.guard)}"


def _evidence(project: Project, state: State, actor: Actor, passed: Passed) -> Commit:
    paths = passed.change.paths
    fulfilled = []
    for request in state.requests.values():
        is_here = request.applied and request.worktree == project.worktree
        if is_here and not set(request.filed.paths).isdisjoint(paths):
            fulfilled.append(request)
    evidence = Commit(
        role=actor.role,
        session=actor.session,
        authors=gates.authors_of(project, state, paths),
        tests="overridden",
        review="overridden",
        test_command=project.settings.test_command,
        overrides=[f"{one.guard}: {one.reason} ({one.by})" for one in passed.overridden.values()],
        requested_by=sorted({request.filed.by for request in fulfilled}),
        agreed_by=sorted({request.agreed_by for request in fulfilled if request.agreed_by}),
        requests=[request.filed.id for request in fulfilled],
        paths=paths,
    )
    if "tests" not in passed.overridden:
        evidence = evidence._replace(tests=gates.tests_state(project, state, paths))
    here = state.worktree(project.worktree)
    if here.review and "review" not in passed.overridden:
        evidence = evidence._replace(
            review="approved",
            review_summary=here.review.summary,
            findings=here.review.findings,
            reformatted=sorted(here.reformatted.intersection(paths)),
        )
    return evidence


def _update_index(project: Project, paths: list[str]) -> str:
    """Update these paths in the person's index. An editor's `git status` may hold its lock briefly."""
    reset = ("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
    for _ in range(INDEX_TRIES):
        done = git.run(project, *reset, stdin=git.nul_separated(paths), env=git.without_hooks())
        if not done.returncode:
            return ""
        time.sleep(SECONDS_BETWEEN_TRIES)
    return (
        "Git's index could not be updated, so the person's next commit would undo this one. Tell them to "
        f"run `git reset --` on these paths first. Git said:\n{git.said(done)}"
    )


def write(project: Project, message: str, evidence: Commit, env: dict[str, str]) -> Commit:
    """Commit an index with the person's identity and signing. Returns the evidence, with the new commit."""
    tree = git.git(project, "write-tree", env=env)
    text = trailers.appended(message, trailers.of(evidence, tree, git.head(project)))
    variables = {**env, **as_the_person(project)}
    options = ("--quiet", "--cleanup=whitespace", "--file=-")
    done = git.run(project, "commit", *options, stdin=text.encode(errors="replace"), env=variables)
    if done.returncode:
        raise Refusal(f"{NOT_COMMITTED} Git said:\n{git.said(done)}")
    subject = text.partition("\n")[0]
    made = evidence._replace(commit=git.head(project), branch=git.branch(project), subject=subject)
    ledger.log(project, RefMoved(f"refs/heads/{made.branch}", made.commit))
    return made


def as_the_person(project: Project) -> dict[str, str]:
    """Variables for git that has the person's logins and no sandbox, and so must start no hook."""
    return {**git.identity(project), **git.without_hooks()}


def failed_tests(run: TestRun) -> str:
    return (
        f"{testing.describe(run)} Send this to the authors:\n{run.output[-FAILURES_SHOWN:].strip()}\n"
        f"{testing.IF_RED_BEFORE}"
    )
