"""Show agents against abilities."""

from pathlib import Path
from typing import Any

from ocrew.explaining.rules import rule_as_json, rule_place
from ocrew.inspecting import printable, shown_path
from ocrew.output import paint, print_table
from ocrew_sync.permissions.matrix import ABILITIES, Matrix
from ocrew_sync.permissions.searches import Reach

LEVEL_STYLES = {"yes": "bold", "ask": "yellow", "indirect": "yellow", "delegated": "cyan", "no": "dim"}
LEGEND = "indirect: through a shell or a search.  delegated: through another agent."


def matrix_as_json(matrix: Matrix, root: Path) -> dict[str, Any]:
    agents = {}
    for name, row in matrix.items():
        agents[name] = {ability: _reach_as_json(reach, root) for ability, reach in row.items()}
    return agents


def _reach_as_json(reach: Reach, root: Path) -> dict[str, Any]:
    return {
        "level": reach.level,
        "call": reach.call and reach.call._asdict(),
        "rule": reach.rule and rule_as_json(reach.rule, root),
        "through": reach.through,
    }


def print_matrices(matrices: dict[Path, Matrix], ability: str | None, name_projects: bool) -> None:
    """With `ability`, each row also shows a call and the rule that allows it."""
    header = ["project", "agent", *ABILITIES]
    if ability:
        header = ["project", "agent", ability, "call", "rule"]
    rows = []
    for root, matrix in matrices.items():
        project = printable(shown_path(root))
        for name, row in matrix.items():
            cells = [project, printable(name), *(reach.level for reach in row.values())]
            if ability:
                cells += map(printable, _evidence(row[ability], root))
            rows.append(cells)
    if ability and not rows:
        print(f"No agent has the ability `{ability}`.")
        return
    if not name_projects:
        header, rows = header[1:], [cells[1:] for cells in rows]
    print_table(header, rows, LEVEL_STYLES)
    print(paint(f"\n{LEGEND}", "dim"))


def _evidence(reach: Reach, root: Path) -> list[str]:
    call = f"{reach.through}: {reach.call}" if reach.through else str(reach.call)
    return [call, rule_place(reach.rule, root)]
