"""An open escalation freezes its paths in every worktree, and stops its tasks."""

from __future__ import annotations

from collections.abc import Sequence

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import Escalation
from ocrew_guard.policy import overrides
from ocrew_guard.policy.paths import covers, overlap

WAY_OUT = "Only a person can resolve it, with /resolve-escalation. Go on with other work, or stop and report."


def frozen_paths(state: State) -> list[str]:
    return [path for escalation in state.escalations.values() for path in escalation.paths]


def reasons(state: State, touched: Sequence[str]) -> list[str]:
    found = []
    for escalation in state.escalations.values():
        frozen = [path for path in touched if _touches(escalation, path)]
        if frozen:
            found.append(
                f"Escalation {escalation.id} ({escalation.title}) freezes {listed(frozen)}. {WAY_OUT}"
            )
    return found


def holding(state: State, worktree: str, task_id: str) -> list[str]:
    """The escalations that name this task, or freeze all that it may change."""
    board = state.board(worktree)
    paths = board.tasks[task_id].assignment.paths
    found = []
    for escalation in state.escalations.values():
        same_plan = escalation.worktree == worktree and escalation.plan == board.plan_id
        if (same_plan and task_id in escalation.tasks) or (paths and _covers_all(escalation, paths)):
            found.append(escalation.id)
    return found


def check_edit(project: Project, state: State, actor: Actor, touched: Sequence[str]) -> None:
    if state.session(actor.session).ballot:
        raise Refusal("A voter changes nothing. Cast your vote with crew_vote.")
    found = reasons(state, touched)
    if found:
        with ledger.transaction(project) as tx:
            if not overrides.spend(tx, "freeze"):
                raise Refusal(" ".join(found))


def _touches(escalation: Escalation, path: str) -> bool:
    return any(overlap(path.lower(), frozen.lower()) for frozen in escalation.paths)


def _covers_all(escalation: Escalation, paths: Sequence[str]) -> bool:
    return all(any(covers(frozen, path) for frozen in escalation.paths) for path in paths)
