"""Checks on a plan's tasks: the dependency graph, and the paths of tasks that may run together."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from itertools import combinations

from .. import paths
from .state import Record, is_author


def problems(tasks: list[Record], strategy: str) -> list[str]:
    needs = {task["id"]: task["needs"] for task in tasks}
    unknown = [
        f"{name} needs {need}, which is no task."
        for name in needs
        for need in needs[name]
        if need not in needs
    ]
    if unknown:
        return unknown
    earlier: dict[str, set[str]] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            earlier[name] = set(needs[name]).union(*(earlier[need] for need in needs[name]))
    except CycleError as error:
        return [f"The dependencies form a cycle: {' needs '.join(reversed(error.args[1]))}."]
    if strategy == "serial":
        return []
    open_tasks = [task for task in tasks if not task.get("done")]
    found = [
        f"{task['id']} may run beside other tasks, so it must name its paths."
        for task in open_tasks
        if is_author(task["owner"]) and not task["paths"] and len(open_tasks) > 1
    ]
    for one, other in combinations(open_tasks, 2):
        if one["id"] in earlier[other["id"]] or other["id"] in earlier[one["id"]]:
            continue
        shared = [max(a, b, key=len) for a in one["paths"] for b in other["paths"] if paths.overlap(a, b)]
        if shared:
            found.append(
                f"{one['id']} and {other['id']} may run together but share {shared[0]}. "
                "Split the paths, or let one need the other."
            )
    return found
