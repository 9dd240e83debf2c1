"""Everything about one worktree's work. The state file and `ocrew status` both show this."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from ocrew_guard.core.records import encode
from ocrew_guard.delivery import gates
from ocrew_guard.ledger import kinds
from ocrew_guard.ledger.ballots import Ballot
from ocrew_guard.ledger.board import Board, LastCheckpoint, Task, Unit, Usage, add_usage
from ocrew_guard.ledger.events import Pause
from ocrew_guard.ledger.findings import Finding
from ocrew_guard.ledger.state import Claim, Override, State
from ocrew_guard.ledger.workflow_events import Escalation, ModelSwitched, Plan, Resolution
from ocrew_guard.personal import opt_out
from ocrew_guard.policy import claims, freeze
from ocrew_guard.workflow import budget, caps, forge_link, progress

FORMAT = 1


class TaskRow(NamedTuple):
    id: str
    status: str
    owner: str
    title: str
    paths: Sequence[str]
    needs: Sequence[str]
    result: str
    planned: bool


class BudgetRow(NamedTuple):
    preset: str
    used: int
    cap: int
    fix_rounds: int
    refused: int


class FixLoopRow(NamedTuple):
    gate: str
    rounds: int
    ended: str | None


class FindingRow(NamedTuple):
    id: str
    path: str
    line: int
    message: str
    status: str
    reporters: int


class BallotRow(NamedTuple):
    id: str
    question: str
    method: str
    options: list[str]
    voters: int
    votes: int
    closed: bool
    winner: str | None
    totals: dict[str, int] | None  # unseen until it is closed


class EscalationRow(NamedTuple):
    raised: Escalation
    issue: forge_link.Issue


class Overview(NamedTuple):
    project: str
    worktree: str
    unit: str | None
    goal: str | None
    strategy: str | None
    reason: str | None
    plan: str | None
    plan_id: str | None
    issue: int | None
    tasks: list[TaskRow]
    gates: gates.Summary
    paused: Pause | None
    off: bool
    damage: str | None
    budget: BudgetRow
    spending: caps.Spending
    fix_loops: list[FixLoopRow]
    findings: list[FindingRow]
    ballots: list[BallotRow]
    claims: list[Claim]
    escalations: list[EscalationRow]
    decisions: list[Resolution]
    by_hand: list[str]
    overrides: list[Override]
    fallbacks: list[ModelSwitched]
    checkpoint: LastCheckpoint | None
    roles: Usage
    roles_ever: Usage
    run: progress.Progress | None


def build(project: Project, state: State) -> Overview:
    board = state.board(project.worktree)
    plan, unit = board.plan or Plan(id="", goal=""), state.unit(board.unit)
    limits = budget.of(project.settings, unit)
    issues, no_issue = forge_link.issues(project), forge_link.Issue()
    return Overview(
        project=project.root,
        worktree=project.worktree,
        unit=board.unit or None,
        goal=plan.goal or None,
        strategy=plan.strategy or None,
        reason=plan.reason or None,
        plan=plan.file or None,
        plan_id=plan.id or None,
        issue=plan.issue or issues.get(plan.id, no_issue).number,
        tasks=[_task(state, project.worktree, task) for task in board.tasks.values()],
        gates=gates.summary(project, state),
        paused=state.worktree(project.worktree).pause,
        off=opt_out.is_off(project),
        damage=ledger.damage(project, state) or None,
        budget=BudgetRow(*limits, refused=unit.refused),
        spending=caps.spending(project.settings, state, board.unit),
        fix_loops=_fix_loops(unit, limits.fix_rounds),
        findings=[_finding(board, finding) for finding in board.findings],
        ballots=[_ballot(ballot) for ballot in board.ballots.values()],
        claims=claims.live(state),
        escalations=[EscalationRow(one, issues.get(one.uid, no_issue)) for one in state.escalations.values()],
        decisions=board.decisions,
        by_hand=board.by_hand,
        overrides=state.overrides,
        fallbacks=state.model_switches,
        checkpoint=board.checkpoint,
        roles=_usage(board, unit),
        roles_ever=board.usage,
        run=progress.of(board.run),
    )


def as_json(overview: Overview) -> dict[str, Any]:
    """The output of `status --json`. It shows some events as the ledger stores them."""
    return {
        "format": FORMAT,
        **encode(overview),
        "paused": kinds.as_json(overview.paused) if overview.paused else None,
        "escalations": [_escalation_as_json(row) for row in overview.escalations],
        "overrides": [{**kinds.as_json(one.granted), "used": one.used} for one in overview.overrides],
        "fallbacks": [kinds.as_json(switch) for switch in overview.fallbacks],
    }


def _escalation_as_json(row: EscalationRow) -> dict[str, Any]:
    fields = encode(row.raised)
    del fields["body"], fields["session"]
    return {**fields, "issue": row.issue.number, "closed": row.issue.closed}


def _task(state: State, worktree: str, task: Task) -> TaskRow:
    asked, status = task.assignment, task.status
    if freeze.holding(state, worktree, asked.id):
        status = "frozen"
    elif status == "running" and not task.is_running():
        status = "interrupted"
    return TaskRow(
        asked.id, status, asked.owner, asked.title, asked.paths, asked.needs, task.result, task.planned
    )


def _fix_loops(unit: Unit, limit: int) -> list[FixLoopRow]:
    rows = []
    for gate, loop in unit.loops.items():
        ended = None if loop.fixing else loop.why_over(limit)
        rows.append(FixLoopRow(gate, loop.rounds, ended))
    return rows


def _finding(board: Board, finding: Finding) -> FindingRow:
    status = "blocking" if finding.blocking else "minor"
    if board.is_dismissed(finding):
        status = "dismissed"
    return FindingRow(finding.id, finding.path, finding.line, finding.message, status, len(finding.reporters))


def _ballot(ballot: Ballot) -> BallotRow:
    outcome = ballot.tally()
    totals = outcome.totals if outcome.closed else None
    return BallotRow(*ballot.terms, len(ballot.votes), outcome.closed, outcome.winner, totals)


def _usage(board: Board, unit: Unit) -> Usage:
    if not board.unit:
        return board.usage
    usage: Usage = {}
    add_usage(usage, unit.usage)
    add_usage(usage, board.planning_usage)
    return usage
