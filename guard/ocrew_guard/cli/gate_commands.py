"""The commands `override`, `accept-red` and `evidence`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command, some_words
from ocrew_guard.cli.terminal import print_json
from ocrew_guard.core import people
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import encode
from ocrew_guard.delivery import red_base
from ocrew_guard.ledger.events import OverrideGranted
from ocrew_guard.policy import overrides


def _with_reason(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reason", required=True, type=some_words, help="kept in the ledger, shown in the status"
    )


def _configure_override(parser: ArgumentParser) -> None:
    choices = "; ".join(f"{guard}: {meaning}" for guard, meaning in overrides.GUARDS.items())
    parser.add_argument("guard", choices=list(overrides.GUARDS), metavar="GUARD", help=choices)
    _with_reason(parser)


def _override(project: Project, args: Namespace) -> int:
    name = people.name(project)
    with ledger.transaction(project) as tx:
        if overrides.waiting(project, tx.state, args.guard):
            raise Refusal(f"An override of {args.guard} is already waiting to be used in this worktree.")
        tx.append(OverrideGranted(args.guard, args.reason, by=name))
    print(f"Allowed in this worktree: {overrides.GUARDS[args.guard]}.")
    return 0


def _accept_red(project: Project, args: Namespace) -> int:
    print("Running the tests on a copy of the last commit...", flush=True)
    print(red_base.accept(project, args.reason))
    return 0


def _evidence(project: Project, args: Namespace) -> int:
    commits = encode(ledger.read(project).commits)
    print_json({"ledger": ledger.path_of(project), "tree": project.worktree, "commits": commits})
    return 0


COMMANDS = [
    Command("override", "pass one guard, once", _override, _configure_override, person_only=True),
    Command("accept-red", "accept tests that failed before", _accept_red, _with_reason, person_only=True),
    Command("evidence", "print the gates of the crew's commits as JSON", _evidence),
]
