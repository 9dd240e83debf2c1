"""Raising a question that no agent may settle, and recording a person's decision on it."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import people
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.board import Board
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import AuthoritySpent, Escalation, Published, Resolution
from ocrew_guard.policy import claims
from ocrew_guard.workflow import documents, forge_link

MOST_OPEN = 20
# The command's first line holds what the person typed after it.
NAMED = re.compile(r"resolve-escalation\b[ \t\"']*(?:\S*/issues/|#)?(E?\d+)\b", re.IGNORECASE)


class EscalateArguments(NamedTuple):
    title: str
    area: Literal["architecture", "persistence", "contract", "security", "concurrency", "compatibility"]
    context: str
    assumption: str
    found: str
    code: str
    options: list[str]
    question: str
    paths: Sequence[str] = ()
    tasks: Sequence[str] = ()


class Decision(NamedTuple):
    escalation: Annotated[str, "Its id or issue number"]
    decision: str
    reason: Annotated[str, "Why, and why not the other options"]
    resume: Annotated[str, "Where work goes on"]


def _sections(parts: dict[str, str]) -> str:
    return "".join(f"## {heading}\n\n{text.strip()}\n\n" for heading, text in parts.items() if text)


def _body(args: EscalateArguments, paths: list[str], tasks: list[str]) -> str:
    affected = [f"`{path}`" for path in paths] + [f"task {task}" for task in tasks]
    parts = {
        "Context": args.context,
        "Assumption": args.assumption,
        "What was found": args.found,
        "Code": args.code,
        "Options": "\n".join(f"{number}. {option}" for number, option in enumerate(args.options, 1)),
        "Decision needed": args.question,
    }
    return f"Area: {args.area}. Affects: {', '.join(affected)}.\n\n{_sections(parts).rstrip()}\n"


def _tasks_to_freeze(board: Board, named: Sequence[str], own: str) -> list[str]:
    if not named:
        return [own] if own in board.tasks else []
    unknown = [one_line(name, 40) for name in named if name not in board.tasks]
    if unknown:
        raise Refusal(f"There is no task {listed(unknown)}. Use the ids in WORKFLOW_STATE.md.")
    return list(named)


def _paths_to_freeze(project: Project, board: Board, named: Sequence[str], tasks: list[str]) -> list[str]:
    paths = [documents.checked_path(project, path) for path in named]
    if not paths:
        paths = [path for name in tasks for path in board.tasks[name].assignment.paths]
    if not paths:
        raise Refusal("Name the affected `paths`; they are frozen until a person decides.")
    return list(dict.fromkeys(paths))


def crew_escalate(project: Project, actor: Actor, args: EscalateArguments) -> str:
    if len(args.options) < 2:
        raise Refusal("Give at least two options: a person decides from this text alone.")
    with ledger.transaction(project) as tx:
        board = tx.state.board(project.worktree)
        tasks = _tasks_to_freeze(board, args.tasks, tx.state.session(actor.session).task)
        paths = _paths_to_freeze(project, board, args.paths, tasks)
        if len(tx.state.escalations) >= MOST_OPEN:
            raise Refusal(f"{MOST_OPEN} escalations already wait for a person. Stop and report.")
        raised = Escalation(
            id=tx.state.next_id("E"),
            uid=os.urandom(16).hex(),
            title=one_line(args.title, 120),
            question=one_line(args.question),
            paths=paths,
            tasks=tasks,
            plan=board.plan_id,
            body=_body(args, paths, tasks),
            role=actor.role,
            session=actor.session,
            options=[one_line(option) for option in args.options],
        )
        tx.append(raised)
        forge_link.publish(
            tx, Published("escalation", raised.uid, raised.title, raised.body, plan=raised.plan or None)
        )
    return (
        f"Escalation {raised.id} is open and {listed(paths)} frozen. Do not work around it. "
        f"A person decides with /resolve-escalation {raised.id}."
    )


def _full_text(project: Project, names: list[str]) -> dict[str, str]:
    raised, _ = ledger.since(project, Escalation)
    return {escalation.id: escalation.body for escalation in raised if escalation.id in names}


def identify(project: Project, state: State, reference: str) -> str:
    """An escalation's id, or "#N" for an issue that another clone opened."""
    reference = reference.strip().lstrip("#").upper()
    if not reference.isdecimal():
        return reference
    issues = forge_link.issues(project)
    for escalation in state.escalations.values():
        if escalation.uid in issues and issues[escalation.uid].number == int(reference):
            return escalation.id
    return f"#{reference}" if project.settings.forge_url else f"E{reference}"


def meant(project: Project, state: State, text: str) -> list[str]:
    """The escalations that a person's command is about: the one it names, or else any that is open now."""
    named = NAMED.search(text)
    return [identify(project, state, named[1])] if named else list(state.escalations)


def in_full(project: Project, names: list[str]) -> str:
    return "\n".join(f"# Escalation {name}\n\n{body}" for name, body in _full_text(project, names).items())


def not_open(state: State, name: str) -> Refusal:
    return Refusal(
        f"{one_line(name, 40)} is no open escalation. Open: {listed(state.escalations) or 'none'}."
    )


def _write_decision(tx: ledger.Transaction, name: str, title: str, outcome: str, by: str) -> str:
    today = time.strftime("%Y-%m-%d")
    file = documents.unused_name(tx.project, "docs/decisions", f"{today} {title}")
    background = re.sub(r"(?m)^## ", "### ", _full_text(tx.project, [name]).get(name, f"See issue {name}.\n"))
    text = f"# {title}\n\nDecided on {today} by {by}.\n\n{outcome}## The escalation\n\n{background}"
    documents.write(tx, tx.project.settings.lead, file, text)
    return file


def _thaw(tx: ledger.Transaction, escalation: Escalation, resolution: Resolution, comment: str) -> str:
    tx.append(resolution)
    plan = escalation.plan or None
    forge_link.publish(tx, Published("resolution", escalation.uid, escalation.title, comment, plan=plan))
    if escalation.worktree == tx.project.worktree:
        for task in escalation.tasks:
            claims.release_task(tx, task)
    return (
        f"{escalation.id} is resolved and recorded in {resolution.file}.\n"
        f"{listed(escalation.paths)} can change again."
    )


def resolve(tx: ledger.Transaction, given: Decision, by: str) -> str:
    name = identify(tx.project, tx.state, given.escalation)
    escalation = tx.state.escalations.get(name)
    if escalation is None and not name.startswith("#"):
        raise not_open(tx.state, name)
    title = escalation.title if escalation else f"Escalation {name}"
    outcome = _sections({"Decision": given.decision, "Why": given.reason, "Resume at": given.resume})
    file = _write_decision(tx, name, title, outcome, by)
    comment = f"{outcome}Decided by {by}; recorded in `{file}`.\n"
    resolution = Resolution(name, one_line(given.decision), one_line(given.resume), file, by)
    if escalation:
        return _thaw(tx, escalation, resolution, comment)
    tx.append(resolution)
    forge_link.publish(tx, Published("resolution", os.urandom(16).hex(), title, comment, issue=int(name[1:])))
    return f"The decision on issue {name} is recorded in {file}."


def take_from_forge(tx: ledger.Transaction, reference: str, by: str) -> str:
    """Any holder of a write token can close an issue, so its decision counts only once a person takes it."""
    name = identify(tx.project, tx.state, reference)
    escalation = tx.state.escalations.get(name)
    if escalation is None:
        raise not_open(tx.state, name)
    issue = forge_link.issues(tx.project).get(escalation.uid, forge_link.Issue())
    if not (issue.closing and issue.closing.decision):
        raise Refusal(
            f"This clone has seen no decision on the issue of {name}. `ocrew forge --publish` looks again."
        )
    resolution = Resolution(name, one_line(issue.closing.decision), "", f"issue #{issue.number}", by)
    # A second file or comment would only collide with the one that the other clone made.
    reply = _thaw(tx, escalation, resolution, comment="")
    return f"{resolution.decision}\n{reply}"


def crew_resolve(project: Project, actor: Actor, args: Decision) -> str:
    by = f"{people.name(project)}, through /resolve-escalation"
    with ledger.transaction(project) as tx:
        allowed = tx.state.session(actor.session).may_resolve
        if actor.parent or identify(project, tx.state, args.escalation) not in allowed:
            raise Refusal(
                "Only a person resolves an escalation, one at a time: with /resolve-escalation, "
                "which holds for that turn, or with `ocrew guard resolve`. Put the question to them."
            )
        reply = resolve(tx, args, by)
        tx.append(AuthoritySpent(actor.session))
    return reply
