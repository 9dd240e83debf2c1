"""The workflow's part of the state.

A *board* is what one worktree works on: its plan, tasks, ballots and findings. A *unit* is what a budget
is counted on. A *session* is a person's conversation or a subagent.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ocrew_guard.core import processes
from ocrew_guard.ledger.ballots import Ballot
from ocrew_guard.ledger.findings import Finding
from ocrew_guard.ledger.fix_loop import FixLoop
from ocrew_guard.ledger.runs import Run
from ocrew_guard.ledger.workflow_events import Assignment, Plan, Resolution, WorkStarted

# By role, how many agents were started and how many tokens of each kind they used.
Usage = dict[str, dict[str, int]]


def add_usage(usage: Usage, more: Usage) -> None:
    for role, amounts in more.items():
        totals = usage.setdefault(role, {})
        for name, amount in amounts.items():
            totals[name] = totals.get(name, 0) + amount


@dataclass
class Session:
    role: str = ""
    unit: str = ""
    tokens: int = 0
    cost: float = 0  # in dollars
    stopped: str = ""  # why a cap ended its last turn
    # Of a person's conversation:
    command: str = ""
    may_resolve: list[str] = field(default_factory=list)
    # Of a subagent:
    parent: str = ""
    task: str = ""
    ballot: str = ""
    has_worked: bool = False


@dataclass
class Unit:
    subagents_used: int = 0
    refused: int = 0
    more_subagents: int = 0
    more_rounds: int = 0
    more_tokens: int = 0
    more_minutes: int = 0
    authored: bool = False
    committed: bool = False
    loops: dict[str, FixLoop] = field(default_factory=dict)  # by the gate that failed
    usage: Usage = field(default_factory=dict)


@dataclass
class Task:
    assignment: Assignment
    planned: bool
    status: str = "pending"
    result: str = ""
    session: str = ""
    process: processes.Process | None = None  # of OpenCode, while a subagent works on it

    def is_running(self) -> bool:
        return self.process is not None and processes.alive(self.process)


class LastCheckpoint(NamedTuple):
    at: float
    commit: str | None = None
    left_out: list[str] | None = None
    reason: str | None = None  # why it failed


@dataclass
class Board:
    unit: str = ""
    work: WorkStarted | None = None
    plan: Plan | None = None
    plan_unit: str = ""
    tasks: dict[str, Task] = field(default_factory=dict)
    ballots: dict[str, Ballot] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    reviewed: dict[str, str] = field(default_factory=dict)  # the digests that the findings are about
    by_hand: list[str] = field(default_factory=list)
    checkpoint: LastCheckpoint | None = None
    run: Run | None = None
    decisions: list[Resolution] = field(default_factory=list)
    usage: Usage = field(default_factory=dict)
    planning_usage: Usage = field(default_factory=dict)  # spent before there was a unit to count it on

    @property
    def plan_id(self) -> str:
        return self.plan.id if self.plan else ""

    @property
    def goal_unit(self) -> str:
        """The unit that pays for the goal in hand."""
        return self.plan_unit if self.plan else self.unit

    def clear_goal(self) -> None:
        self.plan = None
        self.plan_unit = ""
        self.tasks = {}
        self.ballots = {}
        self.findings = []
        self.reviewed = {}
        self.by_hand = []

    def unfinished(self) -> list[str]:
        return [name for name, task in self.tasks.items() if task.planned and task.status != "done"]

    def is_dismissed(self, finding: Finding) -> bool:
        ballot = self.ballots.get(finding.id)
        return ballot is not None and ballot.tally().winner == "dismiss"

    def blocking_findings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.blocking and not self.is_dismissed(finding)]
