"""What each session has spent, and the turns that a cap has ended."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ocrew_guard.ledger import workflow_events as workflow
from ocrew_guard.ledger.folding import Fold, step
from ocrew_guard.ledger.kinds import event

Cap = Literal["tokens", "minutes", "repeats"]


@event("cap")
class CapReached(NamedTuple):
    role: str
    session: str
    cap: Cap
    reason: str


@step(CapReached)
def _cap_reached(fold: Fold, event: CapReached) -> None:
    fold.state.session(event.session).stopped = event.reason


@step(workflow.Spawned)
def _spawned(fold: Fold, event: workflow.Spawned) -> None:
    fold.state.session(event.session).stopped = ""


@step(workflow.Prompted)
def _prompted(fold: Fold, event: workflow.Prompted) -> None:
    session = fold.state.session(event.session)
    session.stopped = ""
    if event.new_goal:
        session.tokens = 0
        session.cost = 0


@step(workflow.TokensUsed)
def _tokens_used(fold: Fold, event: workflow.TokensUsed) -> None:
    session = fold.state.session(event.session)
    session.tokens += sum(event.tokens.values())
    session.cost += event.cost or 0
