"""`ocrew adopt`: add the crew to an existing repository."""

import argparse
import textwrap
from pathlib import Path

from ocrew.creation import finish_setup, undo_setup
from ocrew.next_steps import print_next_steps
from ocrew.options import add_template_options, template_options
from ocrew.output import paint
from ocrew.report import Detail, entry_for, exit_status, print_as_json, print_as_text
from ocrew_sync.adoption.plan import plan_adoption
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.syncer import Syncer, outcome_of
from ocrew_sync.project.discovery import ANSWERS_FILE, repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.writing.apply import applied, locked, recover
from ocrew_sync.writing.undo import undo

SHOWN_ANSWERS = ("stack", "test_command", "forge", "forge_url", "forge_repo", "forge_skip")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: .")
    parser.add_argument("--dry-run", action="store_true", help="show what would change; write nothing")
    parser.add_argument("--diff", action="store_true", help="a dry run that shows the text as well")
    parser.add_argument("--undo", action="store_true", help="take the adoption back")
    parser.add_argument("--defaults", action="store_true", help="accepted as in `new`; adopt never asks")
    parser.add_argument("--json", action="store_true", help="report everything as JSON")
    add_template_options(parser)


def run(args: argparse.Namespace) -> int:
    root: Path = args.folder
    if not root.is_dir():
        raise OcrewError("no such folder; start a project there with ocrew new", root)
    folder, dry_run, draft = Folder(root), args.dry_run or args.diff, None
    with locked(folder), Syncer(template_options(args)) as syncer:
        if not dry_run:
            recover(folder)
        if args.undo:
            outcome = undo(str(root), folder, dry_run, lambda: undo_setup(root))
        else:
            draft = plan_adoption(syncer, folder)
            outcome = outcome_of(str(root), draft, written=not dry_run)
        if draft and not dry_run:
            if repository_top(root) is None:
                git(root, "init", "--quiet", "--initial-branch=main")
            with applied(folder, outcome.changes):
                pass
            finish_setup(root, draft.value(ANSWERS_FILE), chosen=syncer.options.all_answers)

    detail = Detail(files=True, effects=args.json, diffs=args.diff or args.json, widenings=False)
    entries = [entry_for(outcome, detail)]
    if args.json:
        print_as_json(entries)
        return exit_status(entries)
    is_first = draft is not None and draft.original(ANSWERS_FILE) is None
    if draft and is_first:
        print_preview(draft)
    print_as_text(entries, detail)
    if draft and is_first and not dry_run:
        print_next_steps(root, draft.value(ANSWERS_FILE), committed=False)
    return exit_status(entries)


def print_preview(draft: Draft) -> None:
    answers = draft.value(ANSWERS_FILE)
    print(paint("Answers", "bold"), "(change one with -d KEY=VALUE)")
    for name in SHOWN_ANSWERS:
        if answers.get(name):
            print(f"  {name}: {yaml_text(answers[name])}")
        elif name == "test_command":
            print("  test_command: none found, so no tests will run; set one with -d test_command=...")
    settings = draft.value(".ocrew/settings.json") or {}
    print(paint("\nYour own agents keep their access, except that the guard lets none", "bold"))
    for limit in (
        "commit, tag, push, stash or rewrite history;",
        f"change {', '.join(settings.get('protected', ()))};",
        f"read keys or {', '.join(settings.get('secrets', {}).get('files', ()))}.",
    ):
        print(textwrap.fill(limit, 80, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False))
    print()
