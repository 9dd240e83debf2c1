"""The `status` command: a worktree's work, and the audit trail."""

from __future__ import annotations

import argparse
import json
from typing import Any

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import table, when, wrapped
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import MAIN_WORKTREE, Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.board import LastCheckpoint
from ocrew_guard.ledger.state import Override
from ocrew_guard.personal import opt_out
from ocrew_guard.workflow import caps, forge_link, overview, view

RECENT_SHOWN = 5
TOKENS = ("input", "output", "reasoning", "cache_read", "cache_write")
# Shown in their own columns, or of use only to the guard.
NOT_DETAILS = frozenset(("v", "at", "tree", "kind", "role", "session", "parent", "process", "uid", "body"))


def _closed_issue(row: overview.EscalationRow, closing: forge_link.Closing) -> list[str]:
    if closing.decision:
        said, way = f"{closing.by} wrote: {one_line(closing.decision)}", "--from-forge"
    else:
        said, way = "It has no decision.", '"YOUR DECISION"'
    return [
        f"{row.raised.id} waits for you",
        wrapped("  ", f"Its issue #{row.issue.number} is closed. {said}"),
        wrapped("  ", "An agent's token can close an issue too, so the work stays frozen until you run:"),
        f"    ocrew guard resolve {row.raised.id} {way}",
    ]


def _override(override: Override) -> str:
    granted = override.granted
    text = f"{when(granted.at)} {granted.guard}, by {granted.by}: {granted.reason}"
    return text if override.used else f"{text} (unused)"


def _checkpoint(last: LastCheckpoint | None) -> list[str]:
    if last is None:
        return []
    if last.commit is None:
        return [f"{when(last.at)} failed: {last.reason}"]
    lines = [f"{when(last.at)} {last.commit[:10]}"]
    if last.left_out:
        lines.append(f"without {listed(last.left_out)}")
    return lines


def _notices(data: overview.Overview) -> dict[str, list[str]]:
    switches = data.fallbacks[-RECENT_SHOWN:]
    sections = {
        "Before a commit": data.gates.missing,
        "Not in a commit, or lost": list(data.gates.notes),
        "Overrides": [_override(override) for override in data.overrides[-RECENT_SHOWN:]],
        "Model fallback": [f"{when(switch.at)} to {switch.to}: {switch.reason}" for switch in switches],
        "Last checkpoint": _checkpoint(data.checkpoint),
    }
    return view.without_empty(sections)


def _task_table(tasks: list[overview.TaskRow]) -> list[str]:
    """The last column wraps, so that the table fits the terminal."""
    done = {task.id for task in tasks if task.status == "done"}
    rows = [[task.id, task.owner, task.status, ""] for task in tasks]
    header, *leads = table(["ID", "OWNER", "STATUS", "TITLE"], rows, "  ")
    lines = [header]
    for lead, task in zip(leads, tasks):
        waiting = listed(set(task.needs) - done, 3)
        text = one_line(task.title, 100) + (f" (after {waiting})" if waiting else "")
        lines.append(wrapped(lead.ljust(header.index("TITLE")), text or "-"))
    return lines


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "-"
    return f"${cost:,.2f}" if cost >= 1 else f"${cost:.4f}"


def _spending(spending: caps.Spending) -> list[str]:
    heading = f"Tokens of each agent ({spending.tokens:,} of {spending.tokens_allowed:,} used)"
    header = ["ROLE", "TASK", "TOKENS"]
    rows = [[row.role, row.task or "-", f"{row.tokens:,}"] for row in spending.sessions]
    if spending.cost:
        heading += f", {_dollars(spending.cost)} in all"
        header.append("COST")
        for cells, row in zip(rows, spending.sessions):
            cells.append(_dollars(row.cost))
    return [heading, *table(header, rows, "  ")]


def render(data: overview.Overview) -> str:
    heading = data.project + (f" (unit {data.unit})" if data.unit else "")
    headlines = view.headlines(data)
    if data.off:
        headlines["Guard"] = opt_out.NOTICE
    if data.budget.refused:
        headlines["Budget"] += f"; delegations refused: {data.budget.refused}"
    blocks = [[heading, *(wrapped(f"  {label:<10}", text) for label, text in headlines.items())]]
    if data.tasks:
        blocks.append(["Tasks", *_task_table(data.tasks)])
    for title, items in {**view.lists(data), **_notices(data)}.items():
        blocks.append([title, *(wrapped("  - ", item) for item in items)])
    blocks += [_closed_issue(row, row.issue.closing) for row in data.escalations if row.issue.closing]
    if data.roles:
        rows = [
            [role, *(f"{used.get(key, 0):,}" for key in ("agents", *TOKENS))]
            for role, used in data.roles.items()
        ]
        header = [name.upper().replace("_", " ") for name in ("role", "agents", *TOKENS)]
        blocks.append(["Agents and tokens", *table(header, rows, "  ")])
    if data.spending.sessions:
        blocks.append(_spending(data.spending))
    return "\n\n".join("\n".join(block) for block in blocks)


def audit_line(event: dict[str, Any]) -> str:
    details = (
        f"{key}={one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 160)}"
        for key, value in event.items()
        if key not in NOT_DETAILS and value not in ("", None, [], {})
    )
    who = one_line(str(event.get("role") or "-"))
    place = "" if event["tree"] == MAIN_WORKTREE else f"[{event['tree']}] "
    return f"{when(event['at'])}  {who:<12}  {event['kind']:<14}  {place}{' '.join(details)}".rstrip()


def report(project: Project, audit: bool) -> dict[str, Any]:
    if audit:
        return {"project": project.root, "events": list(ledger.entries(project))}
    return overview.as_json(overview.build(project, ledger.read(project)))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(project: Project, args: argparse.Namespace) -> int:
    if args.json:
        print(json.dumps(report(project, args.audit), indent=2))
    elif args.audit:
        print("\n".join(map(audit_line, ledger.entries(project))) or "Nothing is recorded yet.")
    else:
        print(render(overview.build(project, ledger.read(project))))
    return 0


COMMANDS = [Command("status", "show tasks, gates, claims and budget", configure, run)]
