"""Raising a question that no agent may settle, and recording a person's decision on it."""

from __future__ import annotations

import os
import re
import time

from ocrew_guard.core import people
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.ledger import ledger
from ocrew_guard.policy import claims
from ocrew_guard.workflow import records
from ocrew_guard.workflow.state import ORCHESTRATOR, Record, board_of, next_id
from ocrew_guard.workflow.wording import one_line

AREAS = ("architecture", "persistence", "contract", "security", "concurrency", "compatibility")
MOST_OPEN = 20
PARTS = {
    "context": "Context",
    "assumption": "Assumption",
    "found": "What was found",
    "code": "Code",
    "options": "Options",
    "question": "Decision needed",
}
# The command's first line holds what the person typed after it.
NAMED = re.compile(r"resolve-escalation\b[ \t\"']*(?:\S*/issues/|#)?(E?\d+)\b", re.IGNORECASE)


def _body(args: Record, frozen: list[str]) -> str:
    parts = {**args, "options": "\n".join(f"{n}. {option}" for n, option in enumerate(args["options"], 1))}
    sections = [f"## {heading}\n\n{parts[key].strip()}" for key, heading in PARTS.items()]
    return "\n\n".join([f"Area: {args['area']}. Affects: {', '.join(frozen)}.", *sections]) + "\n"


def crew_escalate(project: Project, actor: Actor, args: Record) -> str:
    if len(args["options"]) < 2:
        raise Refusal("Give at least two options: a person decides from this text alone.")
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        board = board_of(flow, project.tree)
        own = flow["sessions"].get(actor.session, {}).get("task")
        tasks = args.get("tasks") or ([own] if own in board["tasks"] else [])
        unknown = [one_line(name, 40) for name in tasks if name not in board["tasks"]]
        if unknown:
            raise Refusal(f"There is no task {listed(unknown)}. Use the ids in WORKFLOW_STATE.md.")
        named = [records.checked_path(project, path) for path in args.get("paths", [])]
        paths = list(
            dict.fromkeys(named or [path for name in tasks for path in board["tasks"][name]["paths"]])
        )
        if not paths:
            raise Refusal("Name the affected `paths`; they are frozen until a person decides.")
        if len(flow["escalations"]) >= MOST_OPEN:
            raise Refusal(f"{MOST_OPEN} escalations already wait for a person. Stop and report.")
        name, uid, title = next_id(flow, "E"), os.urandom(16).hex(), one_line(args["title"], 120)
        body = _body(args, [*(f"`{path}`" for path in paths), *(f"task {task}" for task in tasks)])
        plan = board["plan"].get("id", "")
        fields = {"title": title, "question": one_line(args["question"]), "paths": paths, "tasks": tasks}
        tx.append(
            "escalation",
            id=name,
            uid=uid,
            **fields,
            plan=plan,
            body=body,
            role=actor.role,
            session=actor.session,
        )
        records.publish(tx, "escalation", uid, title, body, plan=plan)
    return (
        f"Escalation {name} is open and {listed(paths)} frozen. Do not work around it. "
        f"A person decides with /resolve-escalation {name}."
    )


def _full_text(project: Project, names: list[str]) -> dict[str, str]:
    raised = (event for event in ledger.events(project) if event["kind"] == "escalation")
    return {event["id"]: event["body"] for event in raised if event["id"] in names}


def identify(project: Project, flow: Record, reference: str) -> str:
    """An escalation's id, or "#N" for an issue that another clone opened."""
    reference = reference.strip().lstrip("#").upper()
    if not reference.isdecimal():
        return reference
    uids = [uid for uid, issue in records.issues(project).items() if issue.get("number") == int(reference)]
    own = (name for name, one in flow["escalations"].items() if one["uid"] in uids)
    return next(own, f"#{reference}" if project.settings.forge_url else f"E{reference}")


def meant(project: Project, flow: Record, text: str) -> list[str]:
    """The escalations that a person's command is about: the one it names, or else any that is open now."""
    named = NAMED.search(text)
    return [identify(project, flow, named[1])] if named else list(flow["escalations"])


def in_full(project: Project, names: list[str]) -> str:
    return "\n".join(f"# Escalation {name}\n\n{body}" for name, body in _full_text(project, names).items())


def not_open(flow: Record, name: str) -> Refusal:
    return Refusal(
        f"{one_line(name, 40)} is no open escalation. Open: {listed(flow['escalations']) or 'none'}."
    )


def _write_record(tx: ledger.Transaction, name: str, title: str, outcome: str, by: str) -> str:
    today = time.strftime("%Y-%m-%d")
    file = records.unused_name(tx.project, "docs/decisions", f"{today} {title}")
    background = re.sub(r"(?m)^## ", "### ", _full_text(tx.project, [name]).get(name, f"See issue {name}.\n"))
    text = f"# {title}\n\nDecided on {today} by {by}.\n\n{outcome}## The escalation\n\n{background}"
    records.write(tx, ORCHESTRATOR, file, text)
    return file


def _thaw(tx: ledger.Transaction, name: str, args: Record, record: str, by: str, comment: str) -> str:
    escalation = tx.state["workflow"]["escalations"][name]
    _log_decision(tx, name, args, record, by)
    records.publish(
        tx, "resolution", escalation["uid"], escalation["title"], comment, plan=escalation["plan"]
    )
    for task in escalation["tasks"] if escalation["tree"] == tx.project.tree else []:
        claims.release_task(tx, task)
    return f"{name} is resolved and recorded in {record}.\n{listed(escalation['paths'])} can change again."


def _log_decision(tx: ledger.Transaction, name: str, args: Record, record: str, by: str) -> None:
    brief = {key: one_line(args.get(key) or "") for key in ("decision", "resume")}
    tx.append("resolution", id=name, **brief, file=record, by=by)


def resolve(tx: ledger.Transaction, reference: str, args: Record, by: str) -> str:
    flow = tx.state["workflow"]
    name = identify(tx.project, flow, reference)
    escalation = flow["escalations"].get(name)
    if escalation is None and not name.startswith("#"):
        raise not_open(flow, name)
    title = escalation["title"] if escalation else f"Escalation {name}"
    parts = {"Decision": args["decision"], "Why": args.get("reason"), "Resume at": args.get("resume")}
    outcome = "".join(f"## {heading}\n\n{text.strip()}\n\n" for heading, text in parts.items() if text)
    file = _write_record(tx, name, title, outcome, by)
    comment = f"{outcome}Decided by {by}; recorded in `{file}`.\n"
    if escalation:
        return _thaw(tx, name, args, file, by, comment)
    _log_decision(tx, name, args, file, by)
    records.publish(tx, "resolution", os.urandom(16).hex(), title, comment, issue=int(name[1:]))
    return f"The decision on issue {name} is recorded in {file}."


def take_from_forge(tx: ledger.Transaction, reference: str, by: str) -> str:
    """Any holder of a write token can close an issue, so its decision counts only once a person takes it."""
    flow = tx.state["workflow"]
    name = identify(tx.project, flow, reference)
    if name not in flow["escalations"]:
        raise not_open(flow, name)
    issue = records.issues(tx.project).get(flow["escalations"][name]["uid"], {})
    decision = issue.get("closed", {}).get("decision")
    if not decision:
        raise Refusal(
            f"This clone has seen no decision on the issue of {name}. `ocrew forge --publish` looks again."
        )
    # A second record or comment would only collide with the one that the other clone made.
    reply = _thaw(tx, name, {"decision": decision}, f"issue #{issue['number']}", by, comment="")
    return f"{one_line(decision)}\n{reply}"


def crew_resolve(project: Project, actor: Actor, args: Record) -> str:
    by = f"{people.name(project)}, through /resolve-escalation"
    with ledger.transaction(project) as tx:
        flow = tx.state["workflow"]
        allowed = [] if actor.parent else flow["sessions"].get(actor.session, {}).get("may_resolve", [])
        if identify(project, flow, args["escalation"]) not in allowed:
            raise Refusal(
                "Only a person resolves an escalation, one at a time: with /resolve-escalation, "
                "which holds for that turn, or with `ocrew guard resolve`. Put the question to them."
            )
        reply = resolve(tx, args["escalation"], args, by)
        tx.append("authority.spent", session=actor.session)
    return reply
