"""WORKFLOW_STATE.md: a short view of the ledger, from which an agent with no history can carry on."""

from __future__ import annotations

import os
import shutil
from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core import files, invoking
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import gates
from ocrew_guard.ledger.state import Claim
from ocrew_guard.ledger.workflow_events import Resolution
from ocrew_guard.workflow import notes, overview
from ocrew_guard.workflow.overview import BallotRow, EscalationRow, FindingRow, FixLoopRow, Overview, TaskRow

TITLE = "# Workflow state"
INTRODUCTION = "The guard writes this file. What you type in it is kept, under Notes."
OPEN_TASKS_SHOWN = 25
CLAIM_HOLDERS_SHOWN = 25
RECENT_SHOWN = 8
DECISIONS_SHOWN = 5
NOTES_IN_A_PROMPT = 4000
LONGEST_ITEM = 3000


class Contents(NamedTuple):
    body: str  # what the guard wrote, below the introduction
    typed: str  # what people typed


def headlines(data: Overview) -> dict[str, str]:
    limits = data.budget
    lines = {}
    if data.goal or not data.run:
        lines["Goal"] = data.goal or "no plan recorded"
    if data.strategy:
        lines["Strategy"] = f"{data.strategy}. {data.reason}"
    places = []
    if data.plan:
        places.append(data.plan)
    if data.issue:
        places.append(f"issue #{data.issue}")
    if places:
        lines["Plan"] = ", ".join(places)
    lines["Budget"] = (
        f"{limits.preset}, {limits.used} of {limits.cap} subagents used, "
        f"fix rounds per gate: {limits.fix_rounds}"
    )
    lines["Gates"] = _gates(data.gates)
    if data.run:
        lines["Run"] = data.run.headline()
    # Another conversation needs all of it to go on. While the run lasts, each brief has it already.
    if data.run and data.run.is_unfinished and data.run.request:
        lines["Request"] = data.run.request
    if data.fix_loops:
        lines["Failing"] = "; ".join(_fix_loop(loop, limits.fix_rounds) for loop in data.fix_loops)
    if data.paused:
        lines["Paused"] = "until a person runs `ocrew guard accept` or `ocrew guard restore`"
    if data.damage:
        lines["Ledger"] = data.damage
    return lines


def _gates(summary: gates.Summary) -> str:
    if not summary.paths:
        return "no change awaits them"
    return f"tests {summary.tests}, review {summary.review}"


def _fix_loop(loop: FixLoopRow, limit: int) -> str:
    text = f"{loop.gate} after {loop.rounds} of {limit} rounds"
    if loop.ended:
        text += f" (ended: {loop.ended})"
    return text


def _ballot(ballot: BallotRow) -> str:
    if ballot.totals is None:
        progress = f"{ballot.votes} of {ballot.voters} votes; options {', '.join(ballot.options)}"
        return f"{ballot.id} (open, {ballot.method}; {progress}): {ballot.question}"
    totals = ", ".join(f"{option} {total}" for option, total in ballot.totals.items())
    result = f"won by {ballot.winner}" if ballot.winner else "no winner"
    return f"{ballot.id} ({result}; {totals}): {ballot.question}"


def _escalation(row: EscalationRow) -> str:
    raised, issue = row
    origin = f"from {raised.role}"
    if issue.number:
        origin += f", issue #{issue.number}"
    if issue.closed:
        origin += ", closed there but not yet by a person here"
    frozen = listed([*raised.tasks, *raised.paths])
    options = "".join(f" ({number}) {option}" for number, option in enumerate(raised.options, 1))
    return f"{raised.id} ({origin}): {raised.title}. Frozen: {frozen}. {raised.question}{options}"


def _decision(resolution: Resolution) -> str:
    text = f"{resolution.id}: {resolution.decision} ({resolution.file})"
    if resolution.resume:
        text += f" Resume: {resolution.resume}"
    return text


def _finding(finding: FindingRow) -> str:
    place = finding.path
    if finding.line:
        place += f":{finding.line}"
    return f"{finding.id} ({finding.status}) {place}: {finding.message}"


def _claims(claims: list[Claim]) -> list[str]:
    held: dict[str, list[str]] = {}
    for claim in claims:
        holder = f"{claim.holder} ({claim.task_id})" if claim.task_id else claim.holder
        held.setdefault(holder, []).append(claim.path)
    return [f"{holder}: {listed(paths)}" for holder, paths in held.items()]


def lists(data: Overview) -> dict[str, list[str]]:
    # Open ballots come last, so that closed ones are the first to be left out.
    ballots = sorted(data.ballots, key=lambda ballot: not ballot.closed)
    stopped = [session.stopped for session in data.spending.sessions if session.stopped]
    sections = {
        "Open escalations": [_escalation(row) for row in data.escalations],
        "Phases": data.run.phase_lines() if data.run else [],
        "Ended by a cap": stopped[-RECENT_SHOWN:],
        "Findings": [_finding(finding) for finding in data.findings],
        "Ballots": [_ballot(ballot) for ballot in ballots[-RECENT_SHOWN:]],
        "Claims": _claims(data.claims)[-CLAIM_HOLDERS_SHOWN:],
        "Decisions": [_decision(resolution) for resolution in data.decisions[-DECISIONS_SHOWN:]],
        "Try by hand": data.by_hand,
    }
    return without_empty(sections)


def without_empty(sections: dict[str, list[str]]) -> dict[str, list[str]]:
    """The sections that have items, with each item on one line."""
    filled = {}
    for title, items in sections.items():
        if items:
            filled[title] = [one_line(item, LONGEST_ITEM) for item in items]
    return filled


def _is_over(task: TaskRow) -> bool:
    if task.planned:
        return task.status == "done"
    return task.status != "running"


def _task_row(task: TaskRow) -> str:
    title = f"{task.id}: {one_line(task.title, 100)}"
    cells = [title, task.owner, task.status, listed(task.needs), listed(task.paths), task.result]
    escaped = [cell.replace("|", "\\|") for cell in cells]
    return "| " + " | ".join(escaped) + " |"


def _task_table(tasks: list[TaskRow]) -> list[str]:
    finished = [task.id for task in tasks if _is_over(task)]
    unfinished = [task.id for task in tasks if not _is_over(task)]
    hidden_finished = finished[:-RECENT_SHOWN]
    hidden_open = unfinished[OPEN_TASKS_SHOWN:]
    hidden = {*hidden_finished, *hidden_open}
    lines = ["| Task | Owner | Status | Needs | Paths | Result |", "|---|---|---|---|---|---|"]
    for task in tasks:
        if task.id not in hidden:
            lines.append(_task_row(task))
    if hidden:
        lines += ["", f"Not shown: {len(hidden_finished)} finished, {len(hidden_open)} still to come."]
    return lines


def render(data: Overview) -> str:
    lines = [f"- {label}: {text}" for label, text in headlines(data).items()]
    if data.tasks:
        lines += ["", "## Tasks", "", *_task_table(data.tasks)]
    for title, items in lists(data).items():
        lines += ["", f"## {title}", ""]
        lines += [f"- {item}" for item in items]
    return invoking.respelled("\n".join(lines) + "\n")


def _remember_lines(record: str, view: str) -> set[str]:
    """Add the view to the record of the lines that the guard has written, and return their fingerprints."""
    remembered = files.read_text(record).split()
    known = notes.remember(remembered, view)
    if known != remembered:
        files.write_atomically(record, "\n".join(known))
    return set(known)


def rewrite(project: Project, more_notes: str = "") -> Contents:
    """Bring the file up to date, and return what it now holds."""
    path = project.absolute(notes.FILE)
    draft = os.path.join(project.state_dir, "views", f"view@{project.worktree}")
    # The ledger is read under the lock, so the last writer has the newest state.
    with files.locked(f"{draft}.lock"):
        body = render(overview.build(project, ledger.read(project)))
        view = f"{TITLE}\n\n{INTRODUCTION}\n\n{body}"
        own_lines = _remember_lines(f"{draft}.lines", view)
        before = b"" if os.path.islink(path) else files.read_bytes(path)
        typed = notes.typed_in(notes.decode(before), own_lines)
        typed = notes.paragraphs(typed, more_notes)
        after = notes.compose(view, typed).encode("utf-8", "surrogateescape")
        if after != before:
            # A draft beside the file would show in git as a change, which the gates would have to judge.
            files.write_atomically(draft, after)
            shutil.move(draft, path)
    return Contents(body, typed)


def for_prompt(project: Project) -> str:
    text, typed = rewrite(project)
    if len(typed) > NOTES_IN_A_PROMPT:
        typed = f"{typed[:NOTES_IN_A_PROMPT]}\n(The file has the rest.)"
    if typed:
        # The file keeps bytes that are not UTF-8, but a prompt cannot hold them.
        readable = typed.encode("utf-8", "replace").decode()
        text += f"\n{notes.HEADING} from the person\n\n{readable}\n"
    return f"<{notes.FILE}>\n{text}</{notes.FILE}>"
