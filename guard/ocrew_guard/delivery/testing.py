"""The test gate: the guard runs the project's tests on what would be committed, and records the result."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import checkout, confined, hook_files, outcomes, pre_commit, trees
from ocrew_guard.delivery.checkout import Checkout
from ocrew_guard.delivery.last_run import docs_only, fingerprint
from ocrew_guard.ledger.events import TestResult, TestRun
from ocrew_guard.tracking import ownership

OUTPUT_KEPT = 6000
IF_RED_BEFORE = (
    'If they failed before this change, a person can say so: ocrew guard accept-red --reason "..."'
)
GENERATED = (
    "a command of the crew made it, and git ignores it: commit it, or have the tests or an install make it"
)


class Trial(NamedTuple):
    result: TestResult
    exit: int
    output: str
    copy: Checkout


def run(project: Project, role: str, paths: list[str]) -> TestRun:
    """Try the project's pre-commit hook, which may reformat files, and then the tests."""
    if not paths or not hook_files.has_pre_commit(project):
        return run_tests(project, role, paths)
    paths, objection, obstacle = pre_commit.try_out(project, role, paths)
    needs_tests = project.settings.test_command.strip() and not docs_only(project, paths)
    if needs_tests and not objection:
        return run_tests(project, role, paths, obstacle)
    record = TestRun("none", 0, "", fingerprint(project, paths), "", role, hook_only=True, obstacle=obstacle)
    if objection:
        record = record._replace(result="failed", exit=1, output=objection)
    ledger.log(project, record)
    return record


def run_tests(project: Project, role: str, paths: list[str], obstacle: str = "") -> TestRun:
    tested = fingerprint(project, paths)
    trial = try_out(project, trees.of_commit(project, paths))
    output = trial.output
    if trial.result == "failed":
        output += _what_was_missing(project, paths, trial)
    command = project.settings.test_command.strip()
    record = TestRun(
        trial.result, trial.exit, command, tested, output[-OUTPUT_KEPT:], role, obstacle=obstacle
    )
    ledger.log(project, record)
    return record


def try_out(project: Project, tree: str) -> Trial:
    """Run the tests on a tree, and record nothing."""
    command = project.settings.test_command.strip()
    if not command:
        raise Refusal(f"There is no test command. Ask the person to give one. {setting('test_command')}")
    head = git.head(project)
    # With the tree committed, tests that ask git find a clean worktree, as they would in a fresh clone.
    commit_tree = ["commit-tree", "--no-gpg-sign", "-m", "The change under test", tree]
    if head:
        commit_tree += ["-p", head]
    commit = git.git(project, *commit_tree, env=git.identity(project))
    with checkout.of(project, tree, commit) as copy:
        ended = confined.run(project, copy, confined.Job(command, {"CI": "true"}, project.prefix))
    result = outcomes.of(project, ended.exit, ended.output, [tree, head or tree])
    return Trial(result, ended.exit, ended.output, copy)


def _what_was_missing(project: Project, paths: list[str], trial: Trial) -> str:
    """Tests that pass only in the worktree lack one of these files. Those named in the output go first."""
    owned = ownership.of(project, ledger.read(project))
    absent_by_cause = {
        "the crew wrote it, but git ignores it: move it, or change .gitignore": trial.copy.written_by_crew,
        "left out of `paths`": owned.crew,
        "held back, see the status": [held.path for held in owned.held],
        "the person's uncommitted work, which only they can commit": owned.persons,
        GENERATED: trial.copy.made_by_commands,
    }
    words = set(re.findall(r"[\w-]+", trial.output))
    likely = []
    others = []
    for cause, candidates in absent_by_cause.items():
        absent = set(candidates).difference(paths)
        named = [path for path in absent if os.path.basename(path).partition(".")[0] in words]
        if named:
            likely.append(f"{listed(named)} ({cause})")
        elif absent:
            others.append(f"{listed(absent, 4)} ({cause})")
    if not likely and not others:
        return ""
    return f"\n[ocrew] The tests ran on what would be committed, so without {'; '.join(likely + others)}."


def describe(record: TestRun) -> str:
    if record.hook_only and record.result == "failed":
        return "Tests failed before they began: the project's pre-commit hook objects to the change."
    if record.hook_only:
        return "The change needs no tests, so only the project's pre-commit hook ran."
    if record.result == "none":
        return f"The project has no tests yet (`{record.command}` found nothing to run)."
    if record.result == "failed" and not record.exit:
        return f"Tests failed: `{record.command}` ran no test, though the project has some."
    return f"Tests {record.result}: `{record.command}` exited with {record.exit}."
