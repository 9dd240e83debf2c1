"""What a subagent is given with its brief, so that it need not spend a request on fetching it."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import git_tool, review
from ocrew_guard.policy import changes
from ocrew_guard.workflow import view

SUBJECTS_SHOWN = 3
REVIEWED_FORMAT = 1


def compose(project: Project, actor: Actor) -> str:
    state = ledger.read(project)
    session = state.session(actor.session)
    parts = []
    if session.unit:  # a subagent of the person's own agent has none
        parts.append(view.for_prompt(project))
    task = state.board(project.worktree).tasks.get(session.task)
    if task and task.assignment.acceptance:
        parts.append(f"Acceptance of your task: {task.assignment.acceptance}")
    if session.ballot:
        parts.append(f"You vote on {session.ballot}. Change nothing, and judge the options on their merits.")
    elif actor.role == project.settings.reviewer:
        parts.append(_for_reviewer(project, actor))
    elif actor.role == project.settings.committer:
        parts.append(_for_committer(project, actor))
    return "\n\n".join(parts)


def _for_committer(project: Project, actor: Actor) -> str:
    status = git_tool.act(project, actor, git_tool.Arguments("status"))
    options = ("--no-show-signature", "--no-merges", "--format=- %s", f"-n{SUBJECTS_SHOWN}")
    subjects = git.git(project, "log", *options, check=False)
    if not subjects:
        return f"[ocrew] {status}"
    return f"[ocrew] {status}\nThe latest subjects, for their style:\n{subjects}"


def _for_reviewer(project: Project, actor: Actor) -> str:
    """The whole diff, or on a second round only what changed since the last verdict."""
    since = _since_last_verdict(project)
    if not since:
        return review.show(project, actor, with_diff=True)
    overview = review.show(project, actor, with_diff=False)
    return f"{overview}\n\nThe last verdict, with the findings above, covered all but this:\n\n{since}"


def _since_last_verdict(project: Project) -> str:
    """Also remembers the change as it is now, in case this review ends in a verdict."""
    state = ledger.read(project)
    paths = changes.of_crew(project, state, changes.dirty(project))
    if not paths:
        return ""
    with changes.staged(project, paths) as env:
        tree = git.git(project, "write-tree", env=env)
    head, verdict = git.head(project), state.worktree(project.worktree).review
    cache = project.cache("reviewed")
    judged = []
    for shown_on, digests, shown_tree in load_cache(cache, REVIEWED_FORMAT) or ():
        if verdict and (shown_on, digests) == (head, verdict.digests):
            judged = [(shown_on, digests, shown_tree)]
    save_cache(cache, REVIEWED_FORMAT, [*judged, (head, changes.digests(project, paths), tree)])
    if not judged:
        return ""
    _, _, judged_tree = judged[0]
    options = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix")
    diff = git.git(project, "-c", "core.quotePath=false", "diff", *options, judged_tree, tree, check=False)
    return diff if len(diff) <= review.LONGEST_DIFF else ""
