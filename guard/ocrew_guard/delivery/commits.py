"""Committing the crew's changes, past the gates."""

from __future__ import annotations

import re
import time
from typing import Any

from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.files import read_text
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import gates, testing, trailers
from ocrew_guard.ledger import ledger
from ocrew_guard.ledger.state import tree
from ocrew_guard.policy import changes, claims, overrides, secrets
from ocrew_guard.policy.paths import covers, is_protected, is_secret
from ocrew_guard.workflow import hooks as workflow

CONFLICT_MARKER = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
LARGEST_SEARCHED = 5_000_000
INDEX_TRIES, SECONDS_BETWEEN_TRIES = 30, 0.1


def commit(project: Project, actor: Actor, args: dict[str, Any]) -> str:
    state, status = ledger.read(project), changes.dirty(project)
    request = _request(state, args.get("request"))
    message = args.get("message") or request.get("message")
    if not message:
        raise Refusal("A commit needs a `message`.")
    paths = _selected(project, state, status, args.get("paths") or request.get("paths"))
    content, base = changes.digests(project, paths), git.head(project)

    faults = [*_faults(project, state, status, paths), *workflow.commit_blockers(project, state, paths)]
    obstacles = _obstacles(project, state, actor, paths)
    tests = gates.tests_state(project, state, status, paths)
    run = tree(state, project.tree)["tests"]
    if tests in ("stale", "not-run") and not overrides.waiting(project, state, "tests"):
        run = testing.run(project, actor.role)
        tests = gates.judged(project, state, run)
    if tests not in gates.GOOD_TESTS:
        obstacles["tests"] = _failed_tests(run) if tests == "failed" else "Tests: not run."
    passes = {guard: overrides.waiting(project, state, guard) for guard in obstacles}
    faults += [f"{text}\n{overrides.hint(guard)}" for guard, text in obstacles.items() if not passes[guard]]
    if faults:
        raise Refusal("Nothing was committed.\n\n" + "\n\n".join(faults))

    requests = [r for r in state["requests"].values() if _fulfils(project, r, paths)]
    review = {} if "review" in obstacles else tree(state, project.tree)["review"]
    evidence = {
        "authors": gates.authors_of(project, state, paths),
        "tests": "overridden" if "tests" in obstacles else tests,
        "review": "overridden" if "review" in obstacles else "approved",
        "test_command": project.settings.test_command,
        "review_summary": review.get("summary", ""),
        "findings": review.get("findings", []),
        "overrides": [f"{guard}: {o['reason']} ({o['by']})" for guard, o in passes.items() if o],
        "requested_by": sorted({r["by"] for r in requests}),
        "agreed_by": sorted({r["agreed_by"] for r in requests if r["agreed_by"]}),
    }
    merging = git.merging(project)
    with changes.staged(project, paths, on_index=merging) as env:
        if changes.digests(project, paths) != content or git.head(project) != base:
            raise Refusal("Nothing was committed: files changed while the gates ran. Call again.")
        made = write(project, actor, message, evidence, env)
    with ledger.transaction(project) as tx:
        for guard in obstacles:
            overrides.spend(tx, guard)
        tx.append("commit", **made, paths=paths, requests=[r["id"] for r in requests])
        changes.note_commit(project, paths)
    left = [path for path in status if path not in content]
    rest = f"\nLeft uncommitted: {listed(left)}." if left else ""
    rest += _update_index(project, paths)
    return f"Committed {made['commit'][:12]} on {made['branch'] or 'a detached HEAD'}: {listed(paths)}.{rest}"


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


def write(
    project: Project, actor: Actor, message: str, evidence: dict[str, Any], env: dict[str, str]
) -> dict[str, Any]:
    """Commit an index with the person's identity, signing and hooks. Returns the fields of its event."""
    tree_id = git.git(project, "write-tree", env=env)
    ran = evidence["tests"] in ("passed", "none", "red-base")
    lines = [
        (trailers.AUTHORS, ", ".join(evidence["authors"]) or actor.role),
        (trailers.TESTS, evidence["tests"]),
        *([(trailers.TEST_COMMAND, evidence["test_command"])] if ran else []),
        (trailers.REVIEW, evidence["review"]),
        *((trailers.OVERRIDE, text) for text in evidence["overrides"]),
        *((trailers.REQUESTED_BY, name) for name in evidence.get("requested_by", ())),
        *((trailers.AGREED_BY, name) for name in evidence.get("agreed_by", ())),
        (trailers.COMMITTED_BY, actor.role),
        (trailers.TREE, tree_id),
        (trailers.PARENT, git.head(project) or "none"),
    ]
    text = trailers.appended(message, lines)
    if text.startswith("\n"):
        raise Refusal("A commit needs a subject. The guard adds the Crew- trailers itself.")
    variables = {**env, **for_hooks(project), "OCREW_TREE": tree_id}
    options = ("--quiet", "--cleanup=whitespace", "--file=-")
    done = git.run(project, "commit", *options, stdin=text.encode(errors="replace"), env=variables)
    if done.returncode:
        raise Refusal(
            f"Nothing was committed. Git, or one of the project's own hooks, said:\n{git.said(done)}"
        )
    made = {"commit": git.head(project), "branch": git.branch(project), "subject": text.partition("\n")[0]}
    ledger.log(project, "ref", ref=f"refs/heads/{made['branch']}", target=made["commit"])
    return {**made, **evidence, "role": actor.role, "session": actor.session}


def for_hooks(project: Project) -> dict[str, str]:
    """Git may need a token to push. The project's hooks, which run code that agents wrote, do not."""
    return {**git.identity(project), "OCREW_UNSET": " ".join(secrets.variables(project))}


def _request(state: ledger.State, number: str | None) -> dict[str, Any]:
    if number is None:
        return {}
    request: dict[str, Any] | None = state["requests"].get(number)
    if request is None:
        raise Refusal(f"There is no open request {number}. The action `status` lists them.")
    if not request["applied"]:
        raise Refusal(f"Request {number} is a patch. Use the action `apply` first; the gates follow.")
    return request


def _fulfils(project: Project, request: dict[str, Any], paths: list[str]) -> bool:
    return request["applied"] and request["tree"] == project.tree and bool(set(request["paths"]) & set(paths))


def chosen(project: Project, crew: list[str], wanted: list[str] | None) -> list[str]:
    """The crew's changed paths that lie at or under the wanted ones."""
    folders = [name if name in crew else project.relative(name) for name in wanted or ()]
    for folder in folders:
        if not any(covers(folder, path) for path in crew):
            raise Refusal(
                f"The crew has no uncommitted change in {folder}. A person's changes are theirs to commit."
            )
    return [path for path in crew if not folders or any(covers(folder, path) for folder in folders)]


def _selected(
    project: Project, state: ledger.State, status: dict[str, str], wanted: list[str] | None
) -> list[str]:
    crew = changes.of_crew(project, state, status)
    if not crew:
        theirs = f" These are a person's to commit: {listed(status)}." if status else ""
        raise Refusal(f"The crew has no uncommitted change.{theirs}")
    return crew if git.merging(project) else chosen(project, crew, wanted)


def _faults(project: Project, state: ledger.State, status: dict[str, str], paths: list[str]) -> list[str]:
    """What no override passes."""
    authors, known = tree(state, project.tree)["authors"], secrets.known(project)
    unresolved = {path for path, code in status.items() if "U" in code or code in ("AA", "DD")}
    faults = []
    for path in (path for path in paths if path in authors or path in unresolved):
        is_link = changes.digest(project, path).startswith("l")
        text = "" if is_link else read_text(project.absolute(path), LARGEST_SEARCHED)
        if is_protected(project, path) or is_secret(project, path):
            faults.append(
                f"{path} is protected or secret, so a person must commit it. {setting('protected')}"
            )
        elif secrets.mask(text, known) != text:
            faults.append(
                f"{path} holds the value of a secret. Have its author read it from the environment."
            )
        elif path in unresolved and CONFLICT_MARKER.search(text):
            faults.append(f"{path} still has conflict markers. It goes back to its authors.")
    return faults


def _obstacles(project: Project, state: ledger.State, actor: Actor, paths: list[str]) -> dict[str, str]:
    """What a person may override, by the name of its guard."""
    obstacles = {}
    lacking = gates.review_state(project, state, paths)[1]
    if lacking:
        obstacles["review"] = lacking
    holder = claims.Holder(actor.role, actor.session, task_id=workflow.task_of(project, state, actor))
    held = claims.collisions(project, state, holder, paths)
    if held:
        obstacles["claim"] = f"{claims.report(held)}Commit when that work has ended, or name other `paths`."
    shared = set(tree(state, project.tree)["shared"]) & set(paths)
    if shared:
        obstacles["shared"] = (
            f"{listed(shared)} already held a person's uncommitted edit when the crew changed it. "
            "Ask them to commit it themselves, or to let the crew commit both."
        )
    return obstacles


def _failed_tests(run: dict[str, Any]) -> str:
    return (
        f"{testing.describe(run)} Send this to the authors:\n{run['output'][-2000:].strip()}\n"
        'If they failed before this change, a person can say so: ocrew guard accept-red --reason "..."'
    )
