"""The `status` command: a worktree's work, and the audit trail."""

from __future__ import annotations

import argparse
import json

from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.schema import Command
from ocrew_guard.ledger import ledger
from ocrew_guard.workflow import overview, view
from ocrew_guard.workflow.state import Record
from ocrew_guard.workflow.terminal import table, when, wrapped
from ocrew_guard.workflow.wording import one_line

RECENT_SHOWN = 5
TOKENS = ("input", "output", "reasoning", "cache_read", "cache_write")
# Shown in their own columns, or of use only to the guard.
NOT_DETAILS = frozenset(("v", "at", "tree", "kind", "role", "session", "parent", "process", "uid", "body"))


def _closed_issue(escalation: Record) -> list[str]:
    name, closed = escalation["id"], escalation["closed"]
    said = (
        f"{closed['by']} wrote: {one_line(closed['decision'])}"
        if closed["decision"]
        else "It has no decision."
    )
    way = "--from-forge" if closed["decision"] else '"YOUR DECISION"'
    return [
        f"{name} waits for you",
        wrapped("  ", f"Its issue #{escalation['issue']} is closed. {said}"),
        wrapped("  ", "An agent's token can close an issue too, so the work stays frozen until you run:"),
        f"    ocrew guard resolve {name} {way}",
    ]


def _notices(data: Record) -> dict[str, list[str]]:
    checkpoint = data["checkpoint"] or {}
    overrides = [
        f"{when(one['at'])} {one['guard']}, by {one['by']}: {one['reason']}" + " (unused)" * (not one["used"])
        for one in data["overrides"][-RECENT_SHOWN:]
    ]
    switches = [
        f"{when(one['at'])} to {one.get('to')}: {one.get('reason', '')}"
        for one in data["fallbacks"][-RECENT_SHOWN:]
    ]
    saved = [
        "commit" in checkpoint and f"{when(checkpoint['at'])} {checkpoint['commit'][:10]}",
        "reason" in checkpoint and f"{when(checkpoint['at'])} failed: {checkpoint['reason']}",
        checkpoint.get("left_out") and f"without {listed(checkpoint['left_out'])}",
    ]
    sections = {
        "Before a commit": data["gates"]["missing"] if data["gates"]["paths"] else [],
        "Overrides": overrides,
        "Model fallback": switches,
        "Last checkpoint": list(filter(None, saved)),
    }
    return {title: [one_line(item, 700) for item in items] for title, items in sections.items() if items}


def _task_table(tasks: list[Record]) -> list[str]:
    """The last column wraps, so that the table fits the terminal."""
    done = {task["id"] for task in tasks if task["status"] == "done"}
    rows = [[task["id"], task["owner"], task["status"], ""] for task in tasks]
    header, *leads = table(["ID", "OWNER", "STATUS", "TITLE"], rows, "  ")
    lines = [header]
    for lead, task in zip(leads, tasks):
        waiting = listed(set(task["needs"]) - done, 3)
        text = one_line(task["title"], 100) + (f" (after {waiting})" if waiting else "")
        lines.append(wrapped(lead.ljust(header.index("TITLE")), text or "-"))
    return lines


def render(data: Record) -> str:
    heading = data["project"] + (f" (unit {data['unit']})" if data["unit"] else "")
    headlines = view.headlines(data)
    if data["budget"]["refused"]:
        headlines["Budget"] += f"; delegations refused: {data['budget']['refused']}"
    blocks = [[heading, *(wrapped(f"  {label:<10}", text) for label, text in headlines.items())]]
    if data["tasks"]:
        blocks.append(["Tasks", *_task_table(data["tasks"])])
    for title, items in {**view.lists(data), **_notices(data)}.items():
        blocks.append([title, *(wrapped("  - ", item) for item in items)])
    blocks += [_closed_issue(one) for one in data["escalations"] if one["closed"]]
    if data["roles"]:
        rows = [
            [role, *(f"{used.get(key, 0):,}" for key in ("agents", *TOKENS))]
            for role, used in data["roles"].items()
        ]
        header = [name.upper().replace("_", " ") for name in ("role", "agents", *TOKENS)]
        blocks.append(["Agents and tokens", *table(header, rows, "  ")])
    return "\n\n".join("\n".join(block) for block in blocks)


def audit_line(event: Record) -> str:
    details = (
        f"{key}={one_line(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 160)}"
        for key, value in event.items()
        if key not in NOT_DETAILS and value not in ("", None, [], {})
    )
    who = one_line(str(event.get("role") or "-"))
    place = "" if event["tree"] == "." else f"[{event['tree']}] "
    return f"{when(event['at'])}  {who:<12}  {event['kind']:<14}  {place}{' '.join(details)}".rstrip()


def report(project: Project, audit: bool) -> Record:
    if audit:
        return {"project": project.root, "events": list(ledger.events(project))}
    return overview.build(project, ledger.read(project))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--audit", action="store_true", help="print every recorded event, oldest first")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(project: Project, args: argparse.Namespace) -> int:
    if args.json:
        print(json.dumps(report(project, args.audit), indent=2))
    elif args.audit:
        print("\n".join(map(audit_line, ledger.events(project))) or "Nothing is recorded yet.")
    else:
        print(render(report(project, audit=False)))
    return 0


COMMANDS = [Command("status", "show tasks, gates, claims and budget", configure, run)]
