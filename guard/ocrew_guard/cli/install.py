"""The commands `install` and `uninstall`, for a clone's git hook."""

from __future__ import annotations

from argparse import Namespace

from ocrew_guard.cli.command import Command
from ocrew_guard.core.project import Project
from ocrew_guard.hooks import installing
from ocrew_guard.opencode import offline


def _install(project: Project, args: Namespace) -> int:
    installing.install(project)
    offline.prepare(project)
    return 0


def _uninstall(project: Project, args: Namespace) -> int:
    installing.uninstall(project)
    print("Removed the git hook. It comes back at the next run of OpenCode with the plugin.")
    return 0


COMMANDS = [
    Command("install", "install the git hooks", _install, person_only=True),
    Command("uninstall", "remove the git hooks", _uninstall, person_only=True),
]
