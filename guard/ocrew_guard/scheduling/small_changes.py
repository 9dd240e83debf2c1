"""crew_change: a request that needs no plan goes from its authors through the gates to the commit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal, listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.delivery.change import change_of
from ocrew_guard.ledger.workflow_events import Assignment
from ocrew_guard.policy import claims
from ocrew_guard.rules.rulebook import Rulebook
from ocrew_guard.scheduling.finishing import Delivery, Finishing, LastStep, NeedsJudgement, describe
from ocrew_guard.scheduling.jobs import Job
from ocrew_guard.scheduling.journal import digest
from ocrew_guard.scheduling.scheduler import Scheduler
from ocrew_guard.workflow import plan_checks, reports

DESCRIPTION = (
    "Have a change made. The guard sends the tasks, runs the tests, has the change reviewed, fixed and "
    "committed, and returns when that is done or needs your judgement."
)
REVIEW = "Review the change against this request, and give your verdict. Any git work comes after it."
WAY_ON = "crew_change with the same request and the tasks that are left"
REQUEST_KEPT = 3000


class Part(NamedTuple):
    owner: str
    brief: str
    paths: Annotated[Sequence[str], "The files that it changes; the owner is sent their text"] = ()
    waits: Annotated[bool, "Start after the tasks before it"] = False


class ChangeArguments(NamedTuple):
    request: Annotated[str, "All that the person wants, with its acceptance. Every subagent sees it"]
    until: Annotated[LastStep, "The last step"]
    tasks: Sequence[Part] = ()


def run(scheduler: Scheduler, args: ChangeArguments, rulebook: Rulebook | None) -> str:
    """What the lead is told."""
    project = scheduler.project
    _require_able_owners(project, args.tasks, rulebook)
    name = f"the request {one_line(args.request, 60)!r}"
    batches = _batches(project, args)
    earlier_work = _earlier_work(project, name) if args.tasks else []
    review_brief = f"{REVIEW}\n\n{args.request}"
    replies: list[str] = []
    request = f"{one_line(args.request, REQUEST_KEPT)} (until the {args.until})"
    with scheduler.run_named(name, WAY_ON, request):
        try:
            for batch in batches:
                _work_through(scheduler, batch, replies)
            _require_no_earlier_work(earlier_work)
            closing = Finishing(scheduler, Delivery(args.request, review_brief, args.until)).run()
        except NeedsJudgement as cause:
            scheduler.outcome = "stopped"
            way_on = f"To go on, call {WAY_ON}, if any."
            return "\n".join(["The run stopped for your judgement.", *replies, str(cause), way_on])
        scheduler.outcome = "finished"
    return "\n".join(["The request is carried out.", *replies, closing])


def _require_able_owners(project: Project, parts: Sequence[Part], rulebook: Rulebook | None) -> None:
    """As for a plan, so that no subagent is paid to find out that it may not edit its files."""
    problems = []
    for number, part in enumerate(parts, 1):
        task = Assignment(str(number), part.owner, part.brief, tuple(claims.claimable(project, part.paths)))
        problems += plan_checks.of_task(project, task)
        if part.owner == project.settings.reviewer:
            problems.append(f"Task {number}: the guard sends the review itself, so leave it out.")
        elif rulebook:
            problems += plan_checks.of_owners(project, rulebook, [task])
    if problems:
        raise Refusal("\n".join(["No task was started.", *problems]))


def _batches(project: Project, args: ChangeArguments) -> list[list[Job]]:
    """The tasks as jobs, in groups that run one after the other."""
    batches: list[list[Job]] = []
    for part in args.tasks:
        if part.waits or not batches:
            batches.append([])
        batches[-1].append(_job_for(project, args.request, part))
    return batches


def _job_for(project: Project, request: str, part: Part) -> Job:
    paths = claims.claimable(project, part.paths)
    brief = f"{part.brief}\n\nThe whole request, of which the review and git are not yours: {request}"
    if paths:
        brief += f"\nYour paths: {', '.join(paths)}"
    title = one_line(part.brief, 60)
    return Job(part.owner, brief, title, paths, attached=paths, key=digest([part.owner, part.brief]))


def _work_through(scheduler: Scheduler, batch: list[Job], replies: list[str]) -> None:
    """Adds each owner's reply to `replies`. A reply with no status passes, since the gates judge the work."""
    scheduler.begin_phase("tasks")
    unfinished = []
    for job, ending in zip(batch, scheduler.run_all(batch)):
        replies.append(describe(job.role, ending))
        if ending.kind != "finished" or ending.escalations or reports.is_unfinished(ending.text):
            unfinished.append(job.role)
    if unfinished:
        raise NeedsJudgement(f"The work of {listed(unfinished)} is not done, and no later task has started.")


def _earlier_work(project: Project, run_name: str) -> list[str]:
    """The crew's uncommitted paths, unless they come from a run of this same request that did not finish."""
    state = ledger.read(project)
    last_run = state.board(project.worktree).run
    if last_run and last_run.name == run_name and last_run.outcome != "finished":
        return []
    return change_of(project, state).paths


def _require_no_earlier_work(paths: list[str]) -> None:
    """The reviewer would object to work that the request does not cover, or the commit would take it."""
    if paths:
        raise NeedsJudgement(
            f"The tasks are done, but the crew's change also holds earlier work, in {listed(paths)}. If that "
            "belongs with it, go on with a request that covers both. If not, delegate the review and a "
            "commit of only the new paths yourself."
        )
