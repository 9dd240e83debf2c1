"""`ocrew work`: units of work, their checkpoints, and recovering the person's own work."""

from __future__ import annotations

import argparse
import os
import shlex
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command, with_json
from ocrew_guard.cli.terminal import print_json, print_table, say, when
from ocrew_guard.core import git, people
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import encode
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import CheckpointRestored
from ocrew_guard.opencode import offline
from ocrew_guard.policy.paths import within
from ocrew_guard.tracking import losses, recovery
from ocrew_guard.workflow import budget, checkpoints, worktrees


def start(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    work = worktrees.start(project, args.name, args.base)
    offline.prepare(Project(work.path))
    print(
        f"Started {work.name} on the branch {work.branch}. Next:\n  cd {shlex.quote(work.path)} && opencode"
    )
    return 0


class Progress(NamedTuple):
    goal: str | None
    commits: int
    uncommitted: int
    used: int
    cap: int


def _progress(project: Project, state: State, work: worktrees.Work) -> Progress:
    board = state.board(work.worktree)
    limits = budget.of(project.settings, state.unit(board.unit))
    ahead = git.git(project, "rev-list", "--count", f"{work.base}..{work.branch}", "--", check=False)
    uncommitted: list[str] = []
    if work.path:
        uncommitted = worktrees.loose_files(Project(work.path)).uncommitted
    goal = board.plan.goal if board.plan else None
    return Progress(goal, int(ahead or 0), len(uncommitted), limits.used, limits.cap)


def list_units(project: Project, args: argparse.Namespace) -> int:
    state = ledger.read(project)
    found = {work: _progress(project, state, work) for work in worktrees.units(project, state)}
    if args.json:
        units = [{**encode(work), **encode(progress)} for work, progress in found.items()]
        print_json({"units": units})
        return 0
    rows = []
    for work, progress in found.items():
        subagents = f"{progress.used}/{progress.cap}"
        rows.append([work.name, progress.commits, progress.uncommitted, subagents, work.path or "(deleted)"])
    header = ["NAME", "COMMITS", "UNCOMMITTED", "SUBAGENTS", "FOLDER"]
    print_table(header, rows, if_empty="No unit of work is started. Start one with `ocrew work start NAME`.")
    return 0


def finish(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    work = worktrees.finish(project, args.name, args.keep_branch, args.delete_ignored)
    text = f"Finished {work.name} and removed its worktree."
    if args.keep_branch:
        text += f" The branch {work.branch} stays."
    print(text)
    return 0


def list_checkpoints(project: Project, args: argparse.Namespace) -> int:
    found = checkpoints.history(project)
    if args.unit is not None:
        found = [checkpoint for checkpoint in found if checkpoint.unit == args.unit]
    if args.json:
        print_json({"checkpoints": encode(found)})
        return 0
    rows = [[one.commit[:10], when(one.at), one.unit, one.label] for one in found]
    print_table(["ID", "TIME", "UNIT", "LABEL"], rows, if_empty="There is no checkpoint.")
    return 0


def restore(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    only = [project.relative(os.path.abspath(path)) for path in args.paths]
    result = checkpoints.restore(project, args.id, only)
    ledger.log(project, CheckpointRestored(args.id, result.undo, result.changed[:50], people.name(project)))
    if result.changed:
        print(f"Restored {listed(result.changed)}.")
        say(f"To undo: ocrew work restore {result.undo[:10]}")
    else:
        print("No file needed restoring.")
    if result.kept:
        print(f"Left as they are, since no checkpoint could hold them: {listed(result.kept)}.")
        return 1
    return 0


def recover(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    only = [_from_root(project, path) for path in args.paths]
    if args.list:
        _list_saved(project, only)
    elif args.dismiss:
        paths = recovery.dismiss(project, only)
        print(f"Dismissed {listed(paths) or 'nothing'}. The copies stay for {losses.DAYS_KEPT} days.")
    else:
        _bring_back(project, only, args.id)
    return 0


def _bring_back(project: Project, only: list[str], version: str) -> None:
    result = recovery.recover(project, only, version, people.name(project))
    doubtful = recovery.destroyed_midcall(project, only)
    if result.paths:
        print(f"Recovered {listed(result.paths)}.")
    elif not doubtful:
        print("Nothing of yours is lost.")
    if result.displaced:
        print(f"What {listed(result.displaced)} held just now is kept for {losses.DAYS_KEPT} days in")
        print(result.aside)
    if doubtful and not version:
        print(f"A version of {listed(doubtful)} was written and destroyed while one command ran.")
        say("If you saved it, find it with `ocrew work recover --list`, and bring it back with --id.")


def _from_root(project: Project, given: str) -> str:
    """Unlike `project.relative`, this does not follow a link, which may have replaced the lost file."""
    return os.path.relpath(os.path.abspath(given), project.root)


def _list_saved(project: Project, only: list[str]) -> None:
    rows = []
    for loss in reversed(losses.load(project)):
        if only and not within(only, loss.path):
            continue
        what: str = loss.how
        if loss.how == "midcall":
            what = f"written during a command of {loss.role}"
        elif loss.role:
            what += f" by {loss.role}"
        state = "lost" if loss.open else "kept"
        rows.append([loss.id, when(loss.at), state, what, loss.path])
    print_table(["ID", "TIME", "STATE", "WHAT", "PATH"], rows, if_empty="Nothing of yours is lost.")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=list_units, json=False)
    actions = parser.add_subparsers(metavar="ACTION")

    command = actions.add_parser("start", help="give a unit of work its own worktree and branch")
    command.add_argument("name", help="names the unit, its branch and its folder")
    command.add_argument(
        "--from", dest="base", metavar="REF", help="where to branch (default: the current branch)"
    )
    command.set_defaults(action=start)

    command = actions.add_parser("list", help="list the units of work")
    with_json(command)

    command = actions.add_parser("finish", help="remove the worktree and branch, if nothing would be lost")
    command.add_argument("name", nargs="?", help="default: the unit that you are in")
    command.add_argument("--keep-branch", action="store_true", help="keep the branch, merged or not")
    command.add_argument(
        "--delete-ignored", action="store_true", help="also delete ignored files that exist only there"
    )
    command.set_defaults(action=finish)

    command = actions.add_parser("checkpoints", help="list checkpoints, newest first")
    command.add_argument("--unit", help="only this unit's")
    with_json(command)
    command.set_defaults(action=list_checkpoints)

    command = actions.add_parser(
        "restore", help="checkpoint the present files, then bring back a checkpoint's"
    )
    command.add_argument("id", help="a checkpoint, as `ocrew work checkpoints` lists it")
    command.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    command.set_defaults(action=restore)

    command = actions.add_parser(
        "recover", help="bring back your own work that the crew removed or overwrote"
    )
    command.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    choice = command.add_mutually_exclusive_group()
    choice.add_argument("--list", action="store_true", help="list the saved versions, and change nothing")
    choice.add_argument("--id", default="", help="bring back this version from the list")
    choice.add_argument(
        "--dismiss", action="store_true", help="keep the files as they are, and end the notice"
    )
    command.set_defaults(action=recover)


def run(project: Project, args: argparse.Namespace) -> int:
    return int(args.action(project, args))


COMMANDS = [
    Command(
        "work", "start, list and finish units of work; restore checkpoints; recover lost work", run, configure
    )
]
