"""A person's permission to pass one guard, once."""

from __future__ import annotations

from ocrew_guard.core.project import Project
from ocrew_guard.ledger import Transaction
from ocrew_guard.ledger.events import OverrideGranted, OverrideUsed
from ocrew_guard.ledger.state import State

GUARDS = {
    "claim": "one commit or edit of claimed paths",
    "tests": "one commit without passing tests",
    "review": "one commit without an approving review",
    "shared": "one commit of files that also hold your own edits",
    "publish": "one push or merge of commits that you have not published",
    "budget": "one subagent past the budget",
    "freeze": "one edit of a path that an escalation froze",
}


def waiting(project: Project, state: State, guard: str) -> OverrideGranted | None:
    override = state.waiting_override(project.worktree, guard)
    return override.granted if override else None


def spend(tx: Transaction, guard: str) -> bool:
    """Use up an override, if there is one."""
    granted = waiting(tx.project, tx.state, guard)
    if granted:
        tx.append(OverrideUsed(guard, granted.reason, granted.by))
    return granted is not None


def hint(guard: str) -> str:
    return f'A person can pass this once: ocrew guard override {guard} --reason "..."'
