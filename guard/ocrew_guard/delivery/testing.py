"""The test gate: the guard runs the project's tests on what would be committed, and records the result."""

from __future__ import annotations

import hashlib
import os
import re
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import checkout, confined, outcomes
from ocrew_guard.ledger.events import TestResult, TestRun
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes
from ocrew_guard.tracking import ownership

OUTPUT_KEPT = 6000


class Trial(NamedTuple):
    result: TestResult
    exit: int
    output: str
    withheld: list[str]  # the ignored files that the crew wrote


def fingerprint(project: Project, paths: list[str]) -> str:
    """Names the command, and the tree that a commit of these paths would have."""
    facts = (git.head(project), project.settings.test_command, changes.digests(project, paths))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]


def current(project: Project, state: State, paths: list[str]) -> TestRun | None:
    """The last run, if it tested a commit of these paths as they are."""
    last = state.worktree(project.worktree).tests
    return last if last and last.fingerprint == fingerprint(project, paths) else None


def run(project: Project, role: str, paths: list[str]) -> TestRun:
    tested = fingerprint(project, paths)
    trial = try_out(project, paths)
    output = trial.output
    if trial.result == "failed":
        output += _what_was_missing(project, paths, trial)
    command = project.settings.test_command.strip()
    record = TestRun(trial.result, trial.exit, command, tested, output[-OUTPUT_KEPT:], role)
    ledger.log(project, record)
    return record


def tree_of(project: Project, paths: list[str]) -> str:
    """The tree that a commit of these paths would have."""
    with changes.staged(project, paths, on_index=git.merging(project)) as env:
        return git.git(project, "write-tree", env=env)


def try_out(project: Project, paths: list[str]) -> Trial:
    """Run the tests on the last commit with these paths as they are now, and record nothing."""
    command = project.settings.test_command.strip()
    if not command:
        raise Refusal(f"There is no test command. Ask the person to give one. {setting('test_command')}")
    head = git.head(project)
    tree = tree_of(project, paths)
    # Tests that ask git then find what they would in a fresh clone: a clean tree.
    draft = ("commit-tree", "--no-gpg-sign", "-m", "The change under test", *(("-p", head) if head else ()))
    commit = git.git(project, *draft, tree, env=git.identity(project))
    with checkout.of(project, tree, commit) as copy:
        ended = confined.run(project, copy, confined.Job(command, {"CI": "true"}, project.prefix))
    result = outcomes.of(project, ended.exit, ended.output, [tree, head or tree])
    return Trial(result, ended.exit, ended.output, copy.withheld)


def _what_was_missing(project: Project, paths: list[str], trial: Trial) -> str:
    """Tests that pass only in the worktree lack one of these. Those that the output names come first."""
    owned = ownership.of(project, ledger.read(project))
    absent = {
        "the crew wrote it, but git ignores it: move it, or change .gitignore": trial.withheld,
        "left out of `paths`": owned.crew,
        "held back, see the status": [held.path for held in owned.held],
        "the person's uncommitted work, which only they can commit": owned.persons,
    }
    words, tested = set(re.findall(r"[\w-]+", trial.output)), set(paths)
    parts: list[str] = []
    for cause, candidates in absent.items():
        left_out = [path for path in candidates if path not in tested]
        named = [path for path in left_out if os.path.basename(path).partition(".")[0] in words]
        if left_out:
            parts.insert(0 if named else len(parts), f"{listed(named or left_out)} ({cause})")
    return (
        f"\n[ocrew] The tests ran on what would be committed, so without {'; '.join(parts)}." if parts else ""
    )


def describe(record: TestRun) -> str:
    if record.result == "none":
        return f"The project has no tests yet (`{record.command}` found nothing to run)."
    if record.result == "failed" and not record.exit:
        return f"Tests failed: `{record.command}` ran no test, though the project has some."
    return f"Tests {record.result}: `{record.command}` exited with {record.exit}."
