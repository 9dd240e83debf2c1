"""What a failed gate means for the next delegations: how many rounds of fixes are left."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core.duties import Duties
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.board import Unit
from ocrew_guard.workflow import budget

MORE_ROUNDS = "Stop and tell the person what still fails; `ocrew guard raise --fix-rounds 1` allows more."


def fixed_by(duties: Duties, unit: Unit, role: str, task: str) -> list[str]:
    """The failed gates for which this delegation counts as a fix."""
    if not duties.is_author(role):
        return []
    return [gate for gate, loop in unit.loops.items() if task not in loop.first_attempts]


def objection(duties: Duties, unit: Unit, limit: int, role: str, task: str) -> str:
    for gate in fixed_by(duties, unit, role, task):
        loop = unit.loops[gate]
        reason = loop.why_over(limit)
        if reason and loop.begins_round(role):
            return f"The fix loop for the {gate} gate has ended: {reason}. {MORE_ROUNDS}"
    return ""


def what_follows(project: Project, gate: str) -> str:
    state = ledger.read(project)
    unit = state.unit(state.board(project.worktree).unit)
    loop = unit.loops.get(gate)
    if loop is None or loop.fixing:
        return ""
    limit = budget.of(project.settings, unit).fix_rounds
    reason = loop.why_over(limit)
    if reason:
        return f"The fix loop has ended: {reason}. {MORE_ROUNDS}"
    return f"Fix rounds left: {limit - loop.rounds}."
