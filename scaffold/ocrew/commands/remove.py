"""`ocrew remove`: take the crew out of a repository."""

import argparse
from pathlib import Path

from ocrew.leaving import Clone
from ocrew.sync_report import Detail, entry_for, exit_status, print_as_json, print_as_text
from ocrew_sync.adoption import above
from ocrew_sync.adoption.removal import Removal
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.git import ask_git
from ocrew_sync.merging.result import Note
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.outcome import Outcome, outcome_of
from ocrew_sync.planning.syncer import Options, Syncer
from ocrew_sync.project.folder import Folder
from ocrew_sync.writing.apply import applied, locked, recover


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="default: .")
    parser.add_argument("--dry-run", action="store_true", help="show what would change; write nothing")
    parser.add_argument("--diff", action="store_true", help="a dry run that shows the text as well")
    parser.add_argument("--json", action="store_true", help="report everything as JSON")


def run(args: argparse.Namespace) -> int:
    outcome = remove(args.folder, dry_run=args.dry_run or args.diff)
    detail = Detail(files=True, diffs=args.diff or args.json, widenings=False)
    entries = [entry_for(outcome, detail)]
    if args.json:
        print_as_json(entries)
    else:
        print_as_text(entries, detail)
        if outcome.status == "updated":
            print("\nThe crew is gone. Commit the changes; teammates then run ocrew remove in their clones.")
    return exit_status(entries)


def remove(root: Path, dry_run: bool) -> Outcome:
    if not root.is_dir():
        raise OcrewError("no such folder", root)
    folder, clone = Folder(root), Clone(root)
    with locked(folder), Syncer(Options({})) as syncer:
        if not dry_run:
            clone.require_person()
            recover(folder)
        removal = Removal(syncer, folder)
        if not removal.has_crew and not clone.has_traces():
            raise OcrewError("there is no crew here; name the folder that has .ocrew", root)
        draft = removal.plan()
        draft.notes += clone.notes(removal.set_aside)
        draft.notes += notes_on_required_checks(draft, clone)
        drafts_above = above.plan_taking_back(removal.adoption, clone.root)
        outcome = outcome_of(str(root), draft, written=not dry_run)
        reported = above.with_changes_above(outcome, drafts_above)
        if dry_run:
            return reported._replace(status="pending")
        for path in removal.set_aside:
            clone.keep(path, draft.original(path) or b"")
        with applied(folder, outcome.changes):
            above.take_back_above(drafts_above, clone.root)
        clone.clear()
    return reported._replace(status="updated")


def notes_on_required_checks(draft: Draft, clone: Clone) -> list[Note]:
    """A required check whose workflow is gone blocks every merge."""
    workflows = [path for path in draft.changes if path.endswith("/workflows/crew.yml")]
    if not workflows or not ask_git(clone.root, "remote"):
        return []
    advice = "if the branch protection requires the crew's checks, drop them there before you merge this"
    return [Note(workflows[0], advice)]
