"""What the lead is told with a subagent's reply: the facts that the guard holds, and the next step."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import gates
from ocrew_guard.ledger.state import State
from ocrew_guard.workflow import fix_rounds, overview, view
from ocrew_guard.workflow.overview import Overview, TaskRow
from ocrew_guard.workflow.slash_commands import PLAN, RESOLVE

PATHS_SHOWN = 30


def describe(project: Project, child: str) -> str:
    """Of several replies that arrive together, the last carries the state of the whole."""
    state = ledger.read(project)
    session = state.session(child)
    if not session.unit:
        return ""
    data = overview.build(project, state)
    lines = [_of_task(task) for task in data.tasks if task.id == session.task]
    lines.append(session.stopped)
    own = [path for path in data.gates.paths if session.role in gates.authors_of(project, state, [path])]
    if own:
        lines.append(f"Changed by {session.role}: {listed(own, PATHS_SHOWN)}.")
    for commit in state.commits:
        if commit.session == child:
            lines.append(f"Committed {commit.commit[:12]}: tests {commit.tests}, review {commit.review}.")
    if not any(turn.parent == session.parent for turn in state.turns.values()):
        lines += of_the_whole(data)
        lines.append(f"Next: {next_step(project, state, data, child)}")
    return "\n".join(filter(None, lines))


def of_the_whole(data: Overview) -> list[str]:
    lines = list(data.gates.notes)
    if data.gates.paths:
        lines.append(f"Gates: {view.headlines(data)['Gates']}.")
    lines += _other_obstacles(data)
    sections = view.lists(data)
    if data.gates.review == "stale":  # they are about an earlier form of the change
        sections.pop("Findings", None)
    for title in ("Open escalations", "Findings", "Ballots"):
        if title in sections:
            lines += [f"{title}:", *(f"- {item}" for item in sections[title])]
    return [*lines, f"Subagents left: {data.budget.cap - data.budget.used}."]


def _other_obstacles(data: Overview) -> list[str]:
    """What stops a commit besides the two gates, whose state has a line of its own."""
    return [text for text in data.gates.missing if not text.startswith(("Tests: ", "Review: "))]


def _of_task(task: TaskRow) -> str:
    if task.status == "unreported":
        return "The reply opens with no status. Judge from it whether the work is done."
    return f"Task {task.id} is {task.status}." if task.planned else ""


def next_step(project: Project, state: State, data: Overview, child: str) -> str:
    session = state.session(child)
    if data.paused:
        return f"stop, and tell the person that the crew is paused {view.headlines(data)['Paused']}."
    if data.spending.tokens >= data.spending.tokens_allowed:
        return (
            "stop, and tell the person that the tokens are spent: `ocrew guard raise --tokens N` allows more."
        )
    for loop in data.fix_loops:
        if loop.ended and not session.ballot:
            return f"the {loop.gate} gate's fix loop has ended: {loop.ended}. {fix_rounds.MORE_ROUNDS}"
    if session.ballot:
        return "send a fresh voter while the ballot is open, and then act on its result."
    if state.session(session.parent).command in (PLAN, RESOLVE):
        return "go on with the command's steps."
    for task in data.tasks:
        if task.id == session.task and task.status in ("partial", "blocked") and not data.escalations:
            return "supply what the reply says is missing, or split the work; never resend the same brief."
        if task.id == session.task and task.status == "unreported" and task.planned:
            return f"send {task.id} again, or mark it `done` with crew_plan."
    ready = _ready(data.tasks)
    finishers = (project.settings.reviewer, project.settings.committer)
    work = [task for task in ready if task.owner not in finishers]
    if work:
        return f"start {listed(f'{task.id} ({task.owner})' for task in work)}."
    if data.escalations:
        return "put each open escalation and its options to the person, who decides with /resolve-escalation."
    return _towards_the_commit(project, state, data, ready)


def _ready(tasks: list[TaskRow]) -> list[TaskRow]:
    done = {task.id for task in tasks if task.status == "done"}
    waiting = [task for task in tasks if task.planned and task.status not in ("done", "running", "frozen")]
    return [task for task in waiting if done.issuperset(task.needs)]


def _towards_the_commit(project: Project, state: State, data: Overview, ready: list[TaskRow]) -> str:
    settings, summary = project.settings, data.gates

    def send(role: str) -> str:
        planned = [task.id for task in ready if task.owner == role]
        return f"send {role} its task {planned[0]}" if planned else f"send {role}"

    if not summary.paths:
        if ready:
            return f"{send(ready[0].owner)}."
        return "send what is left of the request, or give the person your closing reply."
    last_run = state.worktree(project.worktree).tests
    # The commit runs stale tests by itself, so a pass need not be repeated before the review.
    passed_before = summary.tests == "stale" and last_run and last_run.result != "failed"
    if summary.tests == "failed":
        return f"send the failures to their authors. {fix_rounds.what_follows(project, 'tests')}".strip()
    if summary.review == "changes":
        rounds = fix_rounds.what_follows(project, "review")
        return f"send the blocking findings to their authors. {rounds}".strip()
    if summary.review != "approved":
        if summary.tests in gates.GOOD_TESTS or passed_before:
            return f"once all is written, {send(settings.reviewer)}."
        return f"once all is written, run crew_test; if it passes, {send(settings.reviewer)}."
    if _other_obstacles(data):
        return f"settle what stops the commit, with the person if need be; then {send(settings.committer)}."
    return f"{send(settings.committer)} to commit."
