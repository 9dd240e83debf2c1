"""What a script can ask about the work, as the plain values that it receives."""

from __future__ import annotations

from typing import Any

from ocrew_guard import ledger
from ocrew_guard.core.errors import Refusal
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.core.records import encode
from ocrew_guard.delivery import gates, last_run, testing
from ocrew_guard.delivery.change import change_of
from ocrew_guard.policy import watch
from ocrew_guard.workflow import budget, caps, conversations, overview


def test(project: Project, lead: Actor, may_reuse: bool) -> dict[str, Any]:
    """With `may_reuse`, the last run counts while no file has changed."""
    if not project.settings.test_command.strip():
        return {"passed": True, "output": gates.TEST_STATES["no-command"]}
    state = ledger.read(project)
    paths = change_of(project, state).paths
    try:
        watch.require_unpaused(project, state)
        run = last_run.current(project, state, paths) if may_reuse else None
        run = run or testing.run(project, lead.role, paths)
    except Refusal as refusal:
        return {"passed": False, "output": str(refusal)}
    passed = gates.judged(project, ledger.read(project), run) in gates.GOOD_TESTS
    return {"passed": passed, "output": run.output}


def state_of_gates(project: Project) -> dict[str, Any]:
    state = ledger.read(project)
    summary = gates.summary(project, state)
    return {
        "tests": summary.tests in gates.GOOD_TESTS,
        "review": summary.review == "approved" and not gates.disputed(project, state),
        "paths": summary.paths,
    }


def findings(project: Project) -> list[dict[str, Any]]:
    state = ledger.read(project)
    authors = state.worktree(project.worktree).authors
    data = overview.build(project, state)
    decided = [ballot.id for ballot in data.ballots if ballot.closed]
    found = []
    for row in data.findings:
        writers = [role for role in authors.get(row.path, ()) if role in project.settings.roles]
        author = writers[-1] if writers else None
        found.append({**encode(row), "author": author, "decided": row.id in decided})
    return found


def remaining_budget(project: Project, lead: Actor) -> dict[str, Any]:
    state = ledger.read(project)
    unit = state.unit(conversations.unit_for(state, project.worktree, lead.session, continues_plan=False))
    limits = budget.of(project.settings, unit)
    kept = len(project.settings.duties.closers)
    left = max(0, limits.cap - limits.used - kept)
    tokens = max(0, caps.tokens_allowed(project.settings, unit) - caps.tokens_used(unit))
    return {"preset": limits.preset, "left": left, "tokens_left": tokens, "fix_rounds": limits.fix_rounds}
