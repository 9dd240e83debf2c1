"""The briefs that a run writes itself. The guard adds the state, a task's acceptance and the diff."""

from __future__ import annotations

from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.ledger.board import Board, Task
from ocrew_guard.scheduling.jobs import Job
from ocrew_guard.workflow import documents, planfile

# A longer design is read from its file, by those who need it.
LONGEST_DESIGN = 4000
# Tools that a job has no use for, by their names on OpenCode 1 and 2. Every request would carry them.
FOR_PULL_REQUESTS = (
    *("forge_pr_list", "forge_pr_read", "forge_pr_diff", "forge_pr_review", "forge_pr_open"),
    *("forge_ci_status", "forge_comment"),
)
FOR_EDITING = (
    *("edit", "write", "patch", "apply_patch", "bash", "shell", "glob", "grep", "list"),
    *("crew_claim", "crew_test"),
)


def for_task(project: Project, board: Board, task: Task, more: str = "") -> Job:
    asked = task.assignment
    lines = [f"Task: {asked.id}", asked.title]
    if asked.paths:
        lines.append(f"Its paths: {', '.join(asked.paths)}")
    for need in asked.needs:
        if board.tasks[need].result:
            lines.append(f"It builds on {need}, whose owner reported: {board.tasks[need].result}")
    if task.status == "interrupted":
        lines.append("An earlier attempt was interrupted, and may have left it half done.")
    elif task.result:
        lines.append(f"An earlier attempt ended {task.status}: {task.result}")
    parts = ["\n".join(lines), more or _design(project, board)]
    brief = "\n\n".join(filter(None, parts))
    key = f"{board.plan_id} {asked.id} {asked.owner}"
    return Job(asked.owner, brief, f"{asked.id}: {asked.title}", attached=asked.paths, key=key)


def _design(project: Project, board: Board) -> str:
    if not (board.plan and board.plan.file):
        return ""
    design = planfile.design_of(documents.read(project, board.plan.file))
    if len(design) > LONGEST_DESIGN:
        design = f"Read it in {board.plan.file}."
    return f"Keep to the plan's design, and escalate where it proves wrong.\n\n{design}"


def review_brief(project: Project, board: Board) -> str:
    lines = ["Review the change against the goal and these tasks, and give your verdict."]
    for task in board.tasks.values():
        asked = task.assignment
        if task.planned and asked.owner not in (project.settings.reviewer, project.settings.committer):
            lines.append(f"- {asked.title}. {asked.acceptance}".rstrip())
    if board.plan and board.plan.file:
        lines.append(f"The design is in {board.plan.file}.")
    return "\n".join(lines)


def for_review(project: Project, brief: str) -> Job:
    role = project.settings.reviewer
    return Job(role, brief, "Review the change", ends_with="verdict", withheld=FOR_PULL_REQUESTS)


def for_commit(project: Project, goal: str, pushes: bool) -> Job:
    """The committer's job, where no task of a plan says more."""
    brief = f"Both gates are passed. Commit the crew's change, whose goal was: {goal}"
    job = Job(project.settings.committer, brief, "Commit the change", withheld=FOR_EDITING)
    if not pushes:
        return job._replace(ends_with="commit", withheld=(*FOR_EDITING, *FOR_PULL_REQUESTS))
    if project.settings.forge_url:
        return job._replace(brief=f"{brief}\nPush it on a branch of its own, and open the pull request.")
    return job._replace(brief=f"{brief}\nPush it.")


def for_fix(role: str, paths: list[str], goal: str, trouble: str) -> Job:
    brief = (
        f"Fix the cause of this, as far as it lies in your part of the change: {listed(paths, 30)}. "
        f"Weaken no test. If the fault is not yours, change nothing and say whose it is.\n\n{trouble}\n\n"
        f"The goal of the change: {goal}"
    )
    return Job(role, brief, "Fix what a gate found", attached=paths)


def for_vote(role: str, ballot: str) -> Job:
    brief = f"Ballot: {ballot}\nCheck the facts in the files yourself, then vote with crew_vote."
    return Job(role, brief, f"Vote on {ballot}", ends_with="vote")
