"""The loop of fixing and checking that a failed gate opens, and the three ways in which it ends."""

from __future__ import annotations

import re
from typing import Any

Loop = dict[str, Any]

ROUNDS_WITHOUT_PROGRESS = 2
# A line of totals, as pytest, jest, vitest, cargo and mocha print it, or as unittest and node:test do.
TOTAL = r"\b(\d+) (?:failed|failing|errors?)\b|(?:\bfailures=|\berrors=|[#\u2139] fail )(\d+)"
GO_FAILURE = "--- FAIL: "


def count_failures(output: str) -> int:
    """How many tests a failed run reports. Only the comparison with the next run matters."""
    if GO_FAILURE in output:
        return output.count(GO_FAILURE)
    for line in reversed(re.sub(r"\x1b\[[\d;]*m", "", output).splitlines()):
        total = sum(int(before or after) for before, after in re.findall(TOTAL, line))
        if total:
            return total
    return 1


def after_failure(loop: Loop | None, failures: int) -> Loop:
    """The loop after its gate has failed. Checking again with no fix in between uses up nothing."""
    if loop is None:
        return {"rounds": 0, "fewest": failures, "stalled": 0, "fixing": False, "finished": []}
    if not loop["fixing"]:
        return loop
    stalled = 0 if failures < loop["fewest"] else loop["stalled"] + 1
    return {**loop, "fewest": min(failures, loop["fewest"]), "stalled": stalled, "fixing": False}


def begins_round(loop: Loop, role: str) -> bool:
    """Fixes share a round until the gate is checked, or a role that has had its turn is sent again."""
    return not loop["fixing"] or role in loop["finished"]


def after_fix_started(loop: Loop, role: str) -> Loop:
    if not begins_round(loop, role):
        return loop
    return {**loop, "rounds": loop["rounds"] + 1, "fixing": True, "finished": []}


def why_over(loop: Loop, limit: int) -> str | None:
    """Why no further round may begin."""
    if loop["stalled"] >= ROUNDS_WITHOUT_PROGRESS:
        return "two rounds made no progress"
    if loop["rounds"] >= limit:
        return f"the limit of {limit} fix round{'s' * (limit != 1)} is reached"
    return None
