"""What a gate's result means for the pipeline: the fix loop, and findings that await a quorum."""

from __future__ import annotations

from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import ledger
from ocrew_guard.workflow import budget, findings, fixloop
from ocrew_guard.workflow.state import Record, board_of, is_author, unit_of

MORE_ROUNDS = "Stop and tell the person what still fails; `ocrew guard raise --fix-rounds 1` allows more."


def fixed_by(unit: Record, role: str, task: str) -> list[str]:
    """The failed gates for which this delegation counts as a fix."""
    return [gate for gate, loop in unit["loops"].items() if is_author(role) and task not in loop["ahead"]]


def objection(unit: Record, limit: int, role: str, task: str) -> str:
    for gate in fixed_by(unit, role, task):
        loop = unit["loops"][gate]
        reason = fixloop.begins_round(loop, role) and fixloop.why_over(loop, limit)
        if reason:
            return f"The fix loop for the {gate} gate has ended: {reason}. {MORE_ROUNDS}"
    return ""


def what_follows(project: Project, gate: str) -> str:
    flow = ledger.read(project)["workflow"]
    unit = unit_of(flow, board_of(flow, project.tree)["unit"])
    loop = unit["loops"].get(gate)
    if loop is None or loop["fixing"]:
        return ""
    limit = budget.of(project.settings, unit).fix_rounds
    reason = fixloop.why_over(loop, limit)
    if reason:
        return f"The fix loop has ended: {reason}. {MORE_ROUNDS}"
    return f"Fix rounds left: {limit - loop['rounds']}."


def disputed(project: Project, flow: Record) -> list[str]:
    """On the thorough budget, one reviewer's approval does not outvote another's blocking finding."""
    board = board_of(flow, project.tree)
    names = [finding["id"] for finding in findings.standing(board)]
    still_failing = "review" in unit_of(flow, board["unit"])["loops"]
    if project.settings.budget != "thorough" or still_failing or not names:
        return []
    return [
        f"Blocking findings stand: {listed(names)}. Have them fixed and reviewed, or put each to a quorum "
        f"by delegating with `Ballot: {names[0]}`."
    ]
