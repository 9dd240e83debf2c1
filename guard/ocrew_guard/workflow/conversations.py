"""A person's turn in a conversation: which unit of work it belongs to, and what authority it carries."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core import people
from ocrew_guard.core.duties import PERSONAL_AGENTS
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import CommandEnded, Prompted
from ocrew_guard.workflow import checkpoints, escalations, file_map, view
from ocrew_guard.workflow.slash_commands import IMPLEMENT, PLAN, RESOLVE


def unit_for(state: State, worktree: str, session: str, continues_plan: bool) -> str:
    """The unit that pays for this conversation's delegations, or "" if the next one opens a unit."""
    board = state.board(worktree)
    conversation = state.sessions.get(session)
    if board.work or conversation is None:
        name = board.unit
    elif conversation.unit:
        name = conversation.unit
    elif continues_plan or conversation.command in (IMPLEMENT, RESOLVE):
        name = board.goal_unit
    else:
        name = ""
    return name if name in state.units else ""


def begin_turn(project: Project, actor: Actor, text: str, command: str) -> str:
    """Returns what to add to the person's prompt."""
    if command == RESOLVE:
        people.require_person(project)
    with ledger.transaction(project) as tx:
        state = tx.state
        is_first_message = actor.session not in state.sessions
        may_resolve = escalations.meant(project, state, text) if command == RESOLVE else []
        new_goal = _starts_new_goal(state, project.worktree, actor.session, command)
        tx.append(Prompted(actor.role, actor.session, command, may_resolve, new_goal))
    if actor.role != project.settings.lead:
        return ""
    board = state.board(project.worktree)
    if any(task.status == "interrupted" for task in board.tasks.values()):
        checkpoints.at_handoff(project, "after an interruption")
    parts = [view.for_prompt(project)]
    if is_first_message:
        parts.append(file_map.of(project))
    if board.unit and not unit_for(state, project.worktree, actor.session, continues_plan=False):
        parts.append("A new goal starts with the whole budget; going on with the plan above keeps its count.")
    if command == RESOLVE:
        parts.append(escalations.in_full(project, may_resolve) or "This clone holds no such escalation.")
    return "\n\n".join(filter(None, parts))


def _starts_new_goal(state: State, worktree: str, session: str, command: str) -> bool:
    if command == PLAN:
        return True
    if command in (IMPLEMENT, RESOLVE):
        return False
    return state.unit(state.session(session).unit).committed and not state.board(worktree).unfinished()


def end_turn(project: Project, actor: Actor) -> None:
    with ledger.transaction(project) as tx:
        if tx.state.session(actor.session).command:
            tx.append(CommandEnded(actor.session))
    if actor.role not in PERSONAL_AGENTS:
        checkpoints.at_handoff(project, f"{actor.role}: end of run")
