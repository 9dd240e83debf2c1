"""Running the recorded plan: its tasks in the order of their needs, then the gates and the commit."""

from __future__ import annotations

import functools
from collections import Counter
from graphlib import TopologicalSorter

from ocrew_guard import ledger
from ocrew_guard.core.duties import Duties
from ocrew_guard.core.errors import listed
from ocrew_guard.ledger.board import Board, Task
from ocrew_guard.policy import freeze
from ocrew_guard.scheduling import finishing, job_briefs
from ocrew_guard.scheduling.finishing import Delivery, Finishing, NeedsJudgement
from ocrew_guard.scheduling.jobs import Ending
from ocrew_guard.scheduling.scheduler import Scheduler
from ocrew_guard.workflow.slash_commands import IMPLEMENT

# A task that reports PARTIAL is sent once more, with the rest.
MOST_ATTEMPTS = 2


def run(scheduler: Scheduler) -> str:
    """What the lead is told."""
    with scheduler.run_named("the plan", "crew_plan with run"):
        graph = Graph(scheduler)
        try:
            graph.work_through()
            closing = Finishing(scheduler, _delivery(scheduler, graph.closing_tasks)).run()
        except NeedsJudgement as cause:
            scheduler.outcome = "stopped"
            return (
                f"The run stopped for your judgement.\n{cause}\n"
                "Once that is dealt with, crew_plan with `run` goes on from here."
            )
        scheduler.outcome = "finished"
    return f"The plan is carried out. {closing}"


def _delivery(scheduler: Scheduler, closing: list[Task]) -> Delivery:
    """Typing /implement-plan in a project with a forge asks for the pull request too."""
    project = scheduler.project
    state = ledger.read(project)
    board = state.board(project.worktree)
    goal = board.plan.goal if board.plan else ""
    delivery = Delivery(goal, job_briefs.review_brief(project, board), "commit", closing)
    if project.settings.forge_url and state.session(scheduler.lead.session).command == IMPLEMENT:
        return delivery._replace(last_step="push")
    return delivery


def closing_tasks(duties: Duties, board: Board) -> list[Task]:
    """The plan's own final review and commit, in order. They wait for the gates, and not only their needs."""
    needs = {name: task.assignment.needs for name, task in board.tasks.items() if task.planned}
    order = list(TopologicalSorter(needs).static_order())
    candidates: set[str] = set()
    for name in order:
        asked = board.tasks[name].assignment
        edits = asked.paths and candidates.isdisjoint(asked.needs)
        if asked.owner == duties.reviewer or (asked.owner == duties.committer and not edits):
            candidates.add(name)
    # A review or commit that another kind of task waits for is not a final one.
    for name in reversed(order):
        if name not in candidates:
            candidates.difference_update(needs[name])
    return [board.tasks[name] for name in order if name in candidates]


class Graph:
    """The tasks that come before the gates."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.project = scheduler.project
        self.closing_tasks = closing_tasks(self.project.settings.duties, self._board())
        self.closing_names = {task.assignment.id for task in self.closing_tasks}
        self.attempts: Counter[str] = Counter()
        self.under_way: set[str] = set()
        self.endings: dict[str, Ending] = {}

    def work_through(self) -> None:
        self.scheduler.begin_phase("tasks")
        self._submit_ready()
        self.scheduler.drain()
        board = self._board()
        causes = []
        not_started = []
        for name in board.unfinished():
            if name in self.endings:
                owner = board.tasks[name].assignment.owner
                causes.append(finishing.describe(f"Task {name} ({owner})", self.endings[name]))
            elif name not in self.closing_names:
                not_started.append(name)
        causes += self._hold_ballots(board)
        if not_started:
            causes.append(f"Not started, since they wait or are frozen: {listed(not_started, 20)}.")
        if causes:
            raise NeedsJudgement("\n".join(causes))

    def _board(self) -> Board:
        return ledger.read(self.project).board(self.project.worktree)

    def _submit_ready(self) -> None:
        state = ledger.read(self.project)
        board = state.board(self.project.worktree)
        for name in board.unfinished():
            if self.under_way and board.plan and board.plan.strategy == "serial":
                return
            if self._is_ready(board, name) and not freeze.holding(state, self.project.worktree, name):
                self.attempts[name] += 1
                self.under_way.add(name)
                job = job_briefs.for_task(self.project, board, board.tasks[name])
                self.scheduler.submit(job, functools.partial(self._task_ended, name))

    def _is_ready(self, board: Board, name: str) -> bool:
        task = board.tasks[name]
        if name in self.under_way or name in self.closing_names:
            return False
        attempts_allowed = MOST_ATTEMPTS if task.status == "partial" else 1
        if self.attempts[name] >= attempts_allowed:
            return False
        needs = task.assignment.needs
        for ballot in board.ballots.values():
            if ballot.votes_missing() and not set(needs).isdisjoint(ballot.terms.options):
                return False
        return all(board.tasks[need].status == "done" and need not in self.under_way for need in needs)

    def _task_ended(self, name: str, ending: Ending) -> None:
        self.under_way.remove(name)
        self.endings[name] = ending
        self._submit_ready()

    def _hold_ballots(self, board: Board) -> list[str]:
        """What follows from a result is for the lead to say, so each one stops the run."""
        results = []
        findings = [finding.id for finding in board.findings]
        for name, ballot in board.ballots.items():
            options_are_done = set(ballot.terms.options).isdisjoint(board.unfinished())
            if ballot.votes_missing() and options_are_done and name not in findings:
                self.scheduler.begin_phase("ballots")
                tally = finishing.hold_ballot(self.scheduler, name)
                results.append(f"Ballot {name} is decided: {tally}. Revise the tasks that depend on it.")
        return results
