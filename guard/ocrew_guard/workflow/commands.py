"""The workflow's commands for people."""

from __future__ import annotations

import argparse

from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.core.schema import Command
from ocrew_guard.ledger import ledger
from ocrew_guard.workflow import budget, escalations, status, work
from ocrew_guard.workflow.state import board_of, unit_of


def configure_resolve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("escalation", help="its id, such as E1, or its issue number")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("decision", nargs="?", help="leave it out to read the escalation")
    source.add_argument("--from-forge", action="store_true", help="take the decision on its closed issue")
    parser.add_argument("--reason", help="why")
    parser.add_argument("--resume", help="where work goes on")


def resolve(project: Project, args: argparse.Namespace) -> int:
    if args.from_forge or (args.decision or "").strip():
        by = people.name(project)
        with ledger.transaction(project) as tx:
            if args.from_forge:
                reply = escalations.take_from_forge(tx, args.escalation, by)
            else:
                reply = escalations.resolve(tx, args.escalation, vars(args), by)
    elif args.reason or args.resume:
        raise GuardError(f'Give the decision too: ocrew guard resolve {args.escalation} "YOUR DECISION" ...')
    else:
        flow = ledger.read(project)["workflow"]
        name = escalations.identify(project, flow, args.escalation)
        reply = escalations.in_full(project, [name])
        if not reply:
            raise escalations.not_open(flow, name)
    print(reply)
    return 0


def configure_raise(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--subagents", type=int, default=0, metavar="N", help="allow N more subagents")
    parser.add_argument("--fix-rounds", type=int, default=0, metavar="N", help="allow N more fix rounds")


def raise_budget(project: Project, args: argparse.Namespace) -> int:
    if min(args.subagents, args.fix_rounds) < 0 or not (args.subagents or args.fix_rounds):
        raise GuardError("Say how many more to allow, with --subagents N or --fix-rounds N.")
    by = people.name(project)
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        unit = board_of(flow, project.tree)["unit"]
        if not unit:
            raise GuardError(
                "No unit of work is open here. For a larger budget from the start, set `budget` in "
                ".ocrew/local/settings.json."
            )
        tx.append("budget.raised", unit=unit, subagents=args.subagents, fix_rounds=args.fix_rounds, by=by)
        limits = budget.of(project.settings, unit_of(flow, unit))
    print(f"Subagents used: {limits.used} of {limits.cap}. Fix rounds per gate: {limits.fix_rounds}.")
    return 0


COMMANDS = [
    *status.COMMANDS,
    Command(
        "work", "start, list and finish units of work; list and restore checkpoints", work.configure, work.run
    ),
    Command("resolve", "read or decide an escalation", configure_resolve, resolve, person_only=True),
    Command(
        "raise",
        "raise the budget of the current unit of work",
        configure_raise,
        raise_budget,
        person_only=True,
    ),
]
