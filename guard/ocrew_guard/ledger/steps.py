"""How the events of claims, turns, overrides and uncommitted changes change the state."""

from __future__ import annotations

from collections.abc import Iterable

from ocrew_guard.ledger import events
from ocrew_guard.ledger.folding import Fold, append_recent, step
from ocrew_guard.ledger.state import Claim, Hold, Override, Worktree

KEPT = 50


@step(events.Claimed)
def _claimed(fold: Fold, event: events.Claimed) -> None:
    for path in event.paths:
        claim = Claim(
            path=path,
            holder=event.holder,
            session=event.session,
            task=event.task,
            task_id=event.task_id,
            scope=event.scope,
            process=event.process,
            at=fold.at,
            worktree=fold.worktree,
        )
        fold.state.claims.append(claim)


@step(events.Released)
def _released(fold: Fold, event: events.Released) -> None:
    ended = {(event.session, path) for path in event.paths}
    fold.state.claims = [claim for claim in fold.state.claims if (claim.session, claim.path) not in ended]


@step(events.Message)
def _message_left(fold: Fold, event: events.Message) -> None:
    append_recent(fold.state.messages, event, KEPT)


@step(events.MessagesDelivered)
def _messages_delivered(fold: Fold, event: events.MessagesDelivered) -> None:
    fold.state.messages = [message for message in fold.state.messages if message.to != event.to]


@step(events.TurnStarted)
def _turn_started(fold: Fold, event: events.TurnStarted) -> None:
    fold.state.turns[event.session] = event


@step(events.TurnEnded)
def _turn_ended(fold: Fold, event: events.TurnEnded) -> None:
    fold.state.turns.pop(event.session, None)
    fold.here.shown.pop(event.session, None)


@step(events.OverrideGranted)
def _override_granted(fold: Fold, event: events.OverrideGranted) -> None:
    append_recent(fold.state.overrides, Override(event), KEPT)


@step(events.OverrideUsed)
def _override_used(fold: Fold, event: events.OverrideUsed) -> None:
    override = fold.state.waiting_override(fold.worktree, event.guard)
    if override:
        override.used = True


@step(events.Changed)
def _changed(fold: Fold, event: events.Changed) -> None:
    here = fold.here
    for path in event.paths:
        here.authors[path] = sorted({*here.authors.get(path, ()), event.role})
    here.written.update(event.paths)
    here.shared.update(event.shared)


@step(events.ChangesShared)
def _changes_shared(fold: Fold, event: events.ChangesShared) -> None:
    fold.here.shared.update(event.paths)


@step(events.ChangesHeld)
def _changes_held(fold: Fold, event: events.ChangesHeld) -> None:
    here = fold.here
    for path in event.paths:
        earlier = here.held.get(path)
        if earlier is None:
            here.held[path] = Hold(event.reason, event.role, before=here.written.get(path, ""))
        elif event.reason == "unclear":
            here.held[path] = Hold(event.reason, event.role, earlier.before)


@step(events.ChangesTaken)
def _changes_taken(fold: Fold, event: events.ChangesTaken) -> None:
    for path in event.paths:
        fold.here.held.pop(path, None)


@step(events.ChangesSettled)
def _changes_settled(fold: Fold, event: events.ChangesSettled) -> None:
    _forget_changes(fold.here, event.paths)
    fold.here.shared.difference_update(event.unshared)


def _forget_changes(here: Worktree, paths: Iterable[str]) -> None:
    for path in paths:
        here.authors.pop(path, None)
        here.written.pop(path, None)
        here.held.pop(path, None)
        here.shared.discard(path)


@step(events.Pause)
def _paused(fold: Fold, event: events.Pause) -> None:
    fold.here.pause = event


@step(events.Resumed)
def _resumed(fold: Fold, event: events.Resumed) -> None:
    fold.here.pause = None


@step(events.DamageAccepted)
def _damage_accepted(fold: Fold, event: events.DamageAccepted) -> None:
    for mark in event.marks:
        fold.state.damaged.pop(mark, None)


@step(events.WorktreeGone)
def _worktree_gone(fold: Fold, event: events.WorktreeGone) -> None:
    fold.state.worktrees.pop(event.name, None)


@step(events.Commit)
def _committed(fold: Fold, event: events.Commit) -> None:
    _forget_changes(fold.here, event.paths or ())


@step(events.RefMoved)
def _ref_moved(fold: Fold, event: events.RefMoved) -> None:
    append_recent(fold.state.refs_moved, event, KEPT)
