"""`ocrew sync`: apply the template to projects, keeping hand edits."""

import argparse
import os
from pathlib import Path

from ocrew.commands import sync_fleet
from ocrew.options import add_template_options, template_options
from ocrew.output import with_progress
from ocrew.sync_report import Detail, Entry, entry_for, exit_status, print_as_json, print_as_text
from ocrew.upgrade import finish_upgrade
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import decode
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.outcome import Outcome
from ocrew_sync.planning.resolution import Resolution
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import search
from ocrew_sync.writing.fleet import Mode, refuse_unknown_files, sync_projects, unreadable_outcome


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="projects, or folders that hold some (default: .)"
    )
    add_template_options(parser)
    preview = parser.add_argument_group("previews, which write nothing")
    preview.add_argument("--dry-run", action="store_true", help="list the changes and their effect on rules")
    preview.add_argument("--diff", action="store_true", help="show the changed text as well")
    preview.add_argument("--check", action="store_true", help="exit 1 if any change is pending")
    writing = parser.add_mutually_exclusive_group()
    writing.add_argument("--commit", action="store_true", help="commit sync's own changes, and nothing else")
    writing.add_argument(
        "--branch", metavar="NAME", help="commit on this branch; leave the working tree alone"
    )
    writing.add_argument("--undo", action="store_true", help="take back the last sync")
    parser.add_argument(
        "-m", "--message", metavar="TEXT", help="the commit's message, which may hold {version} and {house}"
    )
    parser.add_argument("--resolve", choices=("mine", "template"), help="settle conflicts for this side")
    parser.add_argument("--file", action="append", default=[], help="with --resolve: only in this file")
    parser.add_argument("--allow-downgrade", action="store_true", help="apply a template older than the last")
    parser.add_argument("--worktrees", action="store_true", help="sync linked worktrees too")
    parser.add_argument("--json", action="store_true", help="report everything as JSON")
    sync_fleet.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    _refuse_contradictions(args)
    options = template_options(args)._replace(
        allow_downgrade=args.allow_downgrade,
        commit_message=args.message,
        resolution=Resolution(args.resolve, tuple(args.file)),
    )
    is_preview = args.dry_run or args.diff or args.check
    mode = Mode(is_preview, args.commit, args.branch, args.undo, args.worktrees)
    in_detail = args.dry_run or args.diff or args.json
    detail = Detail(files=in_detail, effects=in_detail, diffs=args.diff or args.json, drift=args.check)
    if sync_fleet.is_wanted(args):
        return sync_fleet.run(args, options, detail, mode.dry_run)
    paths = args.paths or ["."]
    projects, unreadable = search(paths)
    if not projects and not unreadable:
        raise OcrewError(
            f"no project with a crew at or under {', '.join(paths)}; start one with ocrew new or adopt"
        )
    refuse_unknown_files(args.file, projects)

    def report(outcome: Outcome) -> Entry:
        if args.resolve == "mine" and not mode.branch and outcome.proof:
            outcome = outcome._replace(notes=outcome.notes + errors_left(outcome))
        return entry_for(finish_upgrade(outcome), detail)

    entries = [entry_for(unreadable_outcome(folder), detail) for folder in unreadable]
    if projects:
        with Syncer(options) as syncer:
            entries += with_progress(sync_projects(projects, syncer, mode, report), len(projects), "Syncing")
    if args.json:
        print_as_json(entries)
    else:
        print_as_text(entries, detail)
    return exit_status(entries, pending_fails=args.check)


def _refuse_contradictions(args: argparse.Namespace) -> None:
    if args.file and not args.resolve:
        raise OcrewError("--file goes with --resolve")
    if args.message is not None and not (args.commit or args.branch or sync_fleet.is_wanted(args)):
        raise OcrewError("--message goes with --commit, --branch or a forge's repositories")
    has_answers = args.data or args.data_file or args.house is not None
    if args.undo and (has_answers or args.template or args.ref or args.resolve):
        raise OcrewError("--undo takes no answers, template or --resolve")


def errors_left(outcome: Outcome) -> tuple[Note, ...]:
    """Notes on the errors that `ocrew check` finds after `--resolve mine` has kept the owner's text."""
    # Few runs need the checks, and loading them would slow down all.
    from ocrew_sync.checks.project import Options
    from ocrew_sync.checks.report import check_project

    root = Path(outcome.project).resolve()
    texts = {root / change.path: decode(change.after) for change in outcome.changes if change.after}
    notes = []
    for finding in check_project(root, Options(), texts).findings:
        if finding.severity == "error":
            text = f"ocrew check finds an error in line {finding.line}: {finding.message}"
            notes.append(Note(os.path.relpath(finding.file, root), text))
    return tuple(notes)
