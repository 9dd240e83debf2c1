"""The guard's own command line, to which `ocrew guard`, `claim`, `status` and `work` hand over."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import respelled
from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError, Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.workflow import view

OWN_NAME_IN_OCREW = ("claim", "status", "work")


def main(crew_dir: str, words: Sequence[str]) -> int:
    args = _parser(crew_dir, words).parse_args(words or ["--help"])
    command: Command = args.chosen_command
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        project = Project(args.project_root)
        if command.person_only:
            people.require_person(project)
        status: int = command.run(project, args)
        if _changes_the_view(command, args):
            view.rewrite(project)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (Refusal, GuardError, OSError) as error:
        print(respelled(f"ocrew: {error}"), file=sys.stderr)
        return 1 if isinstance(error, Refusal) else 2
    except KeyboardInterrupt:
        return 130
    return status


def _parser(crew_dir: str, words: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=respelled("ocrew guard"), description="Decide what the guard leaves to a person."
    )
    parser.add_argument("-C", dest="project_root", default=os.path.dirname(crew_dir), help=argparse.SUPPRESS)
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _commands_for(words):
        prog = f"ocrew guard {command.name}"
        if command.name in OWN_NAME_IN_OCREW:
            prog = f"ocrew {command.name}"
        own = choices.add_parser(
            command.name, prog=respelled(prog), help=command.help, description=command.help
        )
        command.configure(own)
        own.set_defaults(chosen_command=command)
    return parser


def _commands_for(words: Sequence[str]) -> list[Command]:
    """`status` and `install` are run often, and start sooner if no other command is imported."""
    if words and words[0] == "status":
        from ocrew_guard.cli.status import COMMANDS
    elif words and words[0] == "install":
        from ocrew_guard.cli.install import COMMANDS
    else:
        from ocrew_guard.cli.commands import COMMANDS
    return COMMANDS


def _changes_the_view(command: Command, args: argparse.Namespace) -> bool:
    if command.name == "claim":
        return bool(args.action != "list")
    return command.person_only and command.name not in ("install", "uninstall")
