"""The `status` command: a worktree's work, and the audit trail."""

from __future__ import annotations

import argparse
import json
from typing import Any

from ocrew_guard import ledger
from ocrew_guard.cli.command import Command
from ocrew_guard.cli.terminal import print_json, respelled, table, when, wrapped
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import MAIN_WORKTREE, Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.board import LastCheckpoint, Usage
from ocrew_guard.ledger.state import Override
from ocrew_guard.personal import opt_out
from ocrew_guard.workflow import caps, forge_link, overview, view

RECENT_SHOWN = 5
USAGE_COLUMNS = ("agents", "input", "output", "reasoning", "cache_read", "cache_write")
# Fields of an event that the audit trail shows in a column of their own, or that only the guard needs.
NOT_DETAILS = frozenset(("v", "at", "tree", "kind", "role", "session", "parent", "process", "uid", "body"))


def _closed_issue(row: overview.EscalationRow, closing: forge_link.Closing) -> list[str]:
    if closing.decision:
        said = f"{closing.by} wrote: {one_line(closing.decision)}"
        argument = "--from-forge"
    else:
        said = "It has no decision."
        argument = '"YOUR DECISION"'
    return [
        f"{row.raised.id} waits for you",
        wrapped("  ", f"Its issue #{row.issue.number} is closed. {said}"),
        wrapped("  ", "An agent's token can close an issue too, so the work stays frozen until you run:"),
        respelled(f"    ocrew guard resolve {row.raised.id} {argument}"),
    ]


def _override(override: Override) -> str:
    granted = override.granted
    text = f"{when(granted.at)} {granted.guard}, by {granted.by}: {granted.reason}"
    if not override.used:
        text += " (unused)"
    return text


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
    header, *first_columns = table(["ID", "OWNER", "STATUS", "TITLE"], rows, "  ")
    title_column = header.index("TITLE")
    lines = [header]
    for start, task in zip(first_columns, tasks):
        title = one_line(task.title, 100)
        awaited = listed(set(task.needs) - done, 3)
        if awaited:
            title += f" (after {awaited})"
        lines.append(wrapped(start.ljust(title_column), title or "-"))
    return lines


def _dollars(cost: float | None) -> str:
    if cost is None:
        return "-"
    if cost >= 1:
        return f"${cost:,.2f}"
    return f"${cost:.4f}"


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


def _usage_table(roles: Usage) -> list[str]:
    header = ["ROLE"] + [column.upper().replace("_", " ") for column in USAGE_COLUMNS]
    rows = []
    for role, used in roles.items():
        numbers = [f"{used.get(column, 0):,}" for column in USAGE_COLUMNS]
        rows.append([role, *numbers])
    return table(header, rows, "  ")


def _summary(data: overview.Overview) -> list[str]:
    heading = data.project
    if data.unit:
        heading += f" (unit {data.unit})"
    headlines = view.headlines(data)
    if data.off:
        headlines["Guard"] = opt_out.NOTICE
    if data.budget.refused:
        headlines["Budget"] += f"; delegations refused: {data.budget.refused}"
    lines = [heading]
    for label, text in headlines.items():
        lines.append(wrapped(f"  {label:<10}", text))
    return lines


def render(data: overview.Overview) -> str:
    blocks = [_summary(data)]
    if data.tasks:
        blocks.append(["Tasks", *_task_table(data.tasks)])
    sections = view.lists(data) | _notices(data)
    for title, items in sections.items():
        bullets = [wrapped("  - ", item) for item in items]
        blocks.append([title, *bullets])
    for row in data.escalations:
        if row.issue.closing:
            blocks.append(_closed_issue(row, row.issue.closing))
    if data.roles:
        blocks.append(["Agents and tokens", *_usage_table(data.roles)])
    if data.spending.sessions:
        blocks.append(_spending(data.spending))
    return "\n\n".join("\n".join(block) for block in blocks)


def _details(event: dict[str, Any]) -> str:
    details = []
    for key, value in event.items():
        if key in NOT_DETAILS or value in ("", None, [], {}):
            continue
        if not isinstance(value, str):
            value = json.dumps(value, ensure_ascii=False)
        details.append(f"{key}={one_line(value, 160)}")
    return " ".join(details)


def audit_line(event: dict[str, Any]) -> str:
    who = one_line(str(event.get("role") or "-"))
    details = _details(event)
    if event["tree"] != MAIN_WORKTREE:
        details = f"[{event['tree']}] {details}"
    return f"{when(event['at'])}  {who:<12}  {event['kind']:<14}  {details}".rstrip()


def report(project: Project, audit: bool) -> dict[str, Any]:
    if audit:
        return {"project": project.root, "events": list(ledger.entries(project))}
    return overview.as_json(overview.build(project, ledger.read(project)))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(project: Project, args: argparse.Namespace) -> int:
    if args.json:
        print_json(report(project, args.audit))
    elif args.audit:
        print("\n".join(map(audit_line, ledger.entries(project))) or "Nothing is recorded yet.")
    else:
        print(render(overview.build(project, ledger.read(project))))
    return 0


COMMANDS = [Command("status", "show tasks, gates, claims and budget", run, configure)]
