"""How events change a worktree's board: its plan, tasks, ballots, findings and decisions."""

from __future__ import annotations

from ocrew_guard.ledger import events, findings
from ocrew_guard.ledger import workflow_events as workflow
from ocrew_guard.ledger.ballots import Ballot
from ocrew_guard.ledger.board import Board, LastCheckpoint, Task
from ocrew_guard.ledger.budget_steps import gate_checked
from ocrew_guard.ledger.folding import Fold, append_recent, drop_oldest, step

KEPT_RECENT = 10
KEPT_LISTED = 30
# Begins the id of a task that is not in the plan.
UNPLANNED = "+"


@step(workflow.Planned)
def _planned(fold: Fold, event: workflow.Planned) -> None:
    board = fold.board
    if event.plan.id != board.plan_id:
        running = {name: task for name, task in board.tasks.items() if task.process and not task.planned}
        board.clear_goal()
        board.tasks = running
        board.plan_unit = event.unit
    board.plan = event.plan
    earlier, board.tasks = board.tasks, {}
    for assignment in event.tasks:
        task = earlier.get(assignment.id) or Task(assignment, planned=True)
        task.assignment = assignment
        board.tasks[assignment.id] = task
    for name, task in earlier.items():
        if not task.planned:
            board.tasks[name] = task
    for name in event.done:
        board.tasks[name].status = "done"


@step(workflow.Spawned)
def _task_started(fold: Fold, event: workflow.Spawned) -> None:
    board = fold.board
    if event.task.startswith(UNPLANNED):
        fold.state.note_id(event.task)
        _forget_unplanned_tasks(board)
        board.tasks.setdefault(event.task, Task(workflow.Assignment(event.task, event.role), planned=False))
    task = board.tasks.get(event.task)
    if task is None:
        return
    task.status = "running"
    task.result = ""
    task.session = event.session
    task.process = event.process
    if task.planned:
        board.plan_unit = event.unit


def _forget_unplanned_tasks(board: Board) -> None:
    """Makes room for one more."""
    ended = [name for name, task in board.tasks.items() if not task.planned and not task.process]
    for name in ended[: -(KEPT_RECENT - 1)]:
        del board.tasks[name]


def _task_of(fold: Fold, session: str) -> Task | None:
    """None also if the task has since been given to another subagent."""
    task = fold.board.tasks.get(fold.state.session(session).task)
    return task if task and task.session == session else None


@step(events.TurnStarted)
def _turn_started(fold: Fold, event: events.TurnStarted) -> None:
    """A task outside the plan takes its title from the delegation."""
    task = _task_of(fold, event.session)
    if task and not task.assignment.title:
        title = event.task.replace("#", "").replace("**", "").strip()
        task.assignment = task.assignment._replace(title=title)


@step(events.TurnEnded)
def _turn_ended(fold: Fold, event: events.TurnEnded) -> None:
    task = _task_of(fold, event.session)
    if event.died and task and task.process:
        task.process = None
        if task.status == "running":
            task.status = "interrupted"


@step(workflow.HandedOff)
def _handed_off(fold: Fold, event: workflow.HandedOff) -> None:
    task = _task_of(fold, event.session)
    if task is None:
        return
    task.process = None
    if task.status == "running":
        task.status = "unreported"
    if task.status != "blocked":
        session = fold.state.session(event.session)
        for loop in fold.state.unit(session.unit).loops.values():
            loop.task_ended(session.task, session.role)


@step(workflow.Reported)
def _reported(fold: Fold, event: workflow.Reported) -> None:
    task = _task_of(fold, event.session)
    if task:
        task.status = event.status
        task.result = event.summary
    _add_checks_by_hand(fold.board, event.by_hand)


@step(workflow.ChecksByHand)
def _checks_by_hand(fold: Fold, event: workflow.ChecksByHand) -> None:
    _add_checks_by_hand(fold.board, event.by_hand)


def _add_checks_by_hand(board: Board, checks: list[str]) -> None:
    board.by_hand = list(dict.fromkeys([*board.by_hand, *checks]))[-KEPT_LISTED:]


@step(workflow.BallotOpened)
def _ballot_opened(fold: Fold, event: workflow.BallotOpened) -> None:
    fold.board.ballots[event.id] = Ballot(event, votes={})
    drop_oldest(fold.board.ballots, KEPT_LISTED)


@step(workflow.Voted)
def _voted(fold: Fold, event: workflow.Voted) -> None:
    ballot = fold.board.ballots.get(event.ballot)
    if ballot:
        ballot.votes[event.session] = event.points


@step(workflow.Escalation)
def _escalated(fold: Fold, event: workflow.Escalation) -> None:
    fold.state.note_id(event.id)
    fold.state.escalations[event.id] = event._replace(body="")
    task = _task_of(fold, event.session)
    if task and task.assignment.id in event.tasks:
        task.status = "blocked"


@step(workflow.Resolution)
def _resolved(fold: Fold, event: workflow.Resolution) -> None:
    board = fold.board
    escalation = fold.state.escalations.pop(event.id, None)
    if escalation:  # an issue that another clone opened has none here
        board = fold.state.boards.get(escalation.worktree, board)
        for name, task in board.tasks.items():
            if name in escalation.tasks and task.status == "blocked":
                task.status = "pending"
    append_recent(board.decisions, event, KEPT_RECENT)


@step(events.Review)
def _reviewed(fold: Fold, event: events.Review) -> None:
    board = fold.board
    merged = _findings_after(board, event)
    board.findings = []
    for finding in merged[:KEPT_LISTED]:
        name = finding.id or fold.state.next_id("F")
        fold.state.note_id(name)
        board.findings.append(finding._replace(id=name))
    board.reviewed = event.digests
    task = _task_of(fold, event.session)
    if task:
        task.status = "done"
        task.result = f"Verdict: {event.verdict}."
    if event.verdict == "approve":
        gate_checked(fold, "review", failures=0)
    else:
        gate_checked(fold, "review", failures=max(len(board.blocking_findings()), 1))


def _findings_after(board: Board, review: events.Review) -> list[findings.Finding]:
    """Reviews of the same content add up. New content, or the same reviewer again, replaces a review."""
    same_content = review.digests == board.reviewed
    kept = []
    for finding in board.findings:
        if board.is_dismissed(finding) or (same_content and finding.reporters != [review.session]):
            kept.append(finding)
    new = [findings.from_remark(remark, review.session) for remark in review.findings]
    return sorted(findings.merge(kept + new), key=lambda finding: not finding.blocking)


@step(events.Commit)
def _committed(fold: Fold, event: events.Commit) -> None:
    fold.board.findings = []
    fold.board.reviewed = {}


@step(workflow.CheckpointSaved)
def _checkpoint_saved(fold: Fold, event: workflow.CheckpointSaved) -> None:
    fold.board.checkpoint = LastCheckpoint(fold.at, event.commit, event.left_out)


@step(workflow.CheckpointFailed)
def _checkpoint_failed(fold: Fold, event: workflow.CheckpointFailed) -> None:
    fold.board.checkpoint = LastCheckpoint(fold.at, reason=event.reason)
