"""Committing the crew's changes, past the gates."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import gates, testing, trailers
from ocrew_guard.ledger.events import Commit, CommitRequested, OverrideGranted, RefMoved, TestRun
from ocrew_guard.ledger.state import CommitRequest, State
from ocrew_guard.policy import changes, claims, freeze, overrides, secrets
from ocrew_guard.policy.paths import covers, is_protected, is_secret

CONFLICT_MARKER = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
LARGEST_SEARCHED = 5_000_000
INDEX_TRIES, SECONDS_BETWEEN_TRIES = 30, 0.1


def commit(project: Project, actor: Actor, message: str, wanted: Sequence[str], request_id: str) -> str:
    state, status = ledger.read(project), changes.dirty(project)
    if request_id:
        request = _applied_request(state, request_id)
        message = message or request.message
        wanted = wanted or request.paths
    if not message:
        raise Refusal("A commit needs a `message`.")
    paths = _selected(project, state, status, wanted)
    content, base = changes.digests(project, paths), git.head(project)
    tests, overridden = _pass_gates(project, state, actor, status, paths)
    evidence = _evidence(project, state, actor, paths, tests, overridden)
    with changes.staged(project, paths, on_index=git.merging(project)) as env:
        if changes.digests(project, paths) != content or git.head(project) != base:
            raise Refusal("Nothing was committed: files changed while the gates ran. Call again.")
        made = write(project, message, evidence, env)
    with ledger.transaction(project) as tx:
        for guard in overridden:
            overrides.spend(tx, guard)
        tx.append(made)
    left = [path for path in status if path not in content]
    rest = f"\nLeft uncommitted: {listed(left)}." if left else ""
    rest += _update_index(project, paths)
    return f"Committed {made.commit[:12]} on {made.branch or 'a detached HEAD'}: {listed(paths)}.{rest}"


def _pass_gates(
    project: Project, state: State, actor: Actor, status: dict[str, str], paths: list[str]
) -> tuple[str, dict[str, OverrideGranted]]:
    """Refuse with all that stands in the way, or return how the tests stand and the overrides needed."""
    faults = _faults(project, state, status, paths)
    faults += freeze.reasons(state, paths)
    faults += gates.disputed(project, state)
    obstacles = _obstacles(project, state, actor, paths)
    tests = gates.tests_state(project, state, status, paths)
    run = state.worktree(project.worktree).tests
    if tests in ("stale", "not-run") and not overrides.waiting(project, state, "tests"):
        run = testing.run(project, actor.role)
        tests = gates.judged(project, state, run)
    if run and tests == "failed":
        obstacles["tests"] = _failed_tests(run)
    elif tests not in gates.GOOD_TESTS:
        obstacles["tests"] = "Tests: not run."
    overridden = {}
    for guard, text in obstacles.items():
        granted = overrides.waiting(project, state, guard)
        if granted:
            overridden[guard] = granted
        else:
            faults.append(f"{text}\n{overrides.hint(guard)}")
    if faults:
        raise Refusal("Nothing was committed.\n\n" + "\n\n".join(faults))
    return tests, overridden


def _evidence(
    project: Project,
    state: State,
    actor: Actor,
    paths: list[str],
    tests: str,
    overridden: dict[str, OverrideGranted],
) -> Commit:
    fulfilled = [request for request in state.requests.values() if _fulfils(project, request, paths)]
    evidence = Commit(
        role=actor.role,
        session=actor.session,
        authors=gates.authors_of(project, state, paths),
        tests="overridden" if "tests" in overridden else tests,
        review="overridden",
        test_command=project.settings.test_command,
        overrides=[f"{one.guard}: {one.reason} ({one.by})" for one in overridden.values()],
        requested_by=sorted({request.filed.by for request in fulfilled}),
        agreed_by=sorted({request.agreed_by for request in fulfilled if request.agreed_by}),
        requests=[request.filed.id for request in fulfilled],
        paths=paths,
    )
    review = state.worktree(project.worktree).review
    if review is None or "review" in overridden:
        return evidence
    return evidence._replace(review="approved", review_summary=review.summary, findings=review.findings)


def _update_index(project: Project, paths: list[str]) -> str:
    """The person's index follows for these paths only. An editor's `git status` may hold its lock briefly."""
    reset = ("reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul")
    for _ in range(INDEX_TRIES):
        done = git.run(project, *reset, stdin=git.nul_separated(paths))
        if not done.returncode:
            return ""
        time.sleep(SECONDS_BETWEEN_TRIES)
    return (
        "\nGit's index could not be updated, so the person's next commit would undo this one. Tell them to "
        f"run `git reset --` on these paths first. Git said:\n{git.said(done)}"
    )


def write(project: Project, message: str, evidence: Commit, env: dict[str, str]) -> Commit:
    """Commit an index with the person's identity, signing and hooks. Returns the evidence, completed."""
    tree_id = git.git(project, "write-tree", env=env)
    text = trailers.appended(message, trailers.of(evidence, tree_id, git.head(project)))
    if text.startswith("\n"):
        raise Refusal("A commit needs a subject. The guard adds the Crew- trailers itself.")
    variables = {**env, **for_hooks(project), "OCREW_TREE": tree_id}
    options = ("--quiet", "--cleanup=whitespace", "--file=-")
    done = git.run(project, "commit", *options, stdin=text.encode(errors="replace"), env=variables)
    if done.returncode:
        raise Refusal(
            f"Nothing was committed. Git, or one of the project's own hooks, said:\n{git.said(done)}"
        )
    subject = text.partition("\n")[0]
    made = evidence._replace(commit=git.head(project), branch=git.branch(project), subject=subject)
    ledger.log(project, RefMoved(f"refs/heads/{made.branch}", made.commit))
    return made


def for_hooks(project: Project) -> dict[str, str]:
    """Git may need a token to push. The project's hooks, which run code that agents wrote, do not."""
    return {**git.identity(project), "OCREW_UNSET": " ".join(secrets.known(project).environment.dropped)}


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


def chosen(project: Project, crew: list[str], wanted: Sequence[str]) -> list[str]:
    """The crew's changed paths that lie at or under the wanted ones."""
    folders = [name if name in crew else project.relative(name) for name in wanted]
    for folder in folders:
        if not any(covers(folder, path) for path in crew):
            raise Refusal(
                f"The crew has no uncommitted change in {folder}. A person's changes are theirs to commit."
            )
    return [path for path in crew if not folders or any(covers(folder, path) for folder in folders)]


def _selected(project: Project, state: State, status: dict[str, str], wanted: Sequence[str]) -> list[str]:
    crew = changes.of_crew(project, state, status)
    if not crew:
        theirs = f" These are a person's to commit: {listed(status)}." if status else ""
        raise Refusal(f"The crew has no uncommitted change.{theirs}")
    return crew if git.merging(project) else chosen(project, crew, wanted)


def _faults(project: Project, state: State, status: dict[str, str], paths: list[str]) -> list[str]:
    """What no override passes."""
    authors, known = state.worktree(project.worktree).authors, secrets.known(project)
    unresolved = {path for path, code in status.items() if "U" in code or code in ("AA", "DD")}
    faults = []
    for path in (path for path in paths if path in authors or path in unresolved):
        is_link = changes.digest(project, path).startswith("l")
        text = "" if is_link else read_text(project.absolute(path), LARGEST_SEARCHED)
        if is_protected(project, path) or is_secret(project, path):
            faults.append(
                f"{path} is protected or secret, so a person must commit it. {setting('protected')}"
            )
        elif any(value in text for value in known.private):
            faults.append(
                f"{path} holds the value of a secret. Have its author read it from the environment."
            )
        elif path in unresolved and CONFLICT_MARKER.search(text):
            faults.append(f"{path} still has conflict markers. It goes back to its authors.")
    return faults


def _obstacles(project: Project, state: State, actor: Actor, paths: list[str]) -> dict[str, str]:
    """What a person may override, by the name of its guard."""
    obstacles = {}
    _, lacking = gates.review_state(project, state, paths)
    if lacking:
        obstacles["review"] = lacking
    holder = claims.agent(project, state, actor)
    held = claims.collisions(project, state, holder, paths)
    if held:
        obstacles["claim"] = f"{claims.report(held)}Commit when that work has ended, or name other `paths`."
    shared = state.worktree(project.worktree).shared.intersection(paths)
    if shared:
        obstacles["shared"] = (
            f"{listed(shared)} already held a person's uncommitted edit when the crew changed it. "
            "Ask them to commit it themselves, or to let the crew commit both."
        )
    return obstacles


def _failed_tests(run: TestRun) -> str:
    return (
        f"{testing.describe(run)} Send this to the authors:\n{run.output[-2000:].strip()}\n"
        'If they failed before this change, a person can say so: ocrew guard accept-red --reason "..."'
    )
