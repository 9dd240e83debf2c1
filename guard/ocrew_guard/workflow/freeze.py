"""What an open escalation holds still: its paths in every worktree, and its tasks."""

from __future__ import annotations

from collections.abc import Sequence

from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import overrides, paths
from ocrew_guard.workflow.state import Record, board_of

WAY_OUT = "Only a person can resolve it, with /resolve-escalation. Go on with other work, or stop and report."


def reasons(flow: Record, touched: Sequence[str]) -> list[str]:
    found = []
    for name, escalation in flow["escalations"].items():
        frozen = [
            path
            for path in touched
            if any(paths.overlap(path.lower(), one.lower()) for one in escalation["paths"])
        ]
        if frozen:
            found.append(f"Escalation {name} ({escalation['title']}) freezes {listed(frozen)}. {WAY_OUT}")
    return found


def holding(flow: Record, tree: str, name: str) -> list[str]:
    """The escalations that name this task, or freeze all that it may change."""
    board = board_of(flow, tree)
    own = board["tasks"][name]["paths"]
    return [
        number
        for number, one in flow["escalations"].items()
        if (one["tree"] == tree and one["plan"] == board["plan"].get("id", "") and name in one["tasks"])
        or (own and all(any(paths.covers(frozen, path) for frozen in one["paths"]) for path in own))
    ]


def check_edit(project: Project, flow: Record, actor: Actor, touched: Sequence[str]) -> None:
    if flow["sessions"].get(actor.session, {}).get("ballot"):
        raise Refusal("A voter changes nothing. Cast your vote with crew_vote.")
    found = reasons(flow, touched)
    if found:
        with ledger.transaction(project) as tx:
            if not overrides.spend(tx, "freeze"):
                raise Refusal("\n".join(found))
