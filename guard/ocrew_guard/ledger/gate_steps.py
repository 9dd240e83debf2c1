"""How the events in gate_events.py, and those that end their effect, change the state."""

from __future__ import annotations

from ocrew_guard.ledger import events, gate_events
from ocrew_guard.ledger.folding import Fold, append_recent, step

KEPT = 50


@step(gate_events.OldCodeTested)
def _old_code_tested(fold: Fold, event: gate_events.OldCodeTested) -> None:
    fold.here.old_code = event


@step(gate_events.Reformatted)
def _reformatted(fold: Fold, event: gate_events.Reformatted) -> None:
    here = fold.here
    here.reformatted.update(event.digests)
    if here.review:
        here.review = here.review._replace(digests={**here.review.digests, **event.digests})


@step(gate_events.GitRefused)
def _git_refused(fold: Fold, event: gate_events.GitRefused) -> None:
    fold.here.refusals[event.action] = event
    fold.here.refused[event.action] = event.reason
    fold.here.refused_to[event.action] = event.session


@step(gate_events.CommitsReleased)
def _commits_released(fold: Fold, event: gate_events.CommitsReleased) -> None:
    append_recent(fold.state.released_commits, event.commit, KEPT)


@step(events.Review)
def _reviewed(fold: Fold, event: events.Review) -> None:
    fold.here.reformatted.clear()


@step(events.RedBaseAccepted)
def _red_base_accepted(fold: Fold, event: events.RedBaseAccepted) -> None:
    """Only the reviewer can tell a new failure from an old one, so an earlier verdict is not enough."""
    fold.here.shown.clear()
    if fold.here.review and fold.here.review.verdict == "approve":
        fold.here.review = None


@step(events.Commit)
def _committed(fold: Fold, event: events.Commit) -> None:
    fold.here.refused.pop("commit", None)
    fold.here.refusals.pop("commit", None)
    fold.here.refusals.pop("merge", None)  # a commit concludes a merge that stayed open
    fold.here.reformatted.difference_update(event.paths or ())


@step(events.Pushed)
def _pushed(fold: Fold, event: events.Pushed) -> None:
    fold.here.refused.pop("push", None)
    fold.here.refusals.pop("push", None)


@step(events.Merged)
def _merged(fold: Fold, event: events.Merged) -> None:
    fold.here.refusals.pop("merge", None)


@step(events.Tagged)
def _tagged(fold: Fold, event: events.Tagged) -> None:
    fold.here.refusals.pop("tag", None)
