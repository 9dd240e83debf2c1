"""The guard's own command line, to which `ocrew guard`, `claim`, `status` and `work` hand over."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.workflow import view

OWN_NAME_IN_OCREW = ("claim", "status", "work")


def main(crew_dir: str, words: Sequence[str]) -> int:
    argv = list(words)
    parser = argparse.ArgumentParser(
        prog="ocrew guard", description="Decide what the guard leaves to a person."
    )
    parser.add_argument("-C", dest="project_root", default=os.path.dirname(crew_dir), help=argparse.SUPPRESS)
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    # `status` and `install` are run over many projects, so they load no other command.
    if argv[:1] == ["status"]:
        from ocrew_guard.cli.status import COMMANDS
    elif argv[:1] == ["install"]:
        from ocrew_guard.cli.install import COMMANDS
    else:
        from ocrew_guard.cli.commands import COMMANDS
    for command in COMMANDS:
        parent = "ocrew" if command.name in OWN_NAME_IN_OCREW else "ocrew guard"
        own = choices.add_parser(
            command.name, prog=f"{parent} {command.name}", help=command.help, description=command.help
        )
        command.configure(own)
        own.set_defaults(chosen_command=command)
    args = parser.parse_args(argv or ["--help"])
    command = args.chosen_command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        project = Project(args.project_root)
        if command.person_only:
            people.require_person(project)
        status: int = command.run(project, args)
        if _changes_the_view(command.name, command.person_only, args):
            view.rewrite(project)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Refusal, GuardError, OSError) as error:
        print(f"ocrew: {error}", file=sys.stderr)
        return 1 if isinstance(error, Refusal) else 2
    except KeyboardInterrupt:
        return 130
    return status


def _changes_the_view(name: str, person_only: bool, args: argparse.Namespace) -> bool:
    if name == "claim":
        return bool(args.action != "list")
    return person_only and name not in ("install", "uninstall")
