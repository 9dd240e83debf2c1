"""Git work that was refused, and has not succeeded since."""

from __future__ import annotations

from ocrew_guard.core import git
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.events import GitRefused, TestRun
from ocrew_guard.ledger.state import State

START_KEPT = 150
END_KEPT = 350


class Blocked(Refusal):
    """A commit was refused for causes that the status works out for itself."""


def in_short(reason: str) -> str:
    """One line, with the start and the end of a long reason. A hook prints its findings last."""
    line = one_line(reason, len(reason))
    if len(line) <= START_KEPT + END_KEPT:
        return line
    gap = " ... "
    return line[: START_KEPT - len(gap)] + gap + line[-END_KEPT:]


def before_a_commit(project: Project, state: State, blockers: list[str], run: TestRun | None) -> list[str]:
    """The blockers, with the last refusal and what the pre-commit hook said. No cause appears twice."""
    refusal = state.worktree(project.worktree).refusals.get("commit")
    if refusal and not refusal.by_blockers:
        return [_describe(refusal), *blockers]
    lines = list(blockers)
    if run and run.hook_only and run.result == "failed":
        lines.append(f"Tests: {in_short(run.output)}")
    elif run and run.obstacle:
        lines.append(in_short(run.obstacle))
    if refusal and blockers:
        lines.insert(0, "The last commit was refused.")
    return lines


def of_a_push(project: Project, state: State) -> list[str]:
    refusal = state.worktree(project.worktree).refusals.get("push")
    if refusal is None or _has_been_pushed(project, refusal.branch):
        return []
    return [_describe(refusal)]


def left_undone(project: Project, state: State, actor: Actor) -> str:
    """Why this subagent's task is not done, whatever it replies. Empty if no refusal says so."""
    here = state.worktree(project.worktree)
    has_own_changes = any(actor.role in roles for roles in here.authors.values())
    for action, refusal in here.refusals.items():
        is_own_task = refusal.session == actor.session or _same_task(state, refusal.session, actor.session)
        if action == "commit":
            # A committer that edited nothing was sent to commit, even if it did not try again.
            is_own_task |= refusal.role == actor.role and not has_own_changes
            if not (here.authors or here.held or git.merging(project)):
                continue
        if is_own_task and not _has_been_pushed(project, refusal.branch):
            return f"The {action} was refused: {refusal.reason.strip()}"
    return ""


def _same_task(state: State, session: str, other: str) -> bool:
    one, another = state.session(session), state.session(other)
    return bool(one.task) and (one.unit, one.task) == (another.unit, another.task)


def _describe(refusal: GitRefused) -> str:
    return f"The last {refusal.action} was refused: {in_short(refusal.reason)}"


def _has_been_pushed(project: Project, branch: str) -> bool:
    """The person may have pushed it themselves."""
    if not branch:
        return False
    containing = (f"--contains=refs/heads/{branch}", f"refs/remotes/*/{branch}")
    return bool(git.git(project, "for-each-ref", *containing, check=False))
