"""Budget arithmetic: how many subagents a unit of work may still start, and for whom."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ocrew_guard.core.duties import Duties
from ocrew_guard.core.settings import Settings
from ocrew_guard.ledger.board import Unit

# Stands for the role of a voter, who finishes nothing and so takes no kept slot.
VOTER = ""


class Budget(NamedTuple):
    preset: str
    used: int
    cap: int
    fix_rounds: int


def of(settings: Settings, unit: Unit) -> Budget:
    limits = settings.budgets[settings.budget]
    cap = limits.subagents + unit.more_subagents
    return Budget(settings.budget, unit.subagents_used, cap, limits.fix_rounds + unit.more_rounds)


def kept_from(duties: Duties, role: str) -> tuple[str, ...]:
    """The roles that keep a slot which `role` may not take: those that a run still needs after it."""
    closers = duties.closers
    if role in closers:
        return closers[closers.index(role) + 1 :]
    return closers


def may_start(duties: Duties, role: str, used: int, cap: int) -> bool:
    return cap - used > len(kept_from(duties, role))


def slots_needed(duties: Duties, roles: Sequence[str]) -> int:
    """The slots that one delegation to each of `roles` takes, with those kept for finishing."""
    kept = {closer for role in roles for closer in kept_from(duties, role)}
    return len(roles) + len(kept.difference(roles))
