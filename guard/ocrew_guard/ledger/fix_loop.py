"""The loop of fixing and checking that a failed gate opens, and the ways in which it ends."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ocrew_guard.core.wording import without_colour

ROUNDS_WITHOUT_PROGRESS = 2
# A line of totals, as pytest, jest, vitest, cargo and mocha print it, or as unittest and node:test do.
TOTAL = r"\b(\d+) (?:failed|failing|errors?)\b|(?:\bfailures=|\berrors=|[#\u2139] fail )(\d+)"
GO_FAILURE = "--- FAIL: "


@dataclass
class FixLoop:
    fewest_failures: int
    # Tasks that were planned before the failure are first attempts, not fixes.
    first_attempts: list[str] = field(default_factory=list)
    rounds: int = 0
    stalled_rounds: int = 0
    fixing: bool = False
    roles_finished: list[str] = field(default_factory=list)

    def gate_failed(self, failures: int) -> None:
        """Checking again with no fix in between uses up nothing."""
        if not self.fixing:
            return
        self.fixing = False
        if failures < self.fewest_failures:
            self.fewest_failures = failures
            self.stalled_rounds = 0
        else:
            self.stalled_rounds += 1

    def begins_round(self, role: str) -> bool:
        """Fixes share a round until the gate is checked, or a role that has had its turn is sent again."""
        return not self.fixing or role in self.roles_finished

    def fix_started(self, role: str) -> None:
        if self.begins_round(role):
            self.rounds += 1
            self.fixing = True
            self.roles_finished = []

    def task_ended(self, task: str, role: str) -> None:
        if task in self.first_attempts:
            self.first_attempts.remove(task)
        elif role not in self.roles_finished:
            self.roles_finished.append(role)

    def why_over(self, limit: int) -> str | None:
        """Why no further round may begin."""
        if self.stalled_rounds >= ROUNDS_WITHOUT_PROGRESS:
            return "two rounds made no progress"
        if self.rounds >= limit:
            rounds = "round" if limit == 1 else "rounds"
            return f"the limit of {limit} fix {rounds} is reached"
        return None


def count_failures(output: str) -> int:
    """How many tests a failed run reports. Only the comparison with the next run matters."""
    if GO_FAILURE in output:
        return output.count(GO_FAILURE)
    for line in reversed(without_colour(output).splitlines()):
        total = sum(int(before or after) for before, after in re.findall(TOTAL, line))
        if total:
            return total
    return 1
