"""Starting and ending a subagent's turn.

A subagent is judged and counted as its brief arrives, under the ledger's lock. By then OpenCode's own rules
have passed the call, so one that they deny costs nothing.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ocrew_guard.core import processes
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import claims, overrides
from ocrew_guard.workflow import ballots, budget, conversations, findings, freeze, gatekeeping
from ocrew_guard.workflow.state import CLOSERS, OUTSIDE_BUDGETS, RESEARCH, Record, board_of, next_id, unit_of

LABEL = re.compile(r"\W*(task|ballot)(?: id)?\W*:[^\w+]*(\+?[\w-]+)", re.IGNORECASE)
LINES_SEARCHED = 4


class Brief(NamedTuple):
    task: str = ""
    ballot: str = ""


def read_brief(board: Record, text: str) -> Brief:
    lines = [line for line in text.splitlines() if line.strip()]
    for label in filter(None, map(LABEL.match, lines[:LINES_SEARCHED])):
        if label[1].lower() == "ballot":
            return Brief(ballot=label[2])
        if label[2] in board["tasks"]:
            return Brief(task=label[2])
    return Brief()


def is_running(task: Record) -> bool:
    return "process" in task and processes.alive(task["process"])


def check_resume(flow: Record, role: str, child: str) -> None:
    """Under another role, an author could review its own work, or a conversation be spoken for."""
    known = flow["sessions"].get(child, {})
    if child and not (known.get("parent") and known["role"] == role):
        raise Refusal(f"{child} is no earlier session of {role}. Leave the id out to start a fresh subagent.")


def _check_task(flow: Record, tree: str, actor: Actor, name: str) -> str:
    board = board_of(flow, tree)
    tasks = board["tasks"]
    task = tasks[name]
    if task["owner"] != actor.role:
        return f"Task {name} belongs to {task['owner']}. Send it there, or change its owner with crew_plan."
    frozen_by = freeze.holding(flow, tree, name)
    if frozen_by:
        return f"Task {name} is frozen by escalation {listed(frozen_by)}. {freeze.WAY_OUT}"
    waiting = [need for need in task["needs"] if tasks[need]["status"] != "done"]
    if waiting:
        return f"Task {name} needs {listed(waiting)} to be done first."
    running = [key for key, one in tasks.items() if is_running(one) and one["session"] != actor.session]
    if name in running:
        return f"Task {name} is already running. Wait for its report."
    rivals = [key for key in running if tasks[key]["planned"]]
    if rivals and task["planned"] and board["plan"]["strategy"] == "serial":
        return f"The plan is serial and {listed(rivals)} is running. Wait for its report."
    return ""


def _find_ballot(board: Record, name: str) -> Record | None:
    quorums = {one["id"]: {**findings.quorum_on(one), "votes": {}} for one in findings.standing(board)}
    return board["ballots"].get(name) or quorums.get(name)


def _check_voter(flow: Record, board: Record, actor: Actor, name: str) -> str:
    ballot = _find_ballot(board, name)
    if ballot is None:
        return f"{name} is neither a ballot nor a blocking finding. Open a ballot with crew_plan."
    if flow["sessions"].get(actor.session, {}).get("worked"):
        return "No subagent votes on work that it had a part in. Start a fresh one."
    if actor.session in ballot["votes"]:
        return f"This subagent has cast its one vote on {name}. Start a fresh one."
    if not ballots.votes_missing(ballot):
        return f"Ballot {name} is closed: {ballots.tally(ballot)}."
    waiting = [
        one for one in ballot["options"] if board["tasks"].get(one, {}).get("status", "done") != "done"
    ]
    return f"Ballot {name} needs {listed(waiting)} to be done first." if waiting else ""


def _check_order(flow: Record, tree: str, actor: Actor, brief: Brief) -> str:
    if brief.ballot:
        return _check_voter(flow, board_of(flow, tree), actor, brief.ballot)
    command = flow["sessions"].get(actor.parent, {}).get("command")
    if command in (conversations.PLAN, conversations.RESOLVE) and actor.role != RESEARCH:
        return (
            f"/{command} implements nothing: only research and voters may be sent. "
            "Finish, and tell the person to run /implement-plan."
        )
    return _check_task(flow, tree, actor, brief.task) if brief.task else ""


def _check_limits(project: Project, unit: Record, role: str, brief: Brief) -> str:
    limits = budget.of(project.settings, unit)
    # A voter finishes nothing, whatever its role.
    counted_as = "voter" if brief.ballot else role
    if budget.may_start(counted_as, limits.used, limits.cap):
        return "" if brief.ballot else gatekeeping.objection(unit, limits.fix_rounds, role, brief.task)
    left = max(limits.cap - limits.used, 0)
    rest = f"; the rest is kept for {', '.join(CLOSERS[-left:])}" if left else ""
    return (
        f"The {limits.preset} budget allows {limits.cap} subagents and {limits.used} are used{rest}. "
        "Finish with what is done, or stop and tell the person, who can run `ocrew guard raise "
        "--subagents N` or change `budget` in .ocrew/settings.json."
    )


def _admit(tx: ledger.Transaction, actor: Actor, brief: Brief) -> Record:
    """The fields of the spawn event that tie a subagent to its unit, task and fix loop."""
    flow, tree = tx.state["workflow"], tx.project.tree
    board = board_of(flow, tree)
    name = conversations.unit_for(flow, tree, actor.parent, bool(brief.task or brief.ballot))
    refusal = _check_order(flow, tree, actor, brief)
    if not refusal:
        refusal = _check_limits(tx.project, unit_of(flow, name), actor.role, brief)
        if refusal and overrides.spend(tx, "budget"):
            refusal = ""
    if refusal:
        tx.append("spawn.refused", role=actor.role, unit=name, reason=refusal)
        raise Refusal(refusal)
    ballot = _find_ballot(board, brief.ballot)
    if not name:
        name = next_id(flow, "u")
        tx.append("unit.opened", unit=name, continues=bool(brief.task or brief.ballot))
    if ballot is None:
        fixes = gatekeeping.fixed_by(unit_of(flow, name), actor.role, brief.task)
        return {"unit": name, "task": brief.task or next_id(flow, "+"), "fixes": fixes}
    if brief.ballot not in board["ballots"]:
        tx.append("ballot", id=brief.ballot, **ballot)
    return {"unit": name, "ballot": brief.ballot}


def _hold_paths(tx: ledger.Transaction, holder: claims.Holder, task: Record) -> None:
    """Keep other subagents out of a task's paths for this turn. What somebody else holds stays theirs."""
    free = [
        path for path in task.get("paths", []) if not claims.collisions(tx.project, tx.state, holder, [path])
    ]
    claims.take(tx, holder, free, "turn")


def start(project: Project, actor: Actor, text: str) -> str:
    from ocrew_guard.workflow import view

    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        brief = read_brief(board_of(flow, project.tree), text)
        outside = flow["sessions"].get(actor.parent, {}).get("role") in OUTSIDE_BUDGETS
        fields = {"unit": "", "task": "", "ballot": "", **({} if outside else _admit(tx, actor, brief))}
        process = processes.identify(actor.pid)
        who = {"role": actor.role, "session": actor.session, "parent": actor.parent}
        tx.append("spawn", **who, **fields, process=process)
        task = board_of(flow, project.tree)["tasks"].get(fields["task"], {})
        _hold_paths(
            tx,
            claims.Holder(actor.role, actor.session, task.get("title", ""), fields["task"], actor.pid),
            task,
        )
    if outside:
        return ""
    acceptance = f"\nAcceptance of your task: {task['acceptance']}" if task.get("acceptance") else ""
    return view.for_prompt(project) + acceptance


def end(project: Project, actor: Actor) -> None:
    from ocrew_guard.workflow import checkpoints

    with ledger.transaction(project) as tx:
        session = tx.state["workflow"]["sessions"].get(actor.session, {})
        if not session.get("unit"):
            return
        tx.append("handoff", role=actor.role, session=actor.session)
    checkpoints.at_handoff(project, f"{actor.role}: task {session['task'] or session['ballot']}")
