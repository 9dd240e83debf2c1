"""`ocrew status`: one project in full, or a line for each of many. Each project's own guard answers."""

import argparse
import json
import os
from pathlib import Path
from typing import Any

from ocrew import handover, output
from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.project.discovery import enclosing_project, find_projects

Report = dict[str, Any]

HEADER = ("PROJECT", "TASKS", "TESTS", "REVIEW", "AGENTS", "TOKENS", "ATTENTION")
STYLES = {"passed": "green", "approved": "green", "failed": "red", "changes": "red", "stale": "yellow"}
PROJECTS_IN_A_CALL = 25


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", metavar="PATH", help="projects, or folders of them (default: here)"
    )
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def ask(projects: list[Path], flags: list[str]) -> list[Report]:
    """One guard answers for projects whose guards are the same. If that fails, each answers for itself."""
    roots = [project.resolve() for project in projects]
    try:
        done = handover.capture(roots[0], "status", *flags, "--of", *map(str, roots))
        if not done.returncode:
            return list(json.loads(done.stdout))
        cause = (done.stderr.strip() or "the guard did not answer").splitlines()[-1].removeprefix("ocrew: ")
    except (OcrewError, OSError) as error:
        cause = describe(error)
    if len(projects) == 1:
        return [{"project": str(roots[0]), "error": cause}]
    return [report for project in projects for report in ask([project], flags)]


def guard_code(project: Path) -> tuple[bytes, ...]:
    code = []
    for folder, _, names in os.walk(project / handover.GUARD):
        for name in (name for name in names if name.endswith((".py", ".txt"))):
            try:
                with open(os.path.join(folder, name), "rb", buffering=0) as file:
                    code.append(file.read())
            except OSError:
                return (os.fsencode(project),)
    return tuple(sorted(code))


def ask_many(projects: list[Path], flags: list[str]) -> list[Report]:
    """Starting a guard costs far more than its answer, so projects with the same one share a start."""
    from concurrent.futures import ThreadPoolExecutor

    alike: dict[tuple[bytes, ...], list[Path]] = {}
    for project in projects:
        alike.setdefault(guard_code(project), []).append(project)
    calls = [
        group[start : start + PROJECTS_IN_A_CALL]
        for group in alike.values()
        for start in range(0, len(group), PROJECTS_IN_A_CALL)
    ]
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda call: dict(zip(call, ask(call, flags), strict=True)), calls)
        found: dict[Path, Report] = {}
        for answer in output.with_progress(answers, len(calls), "Reading"):
            found |= answer
    return [found[project] for project in projects]


def row(project: Path, data: Report) -> list[str]:
    if "error" in data:
        return [str(project), *"-" * (len(HEADER) - 2), data["error"]]
    statuses = [task["status"] for task in data["tasks"]]
    counts = {
        "escalation": len(data["escalations"]),
        "closed issue": sum(bool(one["closed"]) for one in data["escalations"]),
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
    here = None if args.paths else enclosing_project(Path())
    projects = [here] if here else find_projects(args.paths or ["."])
    if not projects:
        raise OcrewError(
            "no project with a crew; add one with `ocrew adopt`", ", ".join(args.paths) or Path.cwd()
        )
    flags = ["--audit"] if args.audit else []
    if len(projects) == 1 and not args.json:
        return handover.run("status", *flags, root=projects[0])
    if args.audit and not args.json:
        raise OcrewError(f"found {len(projects)} projects; name one for --audit, or add --json")
    reports = (ask if len(projects) == 1 else ask_many)(projects, flags)
    if args.json:
        output.print_json({"projects": reports})
    else:
        output.print_table(HEADER, map(row, projects, reports), STYLES)
    return int(any("error" in one for one in reports))
