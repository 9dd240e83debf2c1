"""How test runs, reviews, commit requests and git work change the state."""

from __future__ import annotations

from ocrew_guard.ledger import events
from ocrew_guard.ledger.folding import Fold, append_recent, drop_oldest, step
from ocrew_guard.ledger.state import CommitRequest

KEPT = 50


@step(events.TestRun)
def _tests_ran(fold: Fold, event: events.TestRun) -> None:
    fold.here.tests = event
    if event.result == "passed":
        fold.here.red_base = None


@step(events.OldCodeTested)
def _old_code_tested(fold: Fold, event: events.OldCodeTested) -> None:
    fold.here.old_code = event


@step(events.Reformatted)
def _reformatted(fold: Fold, event: events.Reformatted) -> None:
    here = fold.here
    here.reformatted.update(event.digests)
    if here.review:
        here.review = here.review._replace(digests={**here.review.digests, **event.digests})


@step(events.GitRefused)
def _git_refused(fold: Fold, event: events.GitRefused) -> None:
    fold.here.refusals[event.action] = event


@step(events.CommitsReleased)
def _commits_released(fold: Fold, event: events.CommitsReleased) -> None:
    append_recent(fold.state.released_commits, event.commit, KEPT)


@step(events.ChangeShown)
def _change_shown(fold: Fold, event: events.ChangeShown) -> None:
    fold.here.shown[event.session] = event.digests
    drop_oldest(fold.here.shown, KEPT)


@step(events.Review)
def _reviewed(fold: Fold, event: events.Review) -> None:
    fold.here.review = event
    fold.here.reformatted.clear()


@step(events.RedBaseAccepted)
def _red_base_accepted(fold: Fold, event: events.RedBaseAccepted) -> None:
    """Only the reviewer can tell a new failure from an old one, so an earlier verdict is not enough."""
    fold.here.red_base = event
    fold.here.shown.clear()
    if fold.here.review and fold.here.review.verdict == "approve":
        fold.here.review = None


@step(events.CommitRequested)
def _commit_requested(fold: Fold, event: events.CommitRequested) -> None:
    fold.state.requests_filed += 1
    fold.state.requests[event.id] = CommitRequest(event, fold.worktree, applied=not event.patch)


@step(events.RequestAgreed)
def _request_agreed(fold: Fold, event: events.RequestAgreed) -> None:
    request = fold.state.requests.get(event.id)
    if request:
        request.agreed_by = event.by


@step(events.RequestApplied)
def _request_applied(fold: Fold, event: events.RequestApplied) -> None:
    request = fold.state.requests.get(event.id)
    if request:
        request.applied = True
        request.worktree = fold.worktree


@step(events.RequestClosed)
def _request_closed(fold: Fold, event: events.RequestClosed) -> None:
    fold.state.requests.pop(event.id, None)


@step(events.Commit)
def _committed(fold: Fold, event: events.Commit) -> None:
    fold.here.refusals.pop("commit", None)
    fold.here.refusals.pop("merge", None)  # a commit concludes a merge that stayed open
    fold.here.reformatted.difference_update(event.paths or ())
    for number in event.requests:
        fold.state.requests.pop(number, None)
    append_recent(fold.state.commits, event._replace(paths=None), KEPT)


@step(events.Pushed)
def _pushed(fold: Fold, event: events.Pushed) -> None:
    fold.here.refusals.pop("push", None)


@step(events.Merged)
def _merged(fold: Fold, event: events.Merged) -> None:
    fold.here.refusals.pop("merge", None)


@step(events.Tagged)
def _tagged(fold: Fold, event: events.Tagged) -> None:
    fold.here.refusals.pop("tag", None)
