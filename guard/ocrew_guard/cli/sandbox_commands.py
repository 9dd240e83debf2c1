"""`ocrew guard open` and `ocrew guard sandbox`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import say
from ocrew_guard.core import settings
from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import openings


def _add_scope(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--project",
        dest="file",
        action="store_const",
        const=settings.SHARED,
        default=settings.PERSONAL,
        help="for everyone who works on the project, not only for you",
    )


def _configure_open(parser: ArgumentParser) -> None:
    parser.add_argument("kind", choices=openings.KINDS, help="what to open")
    parser.add_argument("value", help="such as ~/data, NPM_TOKEN, 5432, db.internal:5432 or /run/docker.sock")
    parser.add_argument("--write", action="store_true", help="let commands change the path too")
    parser.add_argument("--role", default=settings.EVERY_ROLE, help="for this role only")
    _add_scope(parser)


def _open(project: Project, args: Namespace) -> int:
    opening = openings.parse(project, args.kind, args.value, args.write)
    openings.add(project, args.file, args.role, opening)
    who = "every role" if args.role == settings.EVERY_ROLE else args.role
    print(f"{opening.value} is open to {who}, from the next command on.")
    print(f'To close it, remove it from "needs.{args.role}.{opening.key}" in {args.file}.')
    return 0


def _configure_sandbox(parser: ArgumentParser) -> None:
    parser.add_argument("state", choices=("on", "off"), help="whether commands run in the sandbox")
    _add_scope(parser)


def _sandbox(project: Project, args: Namespace) -> int:
    if args.state == "on":
        if project.settings.sandbox.mode == "off":
            openings.set_mode(project, args.file, "auto")
        print("The crew's commands run in the sandbox.")
        return 0
    openings.set_mode(project, args.file, "off")
    print("The crew's commands now run without a sandbox: they can read, change and reach all that you can.")
    say(f"This is set in {args.file}. `ocrew guard sandbox on` takes it back.")
    return 0


COMMANDS = [
    Command(
        "open",
        "open a path, variable, port, host or socket to commands",
        _open,
        _configure_open,
        person_only=True,
    ),
    Command(
        "sandbox",
        "let commands run without a sandbox, or end that",
        _sandbox,
        _configure_sandbox,
        person_only=True,
    ),
]
