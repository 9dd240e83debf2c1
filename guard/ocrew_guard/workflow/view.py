"""WORKFLOW_STATE.md: a short view of the ledger, from which an agent with no history can carry on."""

from __future__ import annotations

import os
import shutil

from ocrew_guard.core import files
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger import ledger
from ocrew_guard.workflow import notes, overview
from ocrew_guard.workflow.state import Record
from ocrew_guard.workflow.wording import one_line

TITLE = "# Workflow state"
INTRODUCTION = "The guard writes this file. What you type in it is kept, under Notes."
OPEN_TASKS_SHOWN = 25
RECENT_SHOWN = 8
NOTES_IN_A_PROMPT = 4000


def _budget(data: Record) -> str:
    limits = data["budget"]
    return (
        f"{limits['preset']}, {limits['used']} of {limits['cap']} subagents used, "
        f"fix rounds per gate: {limits['fix_rounds']}"
    )


def _gates(gates: Record) -> str:
    return f"tests {gates['tests']}, review {gates['review']}" if gates["paths"] else "no change awaits them"


def headlines(data: Record) -> dict[str, str]:
    loops = [
        f"{loop['gate']} after {loop['rounds']} of {data['budget']['fix_rounds']} rounds"
        + (f" (ended: {loop['ended']})" if loop["ended"] else "")
        for loop in data["fix_loops"]
    ]
    lines = {
        "Goal": data["goal"] or "no plan recorded",
        "Strategy": data["strategy"] and f"{data['strategy']}. {data['reason']}",
        "Plan": ", ".join(filter(None, [data["plan"], data["issue"] and f"issue #{data['issue']}"])),
        "Budget": _budget(data),
        "Gates": _gates(data["gates"]),
        "Failing": "; ".join(loops),
        "Paused": data["paused"] and "until a person runs `ocrew guard accept` or `ocrew guard restore`",
        "Ledger": data["damage"],
    }
    return {label: text for label, text in lines.items() if text}


def _ballot(one: Record) -> str:
    if not one["closed"]:
        progress = f"{one['votes']} of {one['voters']} votes; options {', '.join(one['options'])}"
        return f"{one['id']} (open, {one['method']}; {progress}): {one['question']}"
    totals = ", ".join(f"{option} {total}" for option, total in one["totals"].items())
    result = f"won by {one['winner']}" if one["winner"] else "no winner"
    return f"{one['id']} ({result}; {totals}): {one['question']}"


def _escalation(one: Record) -> str:
    issue = f", issue #{one['issue']}" if one["issue"] else ""
    issue += ", closed there but not yet by a person here" if one["closed"] else ""
    frozen = listed([*one["tasks"], *one["paths"]])
    return f"{one['id']} (from {one['role']}{issue}): {one['title']}. {one['question']} Frozen: {frozen}"


def _decision(one: Record) -> str:
    return f"{one['id']}: {one['decision']} ({one['file']})" + (
        f" Resume: {one['resume']}" if one["resume"] else ""
    )


def _finding(one: Record) -> str:
    place = f"{one['path']}:{one['line']}" if one["line"] else one["path"]
    return f"{one['id']} ({one['status']}) {place}: {one['message']}"


def lists(data: Record) -> dict[str, list[str]]:
    held: dict[str, list[str]] = {}
    for claim in data["claims"]:
        task = claim.get("task_id") and f" ({claim['task_id']})"
        held.setdefault(claim["holder"] + (task or ""), []).append(claim["path"])
    ballots = sorted(data["ballots"], key=lambda one: not one["closed"])
    sections = {
        "Open escalations": [_escalation(one) for one in data["escalations"]],
        "Findings": [_finding(one) for one in data["findings"]],
        "Ballots": [_ballot(one) for one in ballots[-RECENT_SHOWN:]],
        "Claims": [f"{holder}: {listed(paths)}" for holder, paths in held.items()][-OPEN_TASKS_SHOWN:],
        "Decisions": [_decision(one) for one in data["decisions"][-5:]],
        "Try by hand": data["by_hand"],
    }
    return {title: [one_line(item, 700) for item in items] for title, items in sections.items() if items}


def _task_table(tasks: list[Record]) -> list[str]:
    over = [
        one for one in tasks if one["status"] == "done" or (not one["planned"] and one["status"] != "running")
    ]
    hidden = over[:-RECENT_SHOWN] + [one for one in tasks if one not in over][OPEN_TASKS_SHOWN:]
    lines = ["| Task | Owner | Status | Needs | Paths | Result |", "|---|---|---|---|---|---|"]
    for one in tasks:
        if one not in hidden:
            title = f"{one['id']}: {one_line(one['title'], 100)}"
            cells = [
                title,
                one["owner"],
                one["status"],
                listed(one["needs"]),
                listed(one["paths"]),
                one["result"],
            ]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    if hidden:
        done = sum(one in over for one in hidden)
        lines += ["", f"Not shown: {done} finished, {len(hidden) - done} still to come."]
    return lines


def render(data: Record) -> str:
    blocks = [[f"- {label}: {text}" for label, text in headlines(data).items()]]
    if data["tasks"]:
        blocks += [["## Tasks"], _task_table(data["tasks"])]
    for title, items in lists(data).items():
        blocks += [[f"## {title}"], [f"- {item}" for item in items]]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def rewrite(project: Project, more_notes: str = "") -> tuple[str, str]:
    """Bring the file up to date, and return its view and its notes."""
    path = project.absolute(notes.FILE)
    private = os.path.join(project.state_dir, "views", f"view@{project.tree}")
    # The ledger is read under the lock, so the last writer has the newest state.
    with files.locked(f"{private}.lock"):
        body = render(overview.build(project, ledger.read(project)))
        view = f"{TITLE}\n\n{INTRODUCTION}\n\n{body}"
        remembered = files.read_text(f"{private}.lines").split()
        known = notes.remember(remembered, view)
        if known != remembered:
            files.write_atomically(f"{private}.lines", "\n".join(known))
        before = b"" if os.path.islink(path) else files.read_bytes(path)
        typed = "\n\n".join(filter(None, [notes.typed_in(notes.decode(before), set(known)), more_notes]))
        after = notes.compose(view, typed).encode("utf-8", "surrogateescape")
        if after != before:
            # A draft beside the file would show in git, and reopen a gate.
            files.write_atomically(private, after)
            shutil.move(private, path)
    return body, typed


def for_prompt(project: Project) -> str:
    body, typed = rewrite(project)
    if len(typed) > NOTES_IN_A_PROMPT:
        typed = f"{typed[:NOTES_IN_A_PROMPT]}\n(The file has the rest.)"
    own = (
        f"\n{notes.HEADING} from the person\n\n{typed.encode('utf-8', 'replace').decode()}\n" if typed else ""
    )
    return f"<{notes.FILE}>\n{body}{own}</{notes.FILE}>"
