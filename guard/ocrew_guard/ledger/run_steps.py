"""How events change the progress of a worktree's run."""

from __future__ import annotations

from ocrew_guard.ledger import events, runs
from ocrew_guard.ledger import workflow_events as workflow
from ocrew_guard.ledger.folding import Fold, drop_oldest, step

KEPT_PHASES = 20
KEPT_SESSIONS = 250


@step(runs.RunStarted)
def _run_started(fold: Fold, event: runs.RunStarted) -> None:
    fold.board.run = runs.Run(event.name, event.way_on, event.process, event.request)


@step(runs.PhaseBegan)
def _phase_began(fold: Fold, event: runs.PhaseBegan) -> None:
    run = fold.board.run
    if run:
        run.phase = event.name
        run.phases.setdefault(event.name, runs.Phase(event.name))
        drop_oldest(run.phases, KEPT_PHASES)


@step(runs.JobOpened)
def _job_opened(fold: Fold, event: runs.JobOpened) -> None:
    if event.resumes:
        # The turn that follows is counted as usual, so the one that was cut off gives its slot back.
        unit = fold.state.unit(fold.state.session(event.session).unit)
        unit.subagents_used = max(0, unit.subagents_used - 1)
    run = fold.board.run
    if run:
        run.phases.setdefault(event.phase, runs.Phase(event.phase))
        run.phase_of[event.session] = event.phase
        drop_oldest(run.phase_of, KEPT_SESSIONS)


@step(runs.JobSkipped)
def _job_skipped(fold: Fold, event: runs.JobSkipped) -> None:
    if fold.board.run:
        fold.board.run.skipped += 1


@step(runs.RunEnded)
def _run_ended(fold: Fold, event: runs.RunEnded) -> None:
    if fold.board.run:
        fold.board.run.outcome = event.outcome


def _phase_of(fold: Fold, session: str) -> runs.Phase | None:
    run = fold.board.run
    if run is None or session not in run.phase_of:
        return None
    return run.phases.get(run.phase_of[session])


@step(workflow.Spawned)
def _subagent_started(fold: Fold, event: workflow.Spawned) -> None:
    phase = _phase_of(fold, event.session)
    if phase:
        phase.started += 1


@step(workflow.HandedOff)
def _subagent_ended(fold: Fold, event: workflow.HandedOff) -> None:
    phase = _phase_of(fold, event.session)
    if phase:
        phase.ended += 1


@step(workflow.TokensUsed)
def _tokens_used(fold: Fold, event: workflow.TokensUsed) -> None:
    phase = _phase_of(fold, event.session)
    if phase:
        phase.tokens += sum(event.tokens.values())


@step(workflow.Prompted)
def _prompted(fold: Fold, event: workflow.Prompted) -> None:
    """A run that is over would otherwise ride along in every later prompt."""
    run = fold.board.run
    if run and run.outcome in ("finished", "refused"):
        fold.board.run = None


@step(events.Commit)
def _committed(fold: Fold, event: events.Commit) -> None:
    """What a run left undone has been finished in some other way."""
    if fold.board.run and fold.board.run.outcome:
        fold.board.run = None
