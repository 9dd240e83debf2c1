"""The guard's part of `ocrew doctor`."""

from __future__ import annotations

import sys
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import setting
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import health as hooks
from ocrew_guard.personal import opt_out
from ocrew_guard.policy import watch
from ocrew_guard.sandbox import diagnosis


class Check(NamedTuple):
    name: str
    level: str  # ok, warn or fail
    detail: str


def examine(project: Project) -> list[Check]:
    checks = [
        Check("guard", "ok", f"runs on Python {sys.version.split()[0]}"),
        Check("sandbox", *diagnosis.examine(project)),
        _ledger(project),
    ]
    if not project.settings.test_command.strip():
        checks.append(
            Check("tests", "warn", f"no test command is set, so no tests run. {setting('test_command')}")
        )
    if opt_out.is_off(project):
        checks.append(Check("guard", "warn", opt_out.NOTICE))
    for top in project.worktrees().values():
        checks.append(Check("hooks", *hooks.examine(project, top)))
    pause = ledger.read(project).worktree(project.worktree).pause
    if pause:
        checks.append(Check("pause", "fail", watch.notice(pause)))
    return checks


def _ledger(project: Project) -> Check:
    damage = ledger.damage(project, ledger.read(project))
    if damage:
        return Check("ledger", "fail", damage)
    return Check("ledger", "ok", f"{sum(1 for _ in ledger.entries(project))} events")
