"""Why a plan cannot be recorded. Each check returns its problems, so that the lead hears of all at once."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ocrew_guard.core.duties import PERSONAL_AGENTS, Duties
from ocrew_guard.core.errors import listed
from ocrew_guard.core.project import Project
from ocrew_guard.core.wording import one_line
from ocrew_guard.ledger.board import Board
from ocrew_guard.ledger.state import State
from ocrew_guard.ledger.workflow_events import Assignment, Plan
from ocrew_guard.policy import freeze, paths
from ocrew_guard.rules.rulebook import AgentRules, Rulebook
from ocrew_guard.workflow import budget, planfile
from ocrew_guard.workflow.plan_arguments import NewBallot

# These are the ids of findings, on which a quorum may vote.
RESERVED_BALLOTS = re.compile(r"F\d+")


def of_plan(plan: Plan, design: dict[str, str], is_epic: bool) -> list[str]:
    found = []
    if not (plan.strategy and plan.reason):
        found.append("Give a strategy (serial, parallel or hybrid) and the reason for it.")
    missing = [section for section in planfile.SECTIONS if section not in design]
    if is_epic and not plan.file and missing:
        found.append(f'An epic needs every part of `design` ("none" will do). Missing: {", ".join(missing)}.')
    return found


def of_task(project: Project, task: Assignment) -> list[str]:
    faults = []
    if not re.fullmatch(planfile.TASK_ID, task.id):
        faults.append("an id is up to 32 letters, digits and dashes")
    if not task.title:
        faults.append("it needs a title")
    if not _is_subagent(project, task.owner):
        roles = [role for role in project.settings.roles if role != project.settings.lead]
        faults.append(f"its owner {task.owner!r} is no subagent; choose from {', '.join(roles)}")
    protected = [path for path in task.paths if paths.is_protected(project, path)]
    if protected:
        faults.append(f"no agent may change {listed(protected)}; leave that to the person")
    return [f"Task {one_line(task.id, 40)}: {fault}." for fault in faults]


def _is_subagent(project: Project, role: str) -> bool:
    if role in (project.settings.lead, *PERSONAL_AGENTS):
        return False
    own_files = (os.path.join(project.root, ".opencode", name, f"{role}.md") for name in ("agents", "agent"))
    return role in project.settings.roles or any(map(os.path.isfile, own_files))


def of_owners(project: Project, rulebook: Rulebook, tasks: list[Assignment]) -> list[str]:
    """Each task's owner must be allowed to edit its paths."""
    settings = project.settings
    crew = [rulebook.agents[role] for role in settings.roles if role in rulebook.agents]
    found = []
    for task in tasks:
        rules = rulebook.agents.get(task.owner)
        # When the reviewer or the committer follows other tasks, its paths are not ones that it edits.
        if rules is None or (task.needs and task.owner in (settings.reviewer, settings.committer)):
            continue
        for path in task.paths:
            if paths.is_protected(project, path) or _may_edit(project, rules, path):
                continue
            able = " or ".join(other.name for other in crew if _may_edit(project, other, path))
            found.append(
                f"Task {task.id}: {task.owner} may not edit {path}. Give that path to {able or 'the person'}."
            )
    return found


def _may_edit(project: Project, rules: AgentRules, path: str) -> bool:
    """In a folder, one file that the rules allow is enough."""
    if rules.name in project.settings.read_only:
        return False
    full = project.absolute(path)
    if os.path.isfile(full) or (os.path.splitext(path)[1] and not os.path.isdir(full)):
        return rules.may(project, "edit", path)
    # Each rule gives two made-up files to try: one from the root, and one in this folder.
    candidates = []
    for rule in rules.for_tool("edit"):
        from_root = rule.pattern.lstrip("*/").replace("*", "x")
        name = os.path.basename(rule.pattern).replace("*", "x")
        candidates += [from_root, f"{path}/{name}"]
    inside = [file for file in map(os.path.normpath, candidates) if paths.covers(path, file)]
    return any(rules.may(project, "edit", file) for file in inside)


def of_ballots(board: Board, new: Sequence[NewBallot]) -> list[str]:
    taken = set(board.ballots)
    found = []
    for ballot in new:
        name = ballot.id
        if name in taken or RESERVED_BALLOTS.fullmatch(name) or not re.fullmatch(planfile.TASK_ID, name):
            found.append(f"Ballot {one_line(name, 40)}: choose a new, short id; a ballot never changes.")
        if len({one_line(option, 80) for option in ballot.options}) < 2:
            found.append(f"Ballot {one_line(name, 40)}: it needs two or more different options.")
        taken.add(name)
    return found


def of_changed_tasks(state: State, worktree: str, changed: list[str], same_plan: bool) -> list[str]:
    """A task stays as it is while a subagent works on it or an escalation freezes it."""
    found = []
    for name in changed:
        if state.board(worktree).tasks[name].is_running():
            found.append(f"Task {name} is running. Wait for its report.")
        elif same_plan and freeze.holding(state, worktree, name):
            found.append(f"Task {name} is frozen, and stays as it is until its escalation is resolved.")
    return found


def of_budget(duties: Duties, limits: budget.Budget, needed: int) -> list[str]:
    left = limits.cap - limits.used
    if needed <= left:
        return []
    return [
        f"The plan needs {needed} subagents, with {', '.join(duties.closers)} reserved, and the "
        f"{limits.preset} budget has {left} left. Merge or drop tasks, or ask the person to raise it."
    ]
