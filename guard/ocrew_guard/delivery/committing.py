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
from ocrew_guard.delivery.own_hooks import Hook
from ocrew_guard.ledger.events import Commit, CommitRequested, OverrideGranted, RefMoved, TestRun
from ocrew_guard.ledger.state import CommitRequest, State
from ocrew_guard.policy import changes, overrides

INDEX_TRIES, SECONDS_BETWEEN_TRIES = 30, 0.1
# pre-commit fails when one of its hooks has reformatted a file, and passes the next time.
HOOK_TRIES = 3
NOT_COMMITTED = "Nothing was committed."


class Passed(NamedTuple):
    """A change that has passed the gates."""

    change: gates.Change
    base: str
    digests: dict[str, str]
    overridden: dict[str, OverrideGranted]


class Ready(NamedTuple):
    """One that the project's hooks have agreed to as well."""

    passed: Passed
    message: str


def prepare(project: Project, actor: Actor, message: str, wanted: Sequence[str], request_id: str) -> Ready:
    if request_id:
        request = _applied_request(ledger.read(project), request_id)
        message = message or request.message
        wanted = wanted or request.paths
    if not message:
        raise Refusal("A commit needs a `message`.")
    if not trailers.without(message):
        raise Refusal("A commit needs a subject. The guard adds the Crew- trailers itself.")
    passed = _pass_gates(project, actor, wanted)
    for _ in range(HOOK_TRIES):
        tree = testing.tree_of(project, passed.change.paths)
        verdict = own_hooks.before_a_commit(project, tree, trailers.without(message))
        if verdict.changed:
            changed = reformatting.adopt(project, actor.role, passed.digests, tree, verdict)
            still_dirty = changes.dirty(project, *changed)
            wanted = wanted and [*(path for path in passed.change.paths if path not in changed), *still_dirty]
            passed = _pass_gates(project, actor, wanted, f" The project's hooks changed {listed(changed)}.")
        if not verdict.complaint:
            return Ready(passed, verdict.message)
        if not verdict.changed:
            break
    raise Refusal(f"{NOT_COMMITTED} {verdict.complaint}")


def commit(project: Project, actor: Actor, ready: Ready) -> str:
    change, base, digests, overridden = ready.passed
    evidence = _evidence(project, ledger.read(project), actor, change.paths, overridden)
    with changes.staged(project, change.paths, on_index=git.merging(project)) as env:
        if changes.digests(project, change.paths) != digests or git.head(project) != base:
            raise Refusal("Nothing was committed: files changed while the gates ran. Call again.")
        made = write(project, ready.message, evidence, env)
    with ledger.transaction(project) as tx:
        for guard in overridden:
            overrides.spend(tx, guard)
        tx.append(made)
    lines = [f"Committed {made.commit[:12]} on {made.branch or 'a detached HEAD'}: {listed(change.paths)}."]
    left = [path for path in change.status if path not in digests]
    if left:
        lines.append(f"Left uncommitted: {listed(left)}.")
    lines += [*gates.notes(project, change), _update_index(project, change.paths)]
    lines.append(own_hooks.notify(project, made.commit, Hook("post-commit")))
    return "\n".join(filter(None, lines))


def _pass_gates(project: Project, actor: Actor, wanted: Sequence[str], cause: str = "") -> Passed:
    """Run the tests if need be, and refuse with all that stands in the way."""
    state = ledger.read(project)
    change = gates.change_of(project, state, wanted)
    if not change.paths:
        theirs = change.owned.persons
        lines = [f"The crew has no uncommitted change.{cause}", *gates.notes(project, change)]
        raise Refusal(
            " ".join([*lines, f"These are a person's to commit: {listed(theirs)}."] if theirs else lines)
        )
    base, digests = git.head(project), changes.digests(project, change.paths)
    is_untested = gates.tests_state(project, state, change.paths) in gates.UNTESTED
    if is_untested and not overrides.waiting(project, state, "tests"):
        testing.run(project, actor.role, change.paths)
        state = ledger.read(project)
        if changes.digests(project, change.paths) != digests:
            raise Refusal("Nothing was committed: files changed while the gates ran. Call again.")
    run = state.worktree(project.worktree).tests
    overridden, faults = {}, []
    for text, guard in gates.blockers(project, state, change, actor.session):
        granted = overrides.waiting(project, state, guard)
        if granted:
            overridden[guard] = granted
        elif guard == "tests" and run:
            faults.append(f"{failed_tests(run)}\n{overrides.hint(guard)}")
        else:
            faults.append(f"{text}\n{overrides.hint(guard)}" if guard else text)
    if faults:
        raise Refusal("\n\n".join([NOT_COMMITTED + cause, *faults]))
    return Passed(change, base, digests, overridden)


def _evidence(
    project: Project,
    state: State,
    actor: Actor,
    paths: list[str],
    overridden: dict[str, OverrideGranted],
) -> Commit:
    fulfilled = [request for request in state.requests.values() if _fulfils(project, request, paths)]
    evidence = Commit(
        role=actor.role,
        session=actor.session,
        authors=gates.authors_of(project, state, paths),
        tests="overridden" if "tests" in overridden else gates.tests_state(project, state, paths),
        review="overridden",
        test_command=project.settings.test_command,
        overrides=[f"{one.guard}: {one.reason} ({one.by})" for one in overridden.values()],
        requested_by=sorted({request.filed.by for request in fulfilled}),
        agreed_by=sorted({request.agreed_by for request in fulfilled if request.agreed_by}),
        requests=[request.filed.id for request in fulfilled],
        paths=paths,
    )
    here = state.worktree(project.worktree)
    review = here.review
    if review is None or "review" in overridden:
        return evidence
    return evidence._replace(
        review="approved",
        review_summary=review.summary,
        findings=review.findings,
        reformatted=sorted(here.reformatted.intersection(paths)),
    )


def _update_index(project: Project, paths: list[str]) -> str:
    """The person's index follows for these paths only. An editor's `git status` may hold its lock briefly."""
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
    """Commit an index with the person's identity and signing. Returns the evidence, completed."""
    tree_id = git.git(project, "write-tree", env=env)
    text = trailers.appended(message, trailers.of(evidence, tree_id, git.head(project)))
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


def _applied_request(state: State, number: str) -> CommitRequested:
    request = state.requests.get(number)
    if request is None:
        raise Refusal(f"There is no open request {number}. The action `status` lists them.")
    if not request.applied:
        raise Refusal(f"Request {number} is a patch. Use the action `apply` first; the gates follow.")
    return request.filed


def _fulfils(project: Project, request: CommitRequest, paths: list[str]) -> bool:
    is_here = request.applied and request.worktree == project.worktree
    return is_here and not set(request.filed.paths).isdisjoint(paths)


def failed_tests(run: TestRun) -> str:
    return (
        f"{testing.describe(run)} Send this to the authors:\n{run.output[-2000:].strip()}\n"
        'If they failed before this change, a person can say so: ocrew guard accept-red --reason "..."'
    )
