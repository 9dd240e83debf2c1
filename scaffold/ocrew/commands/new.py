"""`ocrew new`: create a project with a crew."""

import argparse
import sys
from pathlib import Path

from ocrew.creation import create_project, finish_setup, refuse_occupied
from ocrew.next_steps import print_next_steps
from ocrew.options import add_template_options, template_options
from ocrew.output import print_json
from ocrew_sync.planning.syncer import Syncer
from ocrew_sync.project.discovery import ANSWERS_FILE, repository_top
from ocrew_sync.project.folder import NoFiles
from ocrew_sync.rendering.answers import Given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument("--defaults", action="store_true", help="ask nothing, even on a terminal")
    parser.add_argument("--json", action="store_true", help="report as JSON")
    add_template_options(parser)


def run(args: argparse.Namespace) -> int:
    target: Path = args.folder
    refuse_occupied(target)
    name = target.resolve().name
    with Syncer(template_options(args)) as syncer:
        asked = {}
        if sys.stdin.isatty() and sys.stdout.isatty() and not args.defaults:
            asked = ask(syncer, name)
        draft = syncer.plan_first(NoFiles(), target.resolve(), asked)
    create_project(target, draft.changes.values())
    answers = draft.value(ANSWERS_FILE)
    finish_setup(target, answers, chosen={*asked, *syncer.options.all_answers})
    if args.json:
        print_json({"path": str(target), "answers": answers, "files": list(draft.changes)})
        return 0
    print(f"Created {target} with its crew, git hooks and a first commit.")
    if outer := repository_top(target.resolve().parent):
        print(f"It is a repository of its own inside {outer}. For a subfolder of that one, use ocrew adopt.")
    print_next_steps(target, answers)
    return 0


def ask(syncer: Syncer, folder_name: str) -> dict[str, Given]:
    from ocrew_sync.rendering.stock_copier import render_with_copier  # Copier is slow to import

    template = syncer.first_template()
    render = render_with_copier(
        template.source, syncer.options.all_answers, {}, folder_name, template.kind_of, ask=True
    )
    return {name: Given(value) for name, value in render.answers.items()}
