"""`ocrew status`: one project in full, or a line for each of many."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from ocrew import handover, output
from ocrew.inspecting import printable, report_unreadable
from ocrew.plain_git import without_foreign_programs
from ocrew_guard.cli.status import report
from ocrew_guard.core.errors import GuardError
from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.core.workers import in_parallel
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.stored import read_stored
from ocrew_sync.planning.versions import Versions
from ocrew_sync.project.discovery import Search, enclosing_project, search
from ocrew_sync.project.folder import Folder

Report = dict[str, Any]

HEADER = ("PROJECT", "VERSION", "HOUSE", "TASKS", "TESTS", "REVIEW", "AGENTS", "TOKENS", "ATTENTION")
STYLES = {"passed": "green", "approved": "green", "failed": "red", "changes": "red", "stale": "yellow"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="projects, or folders of them (default: here)"
    )
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def read(root: Path, audit: bool) -> Report:
    """Whatever can be read of a project's versions and work. Failures go under "error"."""
    data: Report = {"project": str(root.resolve()), "versions": None}
    causes = []
    try:
        data["versions"] = read_versions(root)._asdict()
    except (OcrewError, OSError) as error:
        causes.append(describe(error))
    try:
        project = handover.open_project(root)
        with without_foreign_programs(project):
            data |= report(project, audit)
    except GuardError as error:
        causes.append(str(error))
    except (OcrewError, OSError) as error:
        causes.append(describe(error))
    if causes:
        data["error"] = " ".join("; ".join(causes).splitlines())
    return data


def read_versions(root: Path) -> Versions:
    return read_stored(Draft(Folder(root)), root).versions


def row(project: Path, data: Report) -> list[str]:
    labels = ["-", "-"]
    if data["versions"]:
        versions = Versions(**data["versions"])
        labels = [versions.template_label, versions.house_label]
    cells = [str(project), *labels, *work_cells(data)]
    return [printable(cell) for cell in cells]


def work_cells(data: Report) -> list[str]:
    if "error" in data:
        return ["-", "-", "-", "-", "-", data["error"]]
    tasks = tests = review = "-"
    statuses = [task["status"] for task in data["tasks"]]
    if statuses:
        tasks = f"{statuses.count('done')}/{len(statuses)}"
    gates, budget = data["gates"], data["budget"]
    if gates["paths"]:
        tests, review = gates["tests"], gates["review"]
    agents = f"{budget['used']}/{budget['cap']}"
    tokens = sum(used.get("input", 0) + used.get("output", 0) for used in data["roles"].values())
    return [tasks, tests, review, agents, f"{tokens:,}", ", ".join(needing_attention(data))]


def needing_attention(data: Report) -> list[str]:
    items = []
    if data["off"]:
        items.append("guard off")
    if data["paused"]:
        items.append("paused")
    counts = {
        "escalation": len(data["escalations"]),
        "closed issue": sum(bool(escalation["closed"]) for escalation in data["escalations"]),
        "interrupted task": sum(task["status"] == "interrupted" for task in data["tasks"]),
        "claim": len(data["claims"]),
        "override": len(data["overrides"]),
        "model fallback": len(data["fallbacks"]),
    }
    for noun, number in counts.items():
        if number:
            items.append(output.count(number, noun))
    return items


def find_projects(paths: list[str]) -> Search:
    """Without paths: the project that we are in, or else those below this folder."""
    if not paths:
        here = enclosing_project(Path())
        if here:
            return Search([here], [])
    return search(paths or ["."])


def run(args: argparse.Namespace) -> int:
    projects, closed = find_projects(args.paths)
    unreadable = report_unreadable(closed)
    if not projects:
        place = ", ".join(args.paths) or Path.cwd()
        raise OcrewError("no project with a crew; add one with `ocrew adopt`", place)
    flags = ["--audit"] if args.audit else []
    # A folder of projects gets the table, even while it holds only one.
    above_project = projects[0].resolve().parents
    is_folder = any(Path(path).resolve() in above_project for path in args.paths or ["."])
    if len(projects) == 1 and not args.json and (args.audit or not is_folder):
        return handover.run("status", *flags, root=projects[0])
    if args.audit and not args.json:
        raise OcrewError(f"found {len(projects)} projects; name one for --audit, or add --json")
    reading = in_parallel(partial(read, audit=args.audit), projects)
    reports = list(output.with_progress(reading, len(projects), "Reading"))
    if args.json:
        output.print_json({"projects": reports})
    else:
        output.print_table(HEADER, map(row, projects, reports), STYLES)
    return int(bool(unreadable) or any("error" in one for one in reports))
