"""The caps that end a runaway turn: tokens, time, and one failing call that is repeated."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.records import EMPTY
from ocrew_guard.core.settings import SHARED, Settings
from ocrew_guard.ledger.board import Session, Unit
from ocrew_guard.ledger.spending import Cap, CapReached
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import Reported, TokensUsed

# By model, the tokens of each kind, and their price in dollars as "cost".
ModelUsage = Mapping[str, dict[str, float]]


class Readings(NamedTuple):
    """How far a turn has come, as the plugin measures it."""

    usage: ModelUsage = EMPTY  # since the last readings
    tokens: int = 0
    seconds: int = 0
    repeats: int = 0  # how often one call has failed with nothing changed in between
    call: str = ""  # that call's tool


class Allowance(NamedTuple):
    """The readings at which a turn ends."""

    tokens: int
    seconds: float
    repeats: int


class Verdict(NamedTuple):
    stop: str = ""  # why the turn must end now
    allowed: Allowance | None = None  # None if the session is outside budgets


def tokens_used(unit: Unit) -> int:
    total = 0
    for counts in unit.usage.values():
        total += sum(counts.values()) - counts.get("agents", 0)
    return total


def tokens_allowed(settings: Settings, unit: Unit) -> int:
    return settings.budgets[settings.budget].tokens + unit.more_tokens


def minutes_allowed(settings: Settings, unit: Unit) -> float:
    return settings.budgets[settings.budget].minutes + unit.more_minutes


def tokens_spent(settings: Settings, unit: Unit) -> str:
    """Why no subagent may work on this unit any more, or nothing."""
    used, allowed = tokens_used(unit), tokens_allowed(settings, unit)
    if used < allowed:
        return ""
    return (
        f"The {settings.budget} budget allows {allowed:,} tokens and {used:,} are used. "
        "To go on, the person runs `ocrew guard raise --tokens N`."
    )


def record_usage(tx: ledger.Transaction, actor: Actor, usage: ModelUsage) -> None:
    for model, amounts in usage.items():
        tokens = {kind: int(count) for kind, count in amounts.items() if kind != "cost"}
        tx.append(TokensUsed(actor.role, actor.session, model, tokens, amounts.get("cost") or None))


def judge(project: Project, actor: Actor, readings: Readings) -> Verdict:
    with ledger.transaction(project) as tx:
        record_usage(tx, actor, readings.usage)
        session = tx.state.session(actor.session)
        in_a_budget = bool(session.unit) if actor.parent else actor.role in project.settings.roles
        if not in_a_budget:
            return Verdict()
        allowed = _allowance(project.settings, tx.state, session, readings)
        cap = _reached(readings, allowed)
        if cap is None:
            return Verdict(allowed=allowed)
        cause = _cause(project.settings, tx.state, session, cap, readings)
        reason = f"The turn of {actor.role} was ended, and its work is checkpointed. {cause}"
        tx.append(CapReached(actor.role, actor.session, cap, reason))
        task = tx.state.board(project.worktree).tasks.get(session.task)
        if task and task.status == "running":
            summary = f"Ended by the cap on {cap}."
            tx.append(Reported(actor.role, actor.session, session.task, "partial", summary, []))
    return Verdict(reason, allowed)


def _allowance(settings: Settings, state: State, session: Session, readings: Readings) -> Allowance:
    unit = state.unit(session.unit)
    tokens = tokens_allowed(settings, unit)
    # A conversation is judged by its own turn, so that the lead can still tell the person of a spent budget.
    if session.parent:
        tokens += readings.tokens - tokens_used(unit)
    return Allowance(tokens, minutes_allowed(settings, unit) * 60, settings.budgets[settings.budget].repeats)


def _reached(readings: Readings, allowed: Allowance) -> Cap | None:
    if readings.tokens >= allowed.tokens:
        return "tokens"
    if readings.repeats >= allowed.repeats:
        return "repeats"
    if readings.seconds >= allowed.seconds:
        return "minutes"
    return None


def _cause(settings: Settings, state: State, session: Session, cap: Cap, readings: Readings) -> str:
    """What happened, and the way on."""
    unit = state.unit(session.unit)
    if cap == "repeats":
        cause = f"It made the same failing {readings.call} call {readings.repeats} times."
        if session.parent:
            return f"{cause} Send a brief with another approach, or tell the person what is in the way."
        return f"{cause} Send a prompt with another approach."
    if cap == "minutes":
        cause = f"The {settings.budget} budget allows a turn {minutes_allowed(settings, unit):g} minutes."
        if session.parent:
            return (
                f"{cause} Send the rest in smaller tasks, or the person runs `ocrew guard raise --minutes N`."
            )
    elif session.parent:
        return tokens_spent(settings, unit)
    else:
        cause = f"The {settings.budget} budget allows {tokens_allowed(settings, unit):,} tokens."
    return (
        f"{cause} Send another prompt to go on. The number is `budgets.{settings.budget}.{cap}` in {SHARED}."
    )


class SessionRow(NamedTuple):
    session: str
    role: str
    task: str
    tokens: int
    cost: float | None  # in dollars, where OpenCode knows the model's prices
    stopped: str | None  # why a cap ended its last turn


class Spending(NamedTuple):
    """What a unit of work has used, as the status shows it."""

    tokens: int
    tokens_allowed: int
    cost: float | None
    sessions: list[SessionRow]


def spending(settings: Settings, state: State, unit_name: str) -> Spending:
    rows = []
    for name, session in state.sessions.items():
        if unit_name and session.unit == unit_name:
            task, cost = session.task or session.ballot, round(session.cost, 6) or None
            rows.append(SessionRow(name, session.role, task, session.tokens, cost, session.stopped or None))
    unit = state.unit(unit_name)
    total = round(sum(row.cost or 0 for row in rows), 6)
    return Spending(tokens_used(unit), tokens_allowed(settings, unit), total or None, rows)
