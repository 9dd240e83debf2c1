"""Starting and ending a subagent's turn.

A subagent is judged and counted as its brief arrives, under the ledger's lock. By then OpenCode's own rules
have passed the call, so one that they deny costs nothing.
"""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core import processes
from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.settings import Settings
from ocrew_guard.ledger import findings
from ocrew_guard.ledger.ballots import Ballot
from ocrew_guard.ledger.board import Board, Unit
from ocrew_guard.ledger.board_steps import UNPLANNED
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import HandedOff, Spawned, SpawnRefused, UnitOpened
from ocrew_guard.policy import claims, freeze, overrides
from ocrew_guard.workflow import briefs, budget, caps, checkpoints, conversations, fix_rounds, reports
from ocrew_guard.workflow.briefs import Brief
from ocrew_guard.workflow.slash_commands import PLAN, RESOLVE


def check_resume(state: State, role: str, child: str) -> None:
    """Only a subagent's session is resumed, and only in the role that it had.

    Otherwise an author could review its own work, or an agent could write in a person's conversation.
    """
    known = state.session(child)
    if child and not (known.parent and known.role == role):
        raise Refusal(f"{child} is no earlier session of {role}. Leave the id out to start a fresh subagent.")


def _check_task(state: State, worktree: str, actor: Actor, name: str) -> str:
    board = state.board(worktree)
    task = board.tasks[name]
    owner = task.assignment.owner
    if owner != actor.role:
        return f"Task {name} belongs to {owner}. Send it there, or change its owner with crew_plan."
    frozen_by = freeze.holding(state, worktree, name)
    if frozen_by:
        return f"Task {name} is frozen by escalation {listed(frozen_by)}. {freeze.WAY_OUT}"
    waiting = [need for need in task.assignment.needs if board.tasks[need].status != "done"]
    if waiting:
        return f"Task {name} needs {listed(waiting)} to be done first."
    running = [key for key, one in board.tasks.items() if one.is_running() and one.session != actor.session]
    if name in running:
        return f"Task {name} is already running. Wait for its report."
    rivals = [key for key in running if board.tasks[key].planned]
    if rivals and task.planned and board.plan and board.plan.strategy == "serial":
        return f"The plan is serial and {listed(rivals)} is running. Wait for its report."
    return ""


def _find_ballot(board: Board, name: str) -> Ballot | None:
    """A blocking finding can be voted on before any ballot is opened for it."""
    if name in board.ballots:
        return board.ballots[name]
    for finding in board.blocking_findings():
        if finding.id == name:
            return Ballot(findings.quorum_on(finding), votes={})
    return None


def _check_voter(state: State, board: Board, actor: Actor, name: str) -> str:
    ballot = _find_ballot(board, name)
    if ballot is None:
        return f"{name} is neither a ballot nor a blocking finding. Open a ballot with crew_plan."
    if state.session(actor.session).has_worked:
        return "No subagent votes on work that it had a part in. Start a fresh one."
    if actor.session in ballot.votes:
        return f"This subagent has cast its one vote on {name}. Start a fresh one."
    if not ballot.votes_missing():
        return f"Ballot {name} is closed: {ballot.tally()}. Act on that result."
    waiting = []
    for key, task in board.tasks.items():
        if key in ballot.terms.options and task.status != "done":
            waiting.append(key)
    if waiting:
        return f"Ballot {name} needs {listed(waiting)} to be done first."
    return ""


def _check_order(project: Project, state: State, actor: Actor, brief: Brief) -> str:
    if brief.ballot:
        return _check_voter(state, state.board(project.worktree), actor, brief.ballot)
    command, researcher = state.session(actor.parent).command, project.settings.researcher
    if command in (PLAN, RESOLVE) and actor.role != researcher:
        allowed = f"{researcher} and voters" if researcher else "voters"
        return (
            f"/{command} implements nothing: only {allowed} may be sent. "
            "Finish, and tell the person to run /implement-plan."
        )
    if brief.task:
        return _check_task(state, project.worktree, actor, brief.task)
    return ""


def _check_limits(settings: Settings, unit: Unit, role: str, brief: Brief) -> str:
    spent = caps.tokens_spent(settings, unit)
    if spent:
        return f"{spent} Stop, and tell them."
    limits, duties = budget.of(settings, unit), settings.duties
    counted_as = budget.VOTER if brief.ballot else role
    if not budget.may_start(duties, counted_as, limits.used, limits.cap):
        left = limits.cap - limits.used
        rest = f"; the rest is kept for {', '.join(duties.closers[-left:])}" if left > 0 else ""
        return (
            f"The {limits.preset} budget allows {limits.cap} subagents and {limits.used} are used{rest}. "
            "Finish with what is done, or stop and tell the person, who can run `ocrew guard raise "
            "--subagents N` or change `budget` in .ocrew/settings.json."
        )
    if brief.ballot:
        return ""
    return fix_rounds.objection(duties, unit, limits.fix_rounds, role, brief.task)


def admit(tx: ledger.Transaction, actor: Actor, brief: Brief) -> str:
    """Refuse the subagent, or return the unit that pays for it."""
    project, state = tx.project, tx.state
    continues_plan = bool(brief.task or brief.ballot)
    unit = conversations.unit_for(state, project.worktree, actor.parent, continues_plan)
    refusal = _check_order(project, state, actor, brief)
    if not refusal:
        refusal = _check_limits(project.settings, state.unit(unit), actor.role, brief)
        if refusal and overrides.spend(tx, "budget"):
            refusal = ""
    if refusal:
        tx.append(SpawnRefused(actor.role, unit, refusal))
        raise Refusal(refusal)
    if not unit:
        unit = state.next_id("u")
        tx.append(UnitOpened(unit, continues_plan))
    return unit


def _start_voter(tx: ledger.Transaction, spawn: Spawned, name: str) -> None:
    board = tx.state.board(tx.project.worktree)
    ballot = _find_ballot(board, name)
    if ballot and name not in board.ballots:
        tx.append(ballot.terms)
    tx.append(spawn._replace(ballot=name))


def _start_task(tx: ledger.Transaction, spawn: Spawned, name: str) -> None:
    """Keeps other subagents out of the task's paths for this turn. What somebody else holds stays theirs."""
    project, state = tx.project, tx.state
    fixes = fix_rounds.fixed_by(project.settings.duties, state.unit(spawn.unit), spawn.role, name)
    name = name or state.next_id(UNPLANNED)
    tx.append(spawn._replace(task=name, fixes=fixes))
    task = state.board(project.worktree).tasks[name].assignment
    holder = claims.Holder(spawn.role, spawn.session, task.title, name, spawn.process.pid)
    free = [path for path in task.paths if not claims.collisions(project, state, holder, [path])]
    claims.take(tx, holder, free, "turn")


def start(project: Project, actor: Actor, text: str) -> Brief:
    spawn = Spawned(actor.role, actor.session, actor.parent, processes.identify(actor.pid))
    with ledger.transaction(project) as tx:
        if tx.state.session(actor.parent).role in PERSONAL_AGENTS:
            tx.append(spawn)
            return Brief()
        brief = briefs.read(tx.state.board(project.worktree), text)
        spawn = spawn._replace(unit=admit(tx, actor, brief))
        if brief.ballot:
            _start_voter(tx, spawn, brief.ballot)
        else:
            _start_task(tx, spawn, brief.task)
    return brief


def end(project: Project, actor: Actor, reply: str) -> None:
    with ledger.transaction(project) as tx:
        session = tx.state.session(actor.session)
        if not session.unit:
            return
        reports.take_from_reply(tx, actor, reply)
        tx.append(HandedOff(actor.role, actor.session))
    checkpoints.at_handoff(project, f"{actor.role}: task {session.task or session.ballot}")
