"""Trying the project's pre-commit hook with the tests, so that its objections come before the review."""

from __future__ import annotations

from typing import NamedTuple

from ocrew_guard import ledger
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import own_hooks, reformatting, trees
from ocrew_guard.delivery.own_hooks import PRE_COMMIT, Draft
from ocrew_guard.tracking import ownership


class Result(NamedTuple):
    paths: list[str]  # those of the change, which the hook may have added to
    objection: str = ""  # to the change, so its authors can meet it
    obstacle: str = ""  # an objection that the change did not cause


def try_out(project: Project, role: str, paths: list[str]) -> Result:
    if _is_in_use(project, role, paths):
        draft = Draft(trees.of_commit(project, paths))
        objection, after = own_hooks.run_on_draft(project, [PRE_COMMIT], draft)
        if after.tree != draft.tree:
            return Result(paths)  # the hook made fixes, which wait until the commit runs it again
    else:
        outcome = reformatting.run_hooks(project, role, [PRE_COMMIT], paths)
        objection, paths = outcome.objection, outcome.paths
        if outcome.needs_the_person:
            return Result(paths, obstacle=objection)
    if not objection:
        return Result(paths)
    # It may object to the branch, to older code or to a missing tool.
    without_the_change = own_hooks.run_on_draft(project, [PRE_COMMIT], Draft(trees.of_head(project)))
    if without_the_change.objection:
        return Result(paths, obstacle=f"A hook objects even without this change. {objection}")
    return Result(paths, objection)


def _is_in_use(project: Project, role: str, paths: list[str]) -> bool:
    """Whether a hook's fixes could land in a file that the person or another agent is working on."""
    state = ledger.read(project)
    if any(turn.worktree == project.worktree and turn.role != role for turn in state.turns.values()):
        return True
    return any(held.path in paths for held in ownership.of(project, state).held)
