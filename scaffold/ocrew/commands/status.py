"""`ocrew status`: one project in full, or a line for each of many."""

import argparse
from pathlib import Path

from ocrew import handover
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.project.discovery import Search, enclosing_project, search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="projects, or folders of them (default: here)"
    )
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    here = None if args.paths else enclosing_project(Path())
    if here and not args.json:
        return show_in_full(here, args.audit)

    # Slow to import, and the usual call inside a project does not get here.
    from ocrew import fleet_status
    from ocrew.inspecting import report_unreadable

    places = args.paths or ["."]
    projects, closed = Search([here], []) if here else search(places)
    unreadable = report_unreadable(closed)
    if not projects:
        raise OcrewError(
            "no project with a crew; add one with `ocrew adopt`", ", ".join(args.paths) or Path.cwd()
        )
    # A folder of projects gets the table, even while it holds only one.
    is_folder = any(Path(place).resolve() in projects[0].resolve().parents for place in places)
    if len(projects) == 1 and not args.json and (args.audit or not is_folder):
        return show_in_full(projects[0], args.audit)
    if args.audit and not args.json:
        raise OcrewError(f"found {len(projects)} projects; name one for --audit, or add --json")
    all_read = fleet_status.show(projects, args.audit, args.json)
    return int(bool(unreadable) or not all_read)


def show_in_full(project: Path, audit: bool) -> int:
    if audit:
        return handover.run("status", "--audit", root=project)
    return handover.run("status", root=project)
