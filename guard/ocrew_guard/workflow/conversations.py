"""A person's turn in a conversation: which unit of work it belongs to, and what authority it carries."""

from __future__ import annotations

import re

from ocrew_guard.core import files, people
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger import ledger
from ocrew_guard.workflow.state import ORCHESTRATOR, OUTSIDE_BUDGETS, Record, board_of, unfinished, unit_of

PLAN, IMPLEMENT, RESOLVE = "plan-epic", "implement-plan", "resolve-escalation"
TYPED_COMMAND = re.compile(rf'\s*"?/({PLAN}|{IMPLEMENT}|{RESOLVE})(?![\w-])')


def unit_for(flow: Record, tree: str, session: str, continues_plan: bool) -> str:
    """The unit that pays for this conversation's delegations, or "" if the next one opens a unit."""
    board = board_of(flow, tree)
    conversation = flow["sessions"].get(session)
    if board["work"] or conversation is None:
        name = board["unit"]
    elif conversation["unit"]:
        name = conversation["unit"]
    elif continues_plan or conversation.get("command") in (IMPLEMENT, RESOLVE):
        name = board["plan"].get("unit", board["unit"])
    else:
        name = ""
    return str(name) if name in flow["units"] else ""


def begin_turn(project: Project, actor: Actor, text: str, command: str) -> str:
    from ocrew_guard.workflow import checkpoints, escalations, view

    # `opencode run "/implement-plan"` sends the command as plain text.
    typed = None if command else TYPED_COMMAND.match(text)
    command = typed[1] if typed else command
    if command == RESOLVE:
        people.require_person(project)
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        unit = unit_of(flow, flow["sessions"].get(actor.session, {}).get("unit", ""))
        delivered = unit["committed"] and not unfinished(board_of(flow, project.tree))
        may_resolve = escalations.meant(project, flow, text) if command == RESOLVE else []
        tx.append(
            "prompt",
            role=actor.role,
            session=actor.session,
            command=command,
            may_resolve=may_resolve,
            new_goal=command == PLAN or (delivered and command not in (IMPLEMENT, RESOLVE)),
        )
        fresh = (
            not unit_for(flow, project.tree, actor.session, False) and board_of(flow, project.tree)["unit"]
        )
    if actor.role != ORCHESTRATOR:
        return ""
    if any(task["status"] == "interrupted" for task in board_of(flow, project.tree)["tasks"].values()):
        checkpoints.at_handoff(project, "after an interruption")
    parts = [view.for_prompt(project)]
    if typed:
        template = files.read_text(project.absolute(f".opencode/commands/{command}.md"))
        parts.insert(0, template.partition("$ARGUMENTS")[2].strip())
    if fresh:
        parts.append("A new goal starts with the whole budget; going on with the plan above keeps its count.")
    if command == RESOLVE:
        parts.append(escalations.in_full(project, may_resolve) or "This clone holds no such escalation.")
    return "\n\n".join(parts)


def end_turn(project: Project, actor: Actor) -> None:
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        if flow["sessions"].get(actor.session, {}).get("command"):
            tx.append("command.ended", session=actor.session)
    if actor.role not in OUTSIDE_BUDGETS:
        from ocrew_guard.workflow import checkpoints

        checkpoints.at_handoff(project, f"{actor.role}: end of run")
