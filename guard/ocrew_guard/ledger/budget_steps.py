"""How events change the sessions, and the units on which budgets and fix loops are counted."""

from __future__ import annotations

from ocrew_guard.ledger import events
from ocrew_guard.ledger import workflow_events as workflow
from ocrew_guard.ledger.board import Board, Session, Unit, Usage, add_usage
from ocrew_guard.ledger.fix_loop import FixLoop, count_failures
from ocrew_guard.ledger.folding import Fold, append_recent, step
from ocrew_guard.ledger.state import State

KEPT_SESSIONS = 250
KEPT_UNITS = 20
KEPT_SWITCHES = 10


def _use_session(state: State, name: str) -> Session:
    """The session, which now counts as the most recently used."""
    session = state.sessions.pop(name, None) or Session()
    state.sessions[name] = session
    if len(state.sessions) > KEPT_SESSIONS:
        del state.sessions[_session_to_forget(state)]
    return session


def _session_to_forget(state: State) -> str:
    """Forgetting a conversation would hand it a new budget, so subagents go first."""
    older = list(state.sessions)[: KEPT_SESSIONS // 2]
    for name in older:
        if state.sessions[name].parent:
            return name
    return older[0]


@step(workflow.Prompted)
def _prompted(fold: Fold, event: workflow.Prompted) -> None:
    session = _use_session(fold.state, event.session)
    session.role = event.role
    session.command = event.command
    session.may_resolve = event.may_resolve
    if event.new_goal:
        session.unit = ""


@step(workflow.CommandEnded)
def _command_ended(fold: Fold, event: workflow.CommandEnded) -> None:
    session = _use_session(fold.state, event.session)
    session.command = ""
    session.may_resolve = []


@step(workflow.AuthoritySpent)
def _authority_spent(fold: Fold, event: workflow.AuthoritySpent) -> None:
    _use_session(fold.state, event.session).may_resolve = []


@step(workflow.UnitOpened)
def _unit_opened(fold: Fold, event: workflow.UnitOpened) -> None:
    state, board = fold.state, fold.board
    state.note_id(event.unit)
    if board.goal_unit and not event.continues and not board.unfinished():
        board.clear_goal()
    board.unit = event.unit
    state.units[event.unit] = Unit()
    in_use: set[str] = set()
    for other in state.boards.values():
        in_use.update((other.unit, other.plan_unit))
    unused = [name for name in state.units if name not in in_use]
    for name in unused[:-KEPT_UNITS]:
        del state.units[name]


@step(workflow.WorkStarted)
def _work_started(fold: Fold, event: workflow.WorkStarted) -> None:
    fold.state.boards[event.worktree] = Board(unit=event.unit, work=event)
    fold.state.units[event.unit] = Unit()


@step(workflow.WorkFinished)
def _work_finished(fold: Fold, event: workflow.WorkFinished) -> None:
    _drop_board(fold.state, event.worktree)


@step(events.WorktreeGone)
def _worktree_gone(fold: Fold, event: events.WorktreeGone) -> None:
    _drop_board(fold.state, event.name)


def _drop_board(state: State, worktree: str) -> None:
    board = state.boards.pop(worktree, None)
    if board:
        state.units.pop(board.unit, None)


@step(workflow.Spawned)
def _spawned(fold: Fold, event: workflow.Spawned) -> None:
    session = _use_session(fold.state, event.session)
    session.role = event.role
    session.parent = event.parent
    session.unit = event.unit
    session.task = event.task
    session.ballot = event.ballot
    if not event.ballot:
        session.has_worked = True
    _count_usage(fold, event.unit, {event.role: {"agents": 1}})
    if event.unit:
        _charge_unit(fold, event)


def _charge_unit(fold: Fold, event: workflow.Spawned) -> None:
    board, unit = fold.board, fold.state.unit(event.unit)
    board.unit = event.unit
    fold.state.session(event.parent).unit = event.unit
    unit.subagents_used += 1
    add_usage(unit.usage, board.planning_usage)
    board.planning_usage = {}
    if not event.ballot and fold.duties.is_author(event.role):
        unit.authored = True
        unit.committed = False
    for gate in unit.loops.keys() & event.fixes:
        unit.loops[gate].fix_started(event.role)


@step(workflow.TokensUsed)
def _tokens_used(fold: Fold, event: workflow.TokensUsed) -> None:
    unit = fold.state.session(event.session).unit
    _count_usage(fold, unit, {event.role: event.tokens})
    if not unit and event.role == fold.duties.lead:
        # Planning comes before the first delegation, whose unit takes it over.
        add_usage(fold.board.planning_usage, {event.role: event.tokens})


def _count_usage(fold: Fold, unit: str, usage: Usage) -> None:
    add_usage(fold.board.usage, usage)
    add_usage(fold.state.unit(unit).usage, usage)


@step(workflow.SpawnRefused)
def _spawn_refused(fold: Fold, event: workflow.SpawnRefused) -> None:
    fold.state.unit(event.unit).refused += 1


@step(workflow.BudgetRaised)
def _budget_raised(fold: Fold, event: workflow.BudgetRaised) -> None:
    unit = fold.state.unit(event.unit)
    unit.more_subagents += event.subagents
    unit.more_rounds += event.fix_rounds
    unit.more_tokens += event.tokens
    unit.more_minutes += event.minutes
    if event.fix_rounds:
        for loop in unit.loops.values():
            loop.stalled_rounds = 0


def gate_checked(fold: Fold, gate: str, failures: int) -> None:
    unit = fold.state.unit(fold.board.unit)
    if not failures:
        unit.loops.pop(gate, None)
    elif gate in unit.loops:
        unit.loops[gate].gate_failed(failures)
    elif unit.authored:
        unit.loops[gate] = FixLoop(failures, first_attempts=fold.board.unfinished())


@step(events.TestRun)
def _tests_ran(fold: Fold, event: events.TestRun) -> None:
    if event.result != "failed":
        gate_checked(fold, "tests", failures=0)
    elif not fold.duties.is_author(event.role):  # an author's own red run is part of the work
        gate_checked(fold, "tests", count_failures(event.output))


@step(events.RedBaseAccepted)
def _red_base_accepted(fold: Fold, event: events.RedBaseAccepted) -> None:
    gate_checked(fold, "tests", failures=0)


@step(events.Commit)
def _committed(fold: Fold, event: events.Commit) -> None:
    unit = fold.state.unit(fold.board.unit)
    unit.committed = True
    unit.loops = {}


@step(workflow.ModelSwitched)
def _model_switched(fold: Fold, event: workflow.ModelSwitched) -> None:
    append_recent(fold.state.model_switches, event, KEPT_SWITCHES)
