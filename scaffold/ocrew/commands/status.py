"""`ocrew status`: one project in full, or a line for each of many. Each project's own guard answers."""

import argparse
import json
from pathlib import Path
from typing import Any

from ocrew import handover, output
from ocrew_sync.discovery import find_projects
from ocrew_sync.errors import OcrewError

Report = dict[str, Any]

HEADER = ("PROJECT", "TASKS", "TESTS", "REVIEW", "AGENTS", "TOKENS", "ATTENTION")
STYLES = {"passed": "green", "approved": "green", "failed": "red", "changes": "red", "stale": "yellow"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", default=["."], metavar="PATH", help="projects, or folders of them"
    )
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def report(project: Path, *flags: str) -> Report:
    done = handover.capture(project.resolve(), "status", "--json", *flags)
    if done.returncode:
        cause = done.stderr.strip().splitlines() or ["the guard did not answer"]
        return {"project": str(project.resolve()), "error": cause[-1]}
    answer: Report = json.loads(done.stdout)
    return answer


def row(project: Path, data: Report) -> list[str]:
    if "error" in data:
        return [str(project), *"-" * (len(HEADER) - 2), data["error"]]
    statuses = [task["status"] for task in data["tasks"]]
    counts = {
        "escalation": len(data["escalations"]),
        "interrupted task": statuses.count("interrupted"),
        "claim": len(data["claims"]),
        "override": len(data["overrides"]),
        "model fallback": len(data["fallbacks"]),
    }
    attention = ["paused"] * bool(data["paused"]) + [output.count(n, noun) for noun, n in counts.items() if n]
    gates = data["gates"]
    return [
        str(project),
        f"{statuses.count('done')}/{len(statuses)}" if statuses else "-",
        *((gates["tests"], gates["review"]) if gates["paths"] else "--"),
        f"{data['budget']['used']}/{data['budget']['cap']}",
        f"{sum(used.get('input', 0) + used.get('output', 0) for used in data['roles'].values()):,}",
        ", ".join(attention),
    ]


def run(args: argparse.Namespace) -> int:
    projects = find_projects(args.paths)
    if not projects:
        raise OcrewError("no project with a crew; add one with `ocrew adopt`", ", ".join(args.paths))
    flags = ["--audit"] if args.audit else []
    if len(projects) == 1 and not args.json:
        return handover.run("status", *flags, root=projects[0])
    if args.audit and not args.json:
        raise OcrewError(f"found {len(projects)} projects; name one for --audit, or add --json")
    if len(projects) == 1:
        reports = [report(projects[0], *flags)]
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor() as pool:
            answers = pool.map(lambda project: report(project, *flags), projects)
            reports = list(output.with_progress(answers, len(projects), "Reading"))
    if args.json:
        output.print_json({"projects": reports})
    else:
        output.print_table(HEADER, map(row, projects, reports), STYLES)
    return int(any("error" in one for one in reports))
