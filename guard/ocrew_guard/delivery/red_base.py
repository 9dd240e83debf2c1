"""Accepting failing tests, once the guard has seen that they fail without the uncommitted changes too."""

from __future__ import annotations

import re

from ocrew_guard import ledger
from ocrew_guard.core import git, people
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import last_run, testing, trees
from ocrew_guard.delivery.change import change_of
from ocrew_guard.ledger.events import OverrideGranted, RedBaseAccepted, TestRun
from ocrew_guard.policy import overrides

OUTPUT_SHOWN = 1500
NEW_FAILURES_SHOWN = 20
FAILURE = re.compile(r"(?m)^.*(?:FAIL|ERROR|not ok|✕|✖).*")


def accept(project: Project, reason: str) -> str:
    base = git.head(project)
    name = people.name(project)
    trial = testing.try_out(project, trees.of_head(project))
    not_the_base = f"so the failures come from uncommitted changes.\n{overrides.hint('tests')}"
    if trial.result == "passed":
        raise Refusal(f"The tests pass on {base[:12]}, {not_the_base}")
    if trial.result == "none" or not base:
        raise Refusal(f"The last commit has no tests, {not_the_base}")
    state = ledger.read(project)
    paths = change_of(project, state).paths
    if paths and not last_run.current(project, state, paths):
        testing.run_tests(project, project.settings.tester, paths)  # the reviewer compares the two runs
    output = trial.output.strip()[-testing.OUTPUT_KEPT :]
    with ledger.transaction(project) as tx:
        # Recorded as a used override too, so that the status lists it with the others.
        tx.append(OverrideGranted("red-base", reason, by=name))
        overrides.spend(tx, "red-base")
        tx.append(RedBaseAccepted(base, reason, name, output))
    return (
        f"{output[-OUTPUT_SHOWN:]}\n\nThe tests fail on {base[:12]} too, so they pass the gate there. "
        "The reviewer compares the two results, so a change needs a new verdict."
    )


def comparison(before: RedBaseAccepted, now: TestRun) -> str:
    known = {_without_numbers(line) for line in FAILURE.findall(before.output)}
    new = [line for line in FAILURE.findall(now.output) if _without_numbers(line) not in known]
    lines = [
        "A new failure is a blocking finding. Before the change:",
        before.output[-OUTPUT_SHOWN:],
        "With it:",
        now.output[-OUTPUT_SHOWN:].strip(),
    ]
    if new:
        lines += ["Only with it:", *new[:NEW_FAILURES_SHOWN]]
    return "\n".join(lines)


def _without_numbers(line: str) -> str:
    """Durations and line numbers differ from run to run."""
    return re.sub(r"\b\d+(\.\d+)?", "", line)
