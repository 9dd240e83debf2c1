"""The status of a worktree, and the audit trail, as text."""

from __future__ import annotations

import json

from ..errors import listed
from . import view
from .state import Record
from .terminal import table, when, wrapped
from .wording import one_line

RECENT_SHOWN = 5
TOKENS = ("input", "output", "reasoning", "cache_read", "cache_write")
# Shown in their own columns, or of use only to the guard.
NOT_DETAILS = frozenset(("v", "at", "tree", "kind", "role", "session", "parent", "process", "uid", "body"))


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


def render(data: Record) -> str:
    heading = data["project"] + (f" (unit {data['unit']})" if data["unit"] else "")
    headlines = view.headlines(data)
    if data["budget"]["refused"]:
        headlines["Budget"] += f"; delegations refused: {data['budget']['refused']}"
    blocks = [[heading, *(wrapped(f"  {label:<10}", text) for label, text in headlines.items())]]
    if data["tasks"]:
        rows = [
            [one["id"], one["owner"], one["status"], listed(one["needs"], 3), one_line(one["title"], 40)]
            for one in data["tasks"]
        ]
        blocks.append(["Tasks", *table(["ID", "OWNER", "STATUS", "NEEDS", "TITLE"], rows, "  ")])
    for title, items in {**view.lists(data), **_notices(data)}.items():
        blocks.append([title, *(wrapped("  - ", item) for item in items)])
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
        f"{key}={one_line(value if isinstance(value, str) else json.dumps(value), 160)}"
        for key, value in event.items()
        if key not in NOT_DETAILS and value not in ("", None, [], {})
    )
    who = one_line(str(event.get("role") or "-"))
    place = "" if event["tree"] == "." else f"[{event['tree']}] "
    return f"{when(event['at'])}  {who:<12}  {event['kind']:<14}  {place}{' '.join(details)}".rstrip()
