"""The guard's part of `ocrew doctor`."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from argparse import Namespace
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command, with_json
from ocrew_guard.cli.terminal import say
from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import setting
from ocrew_guard.core.project import Project
from ocrew_guard.delivery.confined import VIRTUAL_ENVIRONMENTS
from ocrew_guard.hooks import health as hooks
from ocrew_guard.personal import opt_out
from ocrew_guard.policy import watch
from ocrew_guard.sandbox import diagnosis

PROGRAM_NAME = re.compile(r"\w[\w.+-]*")
SHELL_WORDS = {"cd", "source", "export", "set", "unset", "exec", "eval", "exit", "if", "for", "while", "time"}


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
    checks += _test_command(project)
    checks += _unknown_agents(project)
    if opt_out.is_off(project):
        checks.append(Check("guard", "warn", opt_out.NOTICE))
    for top in project.worktrees().values():
        checks.append(Check("hooks", *hooks.examine(project, top)))
    pause = ledger.read(project).worktree(project.worktree).pause
    if pause:
        checks.append(Check("pause", "fail", watch.notice(pause)))
    return checks


def _test_command(project: Project) -> list[Check]:
    command = project.settings.test_command
    if not command.strip():
        return [Check("tests", "warn", f"no test command is set, so no tests run. {setting('test_command')}")]
    program = command.split()[0]
    # A path may be made by a later build, and a variable or a bracket needs a shell to be understood.
    if not PROGRAM_NAME.fullmatch(program) or program in SHELL_WORDS:
        return []
    folders = [project.absolute(f"{name}/bin") for name in VIRTUAL_ENVIRONMENTS]
    if shutil.which(program, path=os.pathsep.join([*folders, *os.get_exec_path()])):
        return []
    detail = f"`{program}` is not installed, so the tests would fail. Install it, or change the command."
    return [Check("tests", "warn", f"{detail} {setting('test_command')}")]


def _unknown_agents(project: Project) -> list[Check]:
    """Only a warning, since an agent can also be defined in a config file."""
    known = ("", *project.settings.roles, *PERSONAL_AGENTS)
    checks = []
    for name, keys in project.settings.named_agents():
        if name not in known and not os.path.exists(project.absolute(f".opencode/agents/{name}.md")):
            detail = f'"{keys[0]}" names "{name}", which is not a role and has no agent file.'
            checks.append(Check("settings", "warn", detail))
    return checks


def _ledger(project: Project) -> Check:
    damage = ledger.damage(project, ledger.read(project))
    if damage:
        return Check("ledger", "fail", damage)
    return Check("ledger", "ok", f"{sum(1 for _ in ledger.entries(project))} events")


def _health(project: Project, args: Namespace) -> int:
    checks = examine(project)
    if args.json:
        print(json.dumps([check._asdict() for check in checks]))
    else:
        for check in checks:
            say(f"{check.level:5} {check.name}: {check.detail}")
    return int(any(check.level == "fail" for check in checks))


COMMANDS = [Command("health", "test the sandbox, the ledger and the hooks", _health, with_json)]
