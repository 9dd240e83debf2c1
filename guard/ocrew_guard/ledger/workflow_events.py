"""The events of conversations, plans, budgets, ballots, escalations and checkpoints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ocrew_guard.core.processes import Process
from ocrew_guard.ledger.kinds import WorktreeName, event

Method = Literal["jury", "majority"]


@event("prompt")
class Prompted(NamedTuple):
    role: str
    session: str
    command: str
    may_resolve: list[str]
    new_goal: bool


@event("command.ended")
class CommandEnded(NamedTuple):
    session: str


@event("authority.spent")
class AuthoritySpent(NamedTuple):
    session: str


@event("unit.opened")
class UnitOpened(NamedTuple):
    unit: str
    continues: bool


@event("work.started")
class WorkStarted(NamedTuple):
    name: str
    branch: str
    base: str
    top: str
    worktree: str
    unit: str


@event("work.finished")
class WorkFinished(NamedTuple):
    name: str
    worktree: str
    branch_kept: bool


@event("spawn")
class Spawned(NamedTuple):
    role: str
    session: str
    parent: str
    process: Process
    unit: str = ""  # blank for a subagent of the person's own agent
    task: str = ""
    ballot: str = ""
    fixes: Sequence[str] = ()  # the failed gates for which it counts as a fix


@event("spawn.refused")
class SpawnRefused(NamedTuple):
    role: str
    unit: str
    reason: str


@event("handoff")
class HandedOff(NamedTuple):
    role: str
    session: str


@event("usage")
class TokensUsed(NamedTuple):
    role: str
    session: str
    model: str
    tokens: dict[str, int]
    cost: float | None = None  # in dollars, where OpenCode knows the model's prices


@event("budget.raised")
class BudgetRaised(NamedTuple):
    unit: str
    subagents: int
    fix_rounds: int
    by: str
    tokens: int = 0
    minutes: int = 0


class Plan(NamedTuple):
    id: str
    goal: str
    strategy: str = ""
    reason: str = ""
    epic: int = 0
    issue: int = 0
    file: str = ""


class Assignment(NamedTuple):
    """What a task asks for, and of whom."""

    id: str
    owner: str = ""
    title: str = ""
    paths: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    acceptance: str = ""


@event("plan")
class Planned(NamedTuple):
    plan: Plan
    tasks: list[Assignment]
    done: list[str]
    unit: str


@event("by_hand")
class ChecksByHand(NamedTuple):
    by_hand: list[str]


@event("report")
class Reported(NamedTuple):
    role: str
    session: str
    task: str | None
    status: str
    summary: str
    by_hand: list[str]


@event("ballot")
class BallotOpened(NamedTuple):
    id: str
    question: str
    method: Method
    options: list[str]
    voters: int


@event("vote")
class Voted(NamedTuple):
    ballot: str
    role: str
    session: str
    points: dict[str, int]
    reason: str


@event("escalation")
class Escalation(NamedTuple):
    id: str
    uid: str  # names it on the forge, where other clones have an E1 too
    title: str
    question: str
    paths: list[str]
    tasks: list[str]
    plan: str
    body: str  # the state does not keep it
    role: str
    session: str
    options: Sequence[str] = ()
    at: float = 0
    worktree: WorktreeName = ""


@event("resolution")
class Resolution(NamedTuple):
    id: str
    decision: str
    resume: str
    file: str
    by: str


@event("publish")
class Published(NamedTuple):
    """Something for the forge: a plan, an escalation or a resolution."""

    topic: str
    id: str
    title: str
    body: str
    branch: str = ""
    plan: str | None = None
    epic: int | None = None
    issue: int | None = None
    design: str | None = None
    unrevised: bool | None = None
    at: float = 0


@event("checkpoint")
class CheckpointSaved(NamedTuple):
    commit: str
    ref: str
    label: str
    left_out: list[str]


@event("checkpoint.failed")
class CheckpointFailed(NamedTuple):
    label: str
    reason: str


@event("restore")
class CheckpointRestored(NamedTuple):
    commit: str
    undo: str
    paths: list[str]
    by: str


@event("fallback")
class ModelSwitched(NamedTuple):
    to: str = ""
    reason: str = ""
    pause: float | None = None
    role: str | None = None
    session: str | None = None
    at: float = 0
    worktree: WorktreeName = ""
