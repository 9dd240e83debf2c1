"""Show who may make one call, in each of several projects."""

from pathlib import Path
from typing import Any

from ocrew.explaining.rules import ACTION_STYLES, rule_as_json, rule_place
from ocrew.inspecting import printable, shown_path
from ocrew.output import count, print_table
from ocrew_sync.permissions.callers import Caller


def callers_as_json(callers: list[Caller], root: Path) -> dict[str, Any]:
    agents = {}
    for caller in callers:
        agents[caller.agent] = {
            "outcome": caller.outcome,
            "opencode": {str(major): outcome for major, outcome in caller.by_major.items()},
            "rule": caller.rule and rule_as_json(caller.rule, root),
            "guard": caller.refusal,
            "through": caller.through,
        }
    return agents


def print_callers(callers_by_project: dict[Path, list[Caller]]) -> None:
    rows = []
    open_projects = 0
    for root, callers in callers_by_project.items():
        project = shown_path(root)
        able = [caller for caller in callers if caller.outcome != "deny" or caller.through]
        if able:
            open_projects += 1
            rows += [(project, caller.agent, *_answer(caller, root)) for caller in able]
        else:
            rows.append((project, "(every agent)", "deny", ""))
    printed = [list(map(printable, row)) for row in rows]
    print_table(("project", "agent", "answer", "by"), printed, ACTION_STYLES)
    projects = count(len(callers_by_project), "project")
    print(f"\nSome agent may make this call in {open_projects} of {projects}.")


def _answer(caller: Caller, root: Path) -> tuple[str, str]:
    if caller.through:
        return "delegated", ", ".join(caller.through)
    place = rule_place(caller.rule, root)
    majors = [major for major, outcome in caller.by_major.items() if outcome == caller.outcome]
    if len(majors) < len(caller.by_major):
        place += f" (OpenCode {majors[0]} only)"
    return caller.outcome, place
