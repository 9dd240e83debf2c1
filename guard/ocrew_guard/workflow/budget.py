"""Budget arithmetic: how many subagents a unit of work may still start, and for whom."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ocrew_guard.core.settings import Settings
from ocrew_guard.workflow.state import CLOSERS


class Budget(NamedTuple):
    preset: str
    used: int
    cap: int
    fix_rounds: int


def of(settings: Settings, unit: dict[str, Any]) -> Budget:
    limits = settings.budgets[settings.budget]
    cap, rounds = limits.subagents + unit["more_subagents"], limits.fix_rounds + unit["more_rounds"]
    return Budget(settings.budget, unit["used"], cap, rounds)


def kept_from(role: str) -> tuple[str, ...]:
    """The roles that keep a slot which `role` may not take: those that a run still needs after it."""
    return CLOSERS[CLOSERS.index(role) + 1 :] if role in CLOSERS else CLOSERS


def may_start(role: str, used: int, cap: int) -> bool:
    return cap - used > len(kept_from(role))


def slots_needed(roles: Iterable[str]) -> int:
    """The slots that one delegation to each of `roles` takes, with those kept for finishing."""
    wanted = Counter(roles)
    kept = {closer for role in wanted for closer in kept_from(role)}
    return sum(wanted.values()) + len(kept - set(wanted))
