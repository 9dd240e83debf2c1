"""`ocrew work`: units of work and their checkpoints."""

from __future__ import annotations

import argparse
import json
import os
import shlex

from ocrew_guard.core import git, people
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import ledger
from ocrew_guard.workflow import budget, checkpoints, worktrees
from ocrew_guard.workflow.state import board_of, unit_of
from ocrew_guard.workflow.terminal import table, when


def start(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    work = worktrees.start(project, args.name, args.base)
    print(
        f"Started {work.name} on the branch {work.branch}. Next:\n  cd {shlex.quote(work.path)} && opencode"
    )
    return 0


def list_units(project: Project, args: argparse.Namespace) -> int:
    flow = ledger.read(project)["workflow"]
    found = []
    for work in worktrees.units(project, flow):
        board = board_of(flow, work.tree)
        limits = budget.of(project.settings, unit_of(flow, board["unit"]))
        ahead = git.git(project, "rev-list", "--count", f"{work.base}..{work.branch}", "--", check=False)
        uncommitted = worktrees.loose_files(Project(work.path))[0] if work.path else []
        counts = {
            "commits": int(ahead or 0),
            "uncommitted": len(uncommitted),
            "used": limits.used,
            "cap": limits.cap,
        }
        found.append({**work._asdict(), "goal": board["plan"].get("goal"), **counts})
    rows = [
        [
            one["name"],
            one["commits"],
            one["uncommitted"],
            f"{one['used']}/{one['cap']}",
            one["path"] or "(deleted)",
        ]
        for one in found
    ]
    text = "\n".join(table(["NAME", "COMMITS", "UNCOMMITTED", "SUBAGENTS", "FOLDER"], rows))
    nothing = "No unit of work is started. Start one with `ocrew work start NAME`."
    print(json.dumps({"units": found}, indent=2) if args.json else text if found else nothing)
    return 0


def finish(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    work = worktrees.finish(project, args.name, args.keep_branch, args.delete_ignored)
    kept = f" The branch {work.branch} stays." if args.keep_branch else ""
    print(f"Finished {work.name} and removed its worktree.{kept}")
    return 0


def list_checkpoints(project: Project, args: argparse.Namespace) -> int:
    found = [one for one in checkpoints.history(project) if args.unit in (None, one.unit)]
    rows = [[one.commit[:10], when(one.at), one.unit, one.label] for one in found]
    text = "\n".join(table(["ID", "TIME", "UNIT", "LABEL"], rows)) if found else "There is no checkpoint."
    print(json.dumps({"checkpoints": [one._asdict() for one in found]}, indent=2) if args.json else text)
    return 0


def restore(project: Project, args: argparse.Namespace) -> int:
    people.require_person(project)
    only = [project.relative(os.path.abspath(path)) for path in args.paths]
    result = checkpoints.restore(project, args.id, only)
    with ledger.transaction(project) as tx:
        tx.append(
            "restore", commit=args.id, undo=result.undo, paths=result.changed[:50], by=people.name(project)
        )
    print(f"Restored {listed(result.changed)}." if result.changed else "No file needed restoring.")
    if result.changed:
        print(f"To undo: ocrew work restore {result.undo[:10]}")
    if result.kept:
        print(f"Left as they are, since no checkpoint could hold them: {listed(result.kept)}.")
    return 1 if result.kept else 0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(action=list_units, json=False)
    actions = parser.add_subparsers(metavar="ACTION")

    one = actions.add_parser("start", help="give a unit of work its own worktree and branch")
    one.add_argument("name")
    one.add_argument(
        "--from", dest="base", metavar="REF", help="where to branch (default: the current branch)"
    )
    one.set_defaults(action=start)

    one = actions.add_parser("list", help="list the units of work")
    one.add_argument("--json", action="store_true")

    one = actions.add_parser("finish", help="remove the worktree and branch, if nothing would be lost")
    one.add_argument("name", nargs="?", help="default: the unit that you are in")
    one.add_argument("--keep-branch", action="store_true", help="keep the branch, merged or not")
    one.add_argument(
        "--delete-ignored", action="store_true", help="also delete ignored files that exist only there"
    )
    one.set_defaults(action=finish)

    one = actions.add_parser("checkpoints", help="list checkpoints, newest first")
    one.add_argument("--unit", help="only this unit's")
    one.add_argument("--json", action="store_true")
    one.set_defaults(action=list_checkpoints)

    one = actions.add_parser("restore", help="checkpoint the present files, then bring back a checkpoint's")
    one.add_argument("id")
    one.add_argument("paths", nargs="*", metavar="PATH", help="only these files or folders")
    one.set_defaults(action=restore)


def run(project: Project, args: argparse.Namespace) -> int:
    return int(args.action(project, args))
