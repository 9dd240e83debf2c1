"""The commands `off` and `on`."""

from __future__ import annotations

from argparse import Namespace

from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import say
from ocrew_guard.core.project import Project
from ocrew_guard.personal import opt_out

RESTART = "This holds from OpenCode's next start. On OpenCode 2, also run `opencode service restart`."


def _off(project: Project, args: Namespace) -> int:
    opt_out.switch(project, off=True)
    say(f"{opt_out.NOTICE}\n{RESTART}")
    return 0


def _on(project: Project, args: Namespace) -> int:
    opt_out.switch(project, off=False)
    print(f"The crew and its guard are on in this clone.\n{RESTART}")
    return 0


COMMANDS = [
    Command("off", "use plain OpenCode in this clone", _off, person_only=True),
    Command("on", "bring the crew back after `off`", _on, person_only=True),
]
