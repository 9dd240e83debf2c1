"""The commands `resolve` and `raise`."""

from __future__ import annotations

import argparse

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command
from ocrew_guard.core import people
from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.core.settings import LARGEST_CAP
from ocrew_guard.ledger.workflow_events import BudgetRaised
from ocrew_guard.workflow import budget, caps, escalations


def configure_resolve(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("escalation", help="its id, such as E1, or its issue number")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("decision", nargs="?", help="leave it out to read the escalation")
    source.add_argument("--from-forge", action="store_true", help="take the decision on its closed issue")
    parser.add_argument("--reason", default="", help="why you decided so")
    parser.add_argument("--resume", default="", help="where work goes on")


def resolve(project: Project, args: argparse.Namespace) -> int:
    if args.from_forge or (args.decision or "").strip():
        by = people.name(project)
        with ledger.transaction(project) as tx:
            if args.from_forge:
                reply = escalations.take_from_forge(tx, args.escalation, by)
            else:
                given = escalations.Decision(args.escalation, args.decision, args.reason, args.resume)
                reply = escalations.resolve(tx, given, by)
    elif args.reason or args.resume:
        raise GuardError(f'Give the decision too: ocrew guard resolve {args.escalation} "YOUR DECISION" ...')
    else:
        state = ledger.read(project)
        name = escalations.identify(project, state, args.escalation)
        reply = escalations.in_full(project, [name])
        if not reply:
            raise escalations.not_open(state, name)
    print(reply)
    return 0


def configure_raise(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--subagents", type=int, default=0, metavar="N", help="allow N more subagents")
    parser.add_argument("--fix-rounds", type=int, default=0, metavar="N", help="allow N more fix rounds")
    parser.add_argument("--tokens", type=int, default=0, metavar="N", help="allow N more tokens")
    parser.add_argument("--minutes", type=int, default=0, metavar="N", help="allow each turn N more minutes")


def raise_budget(project: Project, args: argparse.Namespace) -> int:
    amounts = (args.subagents, args.fix_rounds, args.tokens, args.minutes)
    if min(amounts) < 0 or not 0 < max(amounts) <= LARGEST_CAP:
        raise GuardError(
            "Say how many more to allow, with --subagents N, --fix-rounds N, --tokens N or --minutes N."
        )
    by = people.name(project)
    with ledger.transaction(project) as tx:
        unit = tx.state.board(project.worktree).unit
        if not unit:
            raise GuardError(
                "No unit of work is open here. For a larger budget from the start, set `budget` in "
                ".ocrew/local/settings.json."
            )
        tx.append(BudgetRaised(unit, args.subagents, args.fix_rounds, by, args.tokens, args.minutes))
    settings = project.settings
    raised = tx.state.unit(unit)
    limits = budget.of(settings, raised)
    print(f"Subagents used: {limits.used} of {limits.cap}. Fix rounds per gate: {limits.fix_rounds}.")
    if args.tokens:
        print(f"Tokens used: {caps.tokens_used(raised):,} of {caps.tokens_allowed(settings, raised):,}.")
    if args.minutes:
        print(f"Minutes for each turn: {caps.minutes_allowed(settings, raised):g}.")
    return 0


COMMANDS = [
    Command("resolve", "read or decide an escalation", resolve, configure_resolve, person_only=True),
    Command(
        "raise",
        "raise the budget of the current unit of work",
        raise_budget,
        configure_raise,
        person_only=True,
    ),
]
