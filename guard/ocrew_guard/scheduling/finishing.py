"""From finished tasks to the commit: the tests, the review, and the rounds of fixes between them."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery import gates, testing
from ocrew_guard.ledger.ballots import Outcome
from ocrew_guard.ledger.board import Board, Task
from ocrew_guard.ledger.state import State
from ocrew_guard.policy import changes, watch
from ocrew_guard.scheduling import plan_jobs
from ocrew_guard.scheduling.jobs import Ending, Job
from ocrew_guard.scheduling.scheduler import Scheduler
from ocrew_guard.workflow import reports
from ocrew_guard.workflow.slash_commands import IMPLEMENT

REPLY_SHOWN = 1500
FAILURES_SHOWN = 1500


class NeedsJudgement(Exception):
    """Code cannot take the next step. The text tells the lead why."""


def describe(who: str, ending: Ending) -> str:
    verb = {"finished": "replied", "failed": "failed", "refused": "was refused"}[ending.kind]
    return f"{who} {verb}: {one_line(ending.text, REPLY_SHOWN)}"


def hold_ballot(scheduler: Scheduler, name: str) -> Outcome:
    """Voters go one by one, since a majority may stand before all have voted."""
    project = scheduler.project
    job = plan_jobs.for_vote(project.settings.reviewer, name)
    while True:
        before = ledger.read(project).board(project.worktree).ballots.get(name)
        if before and not before.votes_missing():
            return before.tally()
        (ending,) = scheduler.run_all([job])
        after = ledger.read(project).board(project.worktree).ballots.get(name)
        if after is None or len(after.votes) == (len(before.votes) if before else 0):
            raise NeedsJudgement(describe(f"A voter on {name} cast no vote. It", ending))


class Finishing:
    def __init__(self, scheduler: Scheduler, closing_tasks: list[Task]) -> None:
        self.scheduler = scheduler
        self.project = scheduler.project
        self.settings = scheduler.project.settings
        self.closing_tasks = [task for task in closing_tasks if task.status != "done"]
        self.steps_taken: set[tuple[str, str]] = set()  # each with the content that it was taken on
        self.last_replies = ""

    def through_to_the_commit(self) -> str:
        """Returns the committer's reply."""
        while True:
            state = ledger.read(self.project)
            summary = gates.summary(self.project, state)
            if not summary.paths:
                break
            if summary.tests == "failed":
                self._fix_tests(state, summary.paths)
            elif summary.tests not in gates.GOOD_TESTS:
                self._test(state, summary.paths)
            elif summary.review not in ("approved", "changes") or self._closing_tasks_of(
                self.settings.reviewer
            ):
                self._review(state, "the review")
            elif summary.review == "changes" or gates.disputed(self.project, state):
                self._settle_findings(state, summary.paths)
            else:
                return self._commit(state)
        self._send([self._job_of(state, task, "") for task in self.closing_tasks])
        return self.last_replies or "It left nothing to commit."

    def _board(self, state: State) -> Board:
        return state.board(self.project.worktree)

    def _begin(self, step: str, phase: str) -> None:
        """Taking a step twice on the same files would only go round in circles."""
        content = testing.fingerprint(self.project, list(changes.dirty(self.project)))
        if (step, content) in self.steps_taken:
            raise NeedsJudgement(
                f"After {step}, the gate stands where it stood.\n{self.last_replies}".strip()
            )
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
        return plan_jobs.for_task(self.project, self._board(state), task, brief)

    def _test(self, state: State, paths: list[str]) -> None:
        self._begin("a run of the tests", "tests")
        try:
            watch.require_unpaused(self.project, state)
            testing.run(self.project, self.scheduler.lead.role, paths)
        except Refusal as refusal:
            raise NeedsJudgement(str(refusal)) from None

    def _review(self, state: State, step: str) -> None:
        self._begin(step, "review")
        brief = plan_jobs.review_brief(self.project, self._board(state))
        planned = self._closing_tasks_of(self.settings.reviewer)
        for task in planned:  # one may need another
            self.closing_tasks.remove(task)
            self._send([self._job_of(state, task, brief)])
        if not planned:
            self._send([Job(self.settings.reviewer, brief, "Review the change")])

    def _paths_by_author(self, state: State, paths: list[str]) -> dict[str, list[str]]:
        authors = state.worktree(self.project.worktree).authors
        found: dict[str, list[str]] = {}
        for path in paths:
            for role in authors.get(path, ()):
                if role in self.settings.roles and role != self.settings.lead:
                    found.setdefault(role, []).append(path)
        if not found:
            raise NeedsJudgement("A gate fails, and no subagent wrote the change. Choose who mends it.")
        return found

    def _fix_tests(self, state: State, paths: list[str]) -> None:
        """A failure mostly names the test, whose writer is seldom to blame, so code's authors go first."""
        run = state.worktree(self.project.worktree).tests
        output = run.output.strip() if run else ""
        written = self._paths_by_author(state, paths)
        coders = [role for role in written if not gates.docs_only(self.project, written[role])]
        suspects = (
            [role for role in coders if self.settings.duties.is_author(role)] or coders or list(written)
        )
        named = [role for role in suspects if any(path in output for path in written[role])]
        trouble = f"The tests fail:\n{output}"
        try:
            self._begin("the fixes for the tests", "fixes")
            self._send([plan_jobs.for_fix(role, written[role], trouble) for role in named or suspects])
        except NeedsJudgement as cause:
            raise NeedsJudgement(f"{cause}\nThe tests fail:\n{output[-FAILURES_SHOWN:]}") from None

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
        fallback = max(written, key=lambda role: (self.settings.duties.is_author(role), len(written[role])))
        troubles: dict[str, str] = {}
        for finding in blocking:
            role = next((role for role in written if finding.path in written[role]), fallback)
            place = f"{finding.path}:{finding.line}" if finding.line else finding.path
            troubles[role] = troubles.get(role, "The review found:") + f"\n- {place}: {finding.message}"
        self._begin("the fixes for the review", "fixes")
        self._send([plan_jobs.for_fix(role, written[role], trouble) for role, trouble in troubles.items()])

    def _commit(self, state: State) -> str:
        self.scheduler.begin_phase("commit")
        by_command = state.session(self.scheduler.lead.session).command == IMPLEMENT
        brief = plan_jobs.commit_brief(self._board(state), by_command and bool(self.settings.forge_url))
        jobs = [self._job_of(state, task, brief) for task in self._closing_tasks_of(self.settings.committer)]
        for job in jobs or [Job(self.settings.committer, brief, "Commit the change")]:
            (ending,) = self.scheduler.run_all([job])
            report = reports.read_reply(ending.text)
            if ending.kind != "finished" or (report and report.status != "done"):
                raise NeedsJudgement(describe(job.role, ending))
        if gates.summary(self.project, ledger.read(self.project)).paths:
            raise NeedsJudgement(describe(f"The change is not committed. {job.role}", ending))
        return describe(job.role, ending)
