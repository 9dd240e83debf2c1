"""`ocrew adopt`: add the crew to existing repositories."""

import argparse
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ocrew.commands import sync_fleet
from ocrew.creation import finish_setup, undo_setup
from ocrew.next_steps import print_next_steps
from ocrew.options import add_template_options, template_options
from ocrew.output import paint, with_progress
from ocrew.sync_report import Detail, Entry, entry_for, exit_status, print_as_json, print_as_text
from ocrew_sync.adoption import above
from ocrew_sync.adoption.plan import plan_adoption
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import git
from ocrew_sync.core.workers import in_parallel
from ocrew_sync.documents.spelling import yaml_text
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import Adoption, read_adoption
from ocrew_sync.planning.outcome import Outcome, failure, outcome_of
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import repository_top
from ocrew_sync.project.folder import Folder
from ocrew_sync.writing.apply import applied, locked, recover
from ocrew_sync.writing.undo import undo

BRANCH = "ocrew/adopt"
SHOWN_ANSWERS = ("stack", "test_command", "forge", "forge_url", "forge_repo", "forge_skip")


class Adopted(NamedTuple):
    """`first_plan` is there only if the folder had no crew before."""

    outcome: Outcome
    first_plan: Draft | None = None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="DIR", help="one or more folders (default: .)")
    parser.add_argument("--dry-run", action="store_true", help="show what would change; write nothing")
    parser.add_argument("--diff", action="store_true", help="a dry run that shows the text as well")
    parser.add_argument("--undo", action="store_true", help="take the adoption back")
    parser.add_argument("--defaults", action="store_true", help="accepted as in `new`; adopt never asks")
    parser.add_argument("--json", action="store_true", help="report everything as JSON")
    add_template_options(parser)
    group = sync_fleet.add_arguments(parser, BRANCH)
    group.add_argument("--branch", metavar="NAME", help="the branch of the pull requests")


def run(args: argparse.Namespace) -> int:
    dry_run = args.dry_run or args.diff
    detail = Detail(files=True, effects=args.json, diffs=args.diff or args.json, widenings=False)
    if sync_fleet.is_wanted(args) or args.branch:
        return sync_fleet.adopt(args, template_options(args), detail._replace(files=dry_run), dry_run, BRANCH)
    # OpenCode applies a project's rules to the projects inside it too, so sorting puts the outer one first.
    by_place = {path.resolve(): path for path in args.paths or [Path()]}
    roots = [by_place[place] for place in sorted(by_place)]
    for root in roots:
        if not root.is_dir():
            raise OcrewError("no such folder; start a project there with ocrew new", root)

    first_plan = None
    with Syncer(template_options(args)) as syncer:

        def adopt_one_of_many(root: Path) -> Entry:
            """One folder that fails does not stop the others."""
            try:
                return entry_for(adopt(root, syncer, dry_run, args.undo).outcome, detail)
            except (OcrewError, OSError) as error:
                return entry_for(failure(str(root), error), detail)

        if len(roots) == 1:
            outcome, first_plan = adopt(roots[0], syncer, dry_run, args.undo)
            entries = [entry_for(outcome, detail)]
        else:
            entries = list(with_progress(for_each(roots, adopt_one_of_many), len(roots), "Adopting"))
    if args.json:
        print_as_json(entries)
        return exit_status(entries)
    if first_plan:
        print_preview(first_plan)
    print_as_text(entries, detail)
    if first_plan and not dry_run:
        print_next_steps(roots[0], first_plan.value(first_plan.answers_file), committed=False)
    return exit_status(entries)


def for_each(roots: list[Path], work: Callable[[Path], Entry]) -> Iterator[Entry]:
    """On several cores, unless some folders share a repository or lie inside one another."""
    tops = {repository_top(root) or root.resolve() for root in roots}
    if len(tops) < len(roots) or any(tops.intersection(top.parents) for top in tops):
        yield from map(work, roots)
        return
    # The first shows a wrong call before any other is touched, and opens the template for all.
    yield work(roots[0])
    yield from in_parallel(work, roots[1:])


def adopt(root: Path, syncer: Syncer, dry_run: bool, is_undo: bool) -> Adopted:
    folder = Folder(root)
    real_root = Path(folder.root)
    with locked(folder):
        if not dry_run:
            recover(folder)
        if is_undo:
            return Adopted(undo_adoption(root, folder, dry_run))
        draft = plan_adoption(syncer, folder, real_root)
        drafts_above = above.plan_edits_above(draft, real_root)
        outcome = outcome_of(str(root), draft, written=not dry_run)
        if not dry_run:
            if repository_top(root) is None:
                git(root, "init", "--quiet", "--initial-branch=main")
            with applied(folder, outcome.changes):
                above.write_above(drafts_above, real_root)
            finish_setup(root, draft.value(draft.answers_file), chosen=syncer.options.all_answers)
    outcome = above.with_changes_above(outcome, drafts_above)
    if draft.original(draft.answers_file) is not None:
        return Adopted(outcome)
    return Adopted(outcome, first_plan=draft)


def undo_adoption(root: Path, folder: Folder, dry_run: bool) -> Outcome:
    drafts_above = above.plan_taking_back(read_adoption(Draft(folder)) or Adoption(), Path(folder.root))

    def before_crew_goes() -> None:
        undo_setup(root)
        above.take_back_above(drafts_above, Path(folder.root))

    return above.with_changes_above(undo(str(root), folder, dry_run, before_crew_goes), drafts_above)


def print_preview(draft: Draft) -> None:
    answers = draft.value(draft.answers_file)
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
