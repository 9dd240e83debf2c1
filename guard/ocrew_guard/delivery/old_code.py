"""Running a change's tests without the rest of it. Tests that pass there do not show that it works."""

from __future__ import annotations

import os
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed, setting
from ocrew_guard.core.files import read_bytes
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import inline_tests, last_run, testing, trees
from ocrew_guard.delivery.change import change_of
from ocrew_guard.ledger.events import OldCodeTested
from ocrew_guard.ledger.state import State
from ocrew_guard.rules.wildcard import matches_path

OUTPUT_SHOWN = 1200


class NewTests(NamedTuple):
    files: list[str]
    inline: dict[str, bytes]  # by source file, its old code with its new tests
    inseparable: list[str]  # source files whose tests cannot run without the change

    @property
    def paths(self) -> list[str]:
        return [*self.files, *self.inline]


def run(project: Project, role: str) -> str:
    tests = _new_tests(project, change_of(project, ledger.read(project)).paths)
    if tests.inseparable and not tests.paths:
        return _left_out(tests)
    if not tests.paths:
        raise Refusal(f"The change has no new or edited test file to run. {setting('test_files')}")
    tested = last_run.fingerprint(project, tests.paths)
    trial = testing.try_out(project, trees.of_commit(project, tests.files, tests.inline))
    record = OldCodeTested(trial.result, tested, trial.output.strip()[-OUTPUT_SHOWN:], role)
    ledger.log(project, record)
    return _describe(record, tests)


def run_if_due(project: Project, role: str) -> None:
    """Run the trial if the change has both tests and other code, and it has not run on these tests."""
    state = ledger.read(project)
    crew = change_of(project, state).paths
    tests = _new_tests(project, crew)
    if _is_worth_running(project, tests, crew) and not _current(project, state, tests):
        run(project, role)


def for_the_reviewer(project: Project, state: State, crew: list[str]) -> list[str]:
    tests = _new_tests(project, crew)
    record = _current(project, state, tests)
    if record:
        return [_describe(record, tests)]
    if _is_worth_running(project, tests, crew):
        return ["Its tests have not run on the old code; crew_review with `old_code` does that."]
    return []


def _new_tests(project: Project, crew: list[str]) -> NewTests:
    tests = NewTests([], {}, [])
    for path in crew:
        if not os.path.lexists(project.absolute(path)):
            continue  # a deleted test shows nothing
        if matches_path(path, project.settings.test_files):
            tests.files.append(path)
        elif inline_tests.may_hold(path):
            old = trees.content(project, "HEAD", path)
            new = read_bytes(project.absolute(path))
            combined = inline_tests.on_old_code(old, new)
            if combined:
                tests.inline[path] = combined
            if inline_tests.has_inseparable(old, new):
                tests.inseparable.append(path)
    return tests


def _is_worth_running(project: Project, tests: NewTests, crew: list[str]) -> bool:
    """A change of only tests and documentation has no old code to compare with."""
    settings = project.settings
    if not tests.paths or not settings.test_command.strip():
        return False
    others = [path for path in crew if not matches_path(path, settings.test_files)]
    return not all(last_run.is_documentation(project, path) for path in others)


def _current(project: Project, state: State, tests: NewTests) -> OldCodeTested | None:
    last = state.worktree(project.worktree).old_code
    if last and last.fingerprint == last_run.fingerprint(project, tests.paths):
        return last
    return None


def _describe(record: OldCodeTested, tests: NewTests) -> str:
    if record.result == "failed":
        failing = "The change's tests fail on the old code. Check that it is for the right reason:"
        return f"{failing}\n{record.output}"
    if record.result == "none":
        return "The change's tests did not run on the old code: the runner found none."
    passing = (
        f"The tests in {listed(tests.paths)} PASS on the old code too, so they do not show that it works."
    )
    if tests.inseparable:
        return f"{passing} {_left_out(tests)}"
    return passing


def _left_out(tests: NewTests) -> str:
    return (
        f"The tests inside {listed(tests.inseparable)} cannot run without the change. Judge them by reading."
    )
