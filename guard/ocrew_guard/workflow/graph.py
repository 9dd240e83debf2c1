"""Checks on a plan's tasks: the dependency graph, and the paths of tasks that may run together."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from ocrew_guard.workflow.state import Record, is_author


def _shared_paths(tasks: list[Record]) -> Iterator[tuple[str, str, str]]:
    """Two tasks, and a path of the second that is, or lies in, one of the first's."""
    owners: dict[str, list[str]] = {}
    for task in tasks:
        for path in task["paths"]:
            owners.setdefault(path, []).append(task["id"])
    for path, inner in owners.items():
        parts = path.split("/")
        for outer in (".", *("/".join(parts[:end]) for end in range(1, len(parts) + 1))):
            yield from (
                (one, other, path) for one in owners.get(outer, ()) for other in inner if one != other
            )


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
    clashes = {
        " and ".join(sorted((one, other))): path
        for one, other, path in _shared_paths(open_tasks)
        if one not in earlier[other] and other not in earlier[one]
    }
    return found + [
        f"{pair} may run together but share {path}. Split the paths, or let one need the other."
        for pair, path in clashes.items()
    ]
