"""The status of many projects, as a table or as JSON."""

from functools import partial
from pathlib import Path
from typing import Any

from ocrew import handover, output
from ocrew.inspecting import printable
from ocrew.plain_git import without_foreign_programs
from ocrew_guard.cli.status import report
from ocrew_guard.core.errors import GuardError
from ocrew_sync.core.errors import OcrewError, describe
from ocrew_sync.core.workers import in_parallel
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.stored import read_stored
from ocrew_sync.planning.versions import Versions
from ocrew_sync.project.folder import Folder

Report = dict[str, Any]

HEADER = ("PROJECT", "VERSION", "HOUSE", "TASKS", "TESTS", "REVIEW", "AGENTS", "TOKENS", "ATTENTION")
STYLES = {"passed": "green", "approved": "green", "failed": "red", "changes": "red", "stale": "yellow"}


def show(projects: list[Path], audit: bool, as_json: bool) -> bool:
    """Returns whether every project could be read."""
    reading = in_parallel(partial(read, audit=audit), projects)
    reports = list(output.with_progress(reading, len(projects), "Reading"))
    if as_json:
        output.print_json({"projects": reports})
    else:
        output.print_table(HEADER, map(row, projects, reports), STYLES)
    return not any("error" in one for one in reports)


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
