"""Checks on a plan's tasks: the dependency graph, and the paths of tasks that may run together."""

from __future__ import annotations

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import product

from ocrew_guard.core.duties import Duties
from ocrew_guard.ledger.workflow_events import Assignment


def problems(duties: Duties, tasks: list[Assignment], done: set[str], strategy: str) -> list[str]:
    needs = {task.id: task.needs for task in tasks}
    unknown = []
    for task in tasks:
        unknown += [
            f"{task.id} needs {need}, which is no task. Add it, or take it out of `needs`."
            for need in task.needs
            if need not in needs
        ]
    if unknown:
        return unknown
    earlier: dict[str, set[str]] = {}
    try:
        for name in TopologicalSorter(needs).static_order():
            earlier[name] = set(needs[name]).union(*(earlier[need] for need in needs[name]))
    except CycleError as error:
        return [f"The dependencies form a cycle: {' needs '.join(reversed(error.args[1]))}. Break it."]
    open_tasks = [task for task in tasks if task.id not in done]
    if strategy == "serial" or len(open_tasks) < 2:
        return []
    return _parallel_problems(duties, open_tasks, earlier)


def _parallel_problems(duties: Duties, tasks: list[Assignment], earlier: dict[str, set[str]]) -> list[str]:
    found = []
    for task in tasks:
        if duties.is_author(task.owner) and not task.paths:
            found.append(f"{task.id} may run beside other tasks, so it must name its paths.")
    clashes = {}
    for one, other, path in _shared_paths(tasks):
        if one != other and one not in earlier[other] and other not in earlier[one]:
            clashes[" and ".join(sorted((one, other)))] = path
    for pair, path in clashes.items():
        found.append(f"{pair} may run together but share {path}. Split the paths, or let one need the other.")
    return found


def _shared_paths(tasks: list[Assignment]) -> Iterator[tuple[str, str, str]]:
    """Two tasks, and a path of the second that is, or lies in, one of the first's."""
    owners: dict[str, list[str]] = {}
    for task in tasks:
        for path in task.paths:
            owners.setdefault(path, []).append(task.id)
    for path, inner_owners in owners.items():
        parts = path.split("/")
        enclosing = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
        for outer in (".", *enclosing):
            for one, other in product(owners.get(outer, []), inner_owners):
                yield one, other, path
