"""A person's permission to pass one guard, once."""

from __future__ import annotations

from typing import Any

from ocrew_guard.core.project import Project
from ocrew_guard.ledger.ledger import State, Transaction

GUARDS = {
    "claim": "one commit or edit of claimed paths",
    "tests": "one commit without passing tests",
    "review": "one commit without an approving review",
    "shared": "one commit of files that also hold your own edits",
    "budget": "one subagent past the budget",
    "freeze": "one edit of a path that an escalation froze",
}


def waiting(project: Project, state: State, guard: str) -> dict[str, Any] | None:
    wanted = (guard, project.tree, False)
    return next((o for o in state["overrides"] if (o["guard"], o["tree"], o["used"]) == wanted), None)


def spend(tx: Transaction, guard: str) -> str:
    """Use up an override and return its reason, or nothing if there is none."""
    override = waiting(tx.project, tx.state, guard)
    if override is None:
        return ""
    tx.append("override.used", guard=guard, reason=override["reason"], by=override["by"])
    return str(override["reason"])


def hint(guard: str) -> str:
    return f'A person can pass this once: ocrew guard override {guard} --reason "..."'
