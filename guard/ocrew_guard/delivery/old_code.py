"""Running a change's tests without the rest of it. Tests that pass there do not show that it works."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, setting
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import testing
from ocrew_guard.ledger.gate_events import OldCodeTested
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes
from ocrew_guard.rules.wildcard import matches_path

OUTPUT_SHOWN = 1200
MEANINGS = {
    "failed": "The change's tests fail on the old code. Check that it is for the right reason:",
    "passed": "The change's tests PASS on the old code too, so they do not show that it works.",
    "none": "The change's tests did not run on the old code: the runner found none.",
}


def run(project: Project, role: str) -> str:
    crew = changes.of_crew(project, ledger.read(project), changes.dirty(project))
    paths = _test_files(project, crew)
    if not paths:
        raise Refusal(f"The change touches no test file, so there is nothing to run. {setting('test_files')}")
    tested = testing.fingerprint(project, paths)
    trial = testing.try_out(project, paths)
    record = OldCodeTested(trial.result, tested, trial.output.strip()[-OUTPUT_SHOWN:], role)
    ledger.log(project, record)
    return _describe(record)


def run_if_due(project: Project, role: str) -> None:
    """Run the trial if the change has both tests and other files, and it has not run on these tests."""
    state = ledger.read(project)
    crew = changes.of_crew(project, state, changes.dirty(project))
    paths, last = _test_files(project, crew), state.worktree(project.worktree).old_code
    if not project.settings.test_command.strip() or not paths or paths == crew:
        return
    if not last or last.fingerprint != testing.fingerprint(project, paths):
        run(project, role)


def for_the_reviewer(project: Project, state: State, crew: list[str]) -> list[str]:
    paths, last = _test_files(project, crew), state.worktree(project.worktree).old_code
    if last and last.fingerprint == testing.fingerprint(project, paths):
        return [_describe(last)]
    if paths and paths != crew:
        return ["Its tests have not run on the old code; crew_review with `old_code` does that."]
    return []


def _test_files(project: Project, paths: list[str]) -> list[str]:
    return [path for path in paths if matches_path(path, project.settings.test_files)]


def _describe(record: OldCodeTested) -> str:
    meaning = MEANINGS[record.result]
    return f"{meaning}\n{record.output}" if record.result == "failed" else meaning
