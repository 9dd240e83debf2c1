"""From finished tasks to the commit: the tests, the review, and the rounds of fixes between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import gates, last_run, old_code, refusals, testing
from ocrew_guard.ledger.ballots import Outcome
from ocrew_guard.ledger.board import Board, Task
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, watch
from ocrew_guard.scheduling import blame, job_briefs
from ocrew_guard.scheduling.jobs import Ending, Job
from ocrew_guard.scheduling.scheduler import Scheduler
from ocrew_guard.workflow import reports

REPLY_SHOWN = 1500
FAILURES_SHOWN = 1500
VERBS = {"finished": "replied", "failed": "failed", "refused": "was refused"}
LastStep = Literal["review", "commit", "push"]


class NeedsJudgement(Exception):
    """Code cannot take the next step. The text tells the lead why."""


class Delivery(NamedTuple):
    """What the change is for, and how far it is to be taken."""

    goal: str
    review_brief: str
    last_step: LastStep
    closing_tasks: Sequence[Task] = ()  # a plan's own review and commit


def describe(who: str, ending: Ending) -> str:
    return f"{who} {VERBS[ending.kind]}: {one_line(ending.text, REPLY_SHOWN)}"


def hold_ballot(scheduler: Scheduler, name: str) -> Outcome:
    """Voters go one by one, since a majority may stand before all have voted."""
    project = scheduler.project
    job = job_briefs.for_vote(project.settings.reviewer, name)
    while True:
        before = ledger.read(project).board(project.worktree).ballots.get(name)
        if before and not before.votes_missing():
            return before.tally()
        votes_before = len(before.votes) if before else 0
        (ending,) = scheduler.run_all([job])
        after = ledger.read(project).board(project.worktree).ballots.get(name)
        if after is None or len(after.votes) == votes_before:
            raise NeedsJudgement(describe(f"A voter on {name} cast no vote. It", ending))


class Finishing:
    def __init__(self, scheduler: Scheduler, delivery: Delivery) -> None:
        self.scheduler = scheduler
        self.project = scheduler.project
        self.settings = scheduler.project.settings
        self.delivery = delivery
        self.closing_tasks = [task for task in delivery.closing_tasks if task.status != "done"]
        self.steps_taken: set[tuple[str, str]] = set()  # each with a fingerprint of the files at the time
        self.last_replies = ""
        self.fix_rounds: list[str] = []  # what each was for, and how it ended

    def run(self) -> str:
        """Returns what the lead is told of the last step."""
        while True:
            state = ledger.read(self.project)
            summary = gates.summary(self.project, state)
            if not summary.paths:
                break
            has_verdict = summary.review in ("approved", "changes")
            if summary.tests == "failed":
                self._fix_tests(state, summary.paths)
            elif summary.tests not in gates.GOOD_TESTS:
                self._test(state, summary.paths)
            elif not has_verdict or self._closing_tasks_of(self.settings.reviewer):
                self._review(state, "the review")
            elif summary.review == "changes" or gates.disputed(self.project, state):
                self._settle_findings(state, summary.paths)
            else:
                return self._deliver(state, summary)
        self._send([self._job_of(state, task, "") for task in self.closing_tasks])
        return self.last_replies or "It left nothing to commit."

    def _board(self, state: State) -> Board:
        return state.board(self.project.worktree)

    def _begin(self, step: str, phase: str) -> None:
        """Taking a step twice on the same files would only go round in circles."""
        content = last_run.fingerprint(self.project, list(changes.dirty(self.project)))
        if (step, content) in self.steps_taken:
            raise NeedsJudgement(f"After {step}, the gate has not moved.\n{self.last_replies}".strip())
        self.steps_taken.add((step, content))
        self.scheduler.begin_phase(phase)

    def _send(self, jobs: list[Job]) -> None:
        endings = self.scheduler.run_all(jobs)
        self.last_replies = "\n".join(describe(job.role, ending) for job, ending in zip(jobs, endings))
        if any(ending.kind != "finished" or ending.escalations for ending in endings):
            raise NeedsJudgement(self.last_replies)

    def _closing_tasks_of(self, role: str) -> list[Task]:
        return [task for task in self.closing_tasks if task.assignment.owner == role]

    def _job_of(self, state: State, task: Task, brief: str) -> Job:
        """The reviewer has the diff, so a closing task needs no files attached."""
        return job_briefs.for_task(self.project, self._board(state), task, brief)._replace(attached=())

    def _test(self, state: State, paths: list[str]) -> None:
        self._begin("a run of the tests", "tests")
        try:
            watch.require_unpaused(self.project, state)
            testing.run(self.project, self.scheduler.lead.role, paths)
        except Refusal as refusal:
            raise NeedsJudgement(str(refusal)) from None

    def _review(self, state: State, step: str) -> None:
        self._begin(step, "review")
        reviewer, brief = self.settings.reviewer, self.delivery.review_brief
        try:
            watch.require_unpaused(self.project, state)
            old_code.run_if_due(self.project, reviewer)
        except Refusal as refusal:
            raise NeedsJudgement(str(refusal)) from None
        planned = self._closing_tasks_of(reviewer)
        for task in planned:  # one may need another
            self.closing_tasks.remove(task)
            self._send([self._job_of(state, task, brief)._replace(ends_with="verdict")])
        if not planned:
            self._send([job_briefs.for_review(self.project, brief)])

    def _paths_by_author(self, state: State, paths: list[str]) -> blame.Written:
        written = blame.paths_by_author(self.project, state, paths)
        if not written:
            raise NeedsJudgement("A gate fails, and no subagent wrote the change. Choose who mends it.")
        return written

    def _send_fixes(self, cause: str, written: blame.Written, troubles: dict[str, str]) -> None:
        self._begin(f"the fixes for {cause}", "fixes")
        goal = self.delivery.goal
        self._send([job_briefs.for_fix(role, written[role], goal, text) for role, text in troubles.items()])
        self.fix_rounds.append(f"Sent back for {cause}, {self.last_replies}")

    def _fix_tests(self, state: State, paths: list[str]) -> None:
        run = state.worktree(self.project.worktree).tests
        output = run.output.strip() if run else ""
        written = self._paths_by_author(state, paths)
        roles = blame.for_failed_tests(self.project, written, output)
        try:
            self._send_fixes("the tests", written, dict.fromkeys(roles, f"The tests fail:\n{output}"))
        except NeedsJudgement as cause:
            lines = [str(cause), "The tests fail:", output[-FAILURES_SHOWN:], testing.IF_RED_BEFORE]
            raise NeedsJudgement("\n".join(lines)) from None

    def _settle_findings(self, state: State, paths: list[str]) -> None:
        if self.settings.budget == "thorough":
            self.scheduler.begin_phase("quorum")
            for finding in self._board(state).blocking_findings():
                hold_ballot(self.scheduler, finding.id)
            state = ledger.read(self.project)
        blocking = self._board(state).blocking_findings()
        if not blocking:
            self._review(state, "a review without the dismissed findings")
            return
        written = self._paths_by_author(state, paths)
        troubles: dict[str, str] = {}
        for finding in blocking:
            role = blame.for_finding(self.project, written, finding)
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            troubles.setdefault(role, "The review found:")
            troubles[role] += f"\n- {place}: {finding.message}"
        self._send_fixes("the review", written, troubles)

    def _deliver(self, state: State, summary: gates.Summary) -> str:
        review = state.worktree(self.project.worktree).review
        lines = [*self.fix_rounds, f"Tests: {gates.TEST_STATES[summary.tests]}."]
        if review:
            lines.append(f"Review: approved. {one_line(review.summary, REPLY_SHOWN)}".rstrip())
            for remark in review.findings:
                lines.append(f"- Minor finding in {remark.file}: {one_line(remark.problem)}")
        if self.delivery.last_step == "review":
            lines.append("The change is left uncommitted.")
        else:
            lines.append(self._commit(state))
        return "\n".join(lines)

    def _commit(self, state: State) -> str:
        self.scheduler.begin_phase("commit")
        pushes = self.delivery.last_step == "push"
        plain = job_briefs.for_commit(self.project, self.delivery.goal, pushes)
        planned = [self._job_of(state, task, plain.brief) for task in self._closing_tasks_of(plain.role)]
        for job in planned or [plain]:
            (ending,) = self.scheduler.run_all([job])
            if reports.is_unfinished(ending.text) or ending.kind != "finished":
                raise NeedsJudgement(describe(job.role, ending))
        state = ledger.read(self.project)
        if gates.summary(self.project, state).paths:
            raise NeedsJudgement(describe(f"The change is not committed. {job.role}", ending))
        if pushes and refusals.of_a_push(self.project, state):
            raise NeedsJudgement(describe(f"The change is committed, but not pushed. {job.role}", ending))
        return describe(job.role, ending)
