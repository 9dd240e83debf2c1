"""The guard's part of `ocrew doctor`."""

from __future__ import annotations

import os
import sys
import tempfile
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.errors import setting
from ocrew_guard.core.people import AGENT_VARIABLE
from ocrew_guard.core.project import Project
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
    checks += [_hooks(project, top) for top in project.worktrees().values()]
    pause = ledger.read(project).worktree(project.worktree).pause
    return [*checks, Check("pause", "fail", watch.notice(pause))] if pause else checks


def _ledger(project: Project) -> Check:
    damage = ledger.damage(project, ledger.read(project))
    if damage:
        return Check("ledger", "fail", damage)
    return Check("ledger", "ok", f"{sum(1 for _ in ledger.entries(project))} events")


def _hooks(project: Project, top: str) -> Check:
    """Try, as an agent, a commit with no message and a ref update that is then aborted. Neither can land."""
    with tempfile.TemporaryDirectory() as folder:
        env = {
            **git.identity(project),
            AGENT_VARIABLE: "doctor",
            "GIT_INDEX_FILE": os.path.join(folder, "index"),
        }
        commit = git.run(project, "commit", "--allow-empty", "--cleanup=strip", "-m", "", env=env, cwd=top)
        steps = b"start\nverify refs/ocrew/probe\nprepare\nabort\n"
        update = git.run(project, "update-ref", "--stdin", stdin=steps, env=env, cwd=top)
    probes = {"pre-commit": commit, "reference-transaction": update}
    silent = [hook for hook, done in probes.items() if f"(hook {hook})" not in git.said(done)]
    if silent:
        return Check(
            "hooks", "fail", f"{' and '.join(silent)} did not fire in {top}. Run `ocrew guard install`."
        )
    return Check("hooks", "ok", f"fire in {top}")
