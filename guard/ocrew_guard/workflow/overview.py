"""Everything about one worktree's work as plain data. The state file and `ocrew status` both show this."""

from __future__ import annotations

from ocrew_guard.core.project import Project
from ocrew_guard.delivery import gates
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import claims
from ocrew_guard.workflow import ballots, budget, delegation, findings, fixloop, freeze, records
from ocrew_guard.workflow.state import Record, add_usage_to, board_of, unit_of

FORMAT = 1


def _task(flow: Record, tree: str, name: str, task: Record) -> Record:
    status = task["status"]
    if freeze.holding(flow, tree, name):
        status = "frozen"
    elif status == "running" and not delegation.is_running(task):
        status = "interrupted"
    shown = ("owner", "title", "paths", "needs", "result", "planned")
    return {"id": name, "status": status, **{key: task[key] for key in shown}}


def _ballot(name: str, ballot: Record) -> Record:
    outcome = ballots.tally(ballot)
    return {
        **ballot,
        "id": name,
        "votes": len(ballot["votes"]),
        "closed": outcome.closed,
        "winner": outcome.winner,
        "totals": outcome.totals if outcome.closed else None,
    }


def _finding(board: Record, finding: Record) -> Record:
    severity = "blocking" if finding["blocking"] else "minor"
    status = "dismissed" if findings.is_dismissed(board, finding) else severity
    shown = {key: finding[key] for key in ("id", "path", "line", "message")}
    return {**shown, "status": status, "reporters": len(finding["reporters"])}


def _escalation(name: str, escalation: Record, issue: Record) -> Record:
    return {"id": name, **escalation, "issue": issue.get("number"), "closed": issue.get("closed")}


def build(project: Project, state: Record) -> Record:
    flow = state["workflow"]
    board = board_of(flow, project.tree)
    plan, unit = board["plan"], unit_of(flow, board["unit"])
    limits = budget.of(project.settings, unit)
    issues = records.issues(project)
    roles: Record = {}
    for part in (unit["roles"], board["planning"]):
        add_usage_to(roles, part)
    return {
        "format": FORMAT,
        "project": project.root,
        "worktree": project.tree,
        "unit": board["unit"] or None,
        "goal": plan.get("goal"),
        "strategy": plan.get("strategy"),
        "reason": plan.get("reason"),
        "plan": plan.get("file") or None,
        "plan_id": plan.get("id"),
        "issue": plan.get("issue") or issues.get(plan.get("id", ""), {}).get("number"),
        "tasks": [_task(flow, project.tree, name, task) for name, task in board["tasks"].items()],
        "gates": gates.summary(project, state),
        "paused": state["trees"].get(project.tree, {}).get("pause") or None,
        "damage": ledger.damage(project, state) or None,
        "budget": {**limits._asdict(), "refused": unit["refused"]},
        "fix_loops": [
            {
                "gate": gate,
                "rounds": loop["rounds"],
                "ended": None if loop["fixing"] else fixloop.why_over(loop, limits.fix_rounds),
            }
            for gate, loop in unit["loops"].items()
        ],
        "findings": [_finding(board, finding) for finding in board["findings"]],
        "ballots": [_ballot(name, ballot) for name, ballot in board["ballots"].items()],
        "claims": claims.live(state),
        "escalations": [
            _escalation(name, one, issues.get(one["uid"], {})) for name, one in flow["escalations"].items()
        ],
        "decisions": board["decisions"],
        "by_hand": board["by_hand"],
        "overrides": state["overrides"],
        "fallbacks": flow["fallbacks"],
        "checkpoint": board["checkpoint"] or None,
        "roles": roles if board["unit"] else board["roles"],
        "roles_ever": board["roles"],
    }
