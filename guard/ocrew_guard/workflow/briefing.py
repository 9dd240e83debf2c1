"""What an agent is given as its turn begins, so that it need not spend a request on finding it out."""

from __future__ import annotations

from ocrew_guard import ledger
from ocrew_guard.core import git
from ocrew_guard.core.files import load_cache, save_cache
from ocrew_guard.core.project import Actor, Project
from ocrew_guard.delivery import git_tool, review
from ocrew_guard.policy import changes, secrets
from ocrew_guard.rules.rulebook import AgentRules, Rulebook
from ocrew_guard.workflow import view

SUBJECTS_SHOWN = 3
MOST_PATTERNS_SHOWN = 12
TREES_FORMAT = 2


def for_lead(project: Project, rulebook: Rulebook) -> str:
    """The roles that may edit only a few kinds of file, which their descriptions do not tell."""
    limits = []
    for role in project.settings.roles:
        if role not in rulebook.agents:
            continue
        patterns = _editable_patterns(rulebook.agents[role])
        if 0 < len(patterns) <= MOST_PATTERNS_SHOWN and "*" not in patterns:
            limits.append(f"{role} only {', '.join(patterns)}")
    if not limits:
        return ""
    return f"[ocrew] Who may edit what: {'; '.join(limits)}."


def _editable_patterns(rules: AgentRules) -> list[str]:
    patterns: list[str] = []
    for rule in rules.for_tool("edit"):
        if rule.pattern == "*":  # it overrides every rule before it
            patterns = []
        if rule.action != "deny":
            patterns.append(rule.pattern)
    return patterns


def for_subagent(project: Project, actor: Actor) -> str:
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


def _name_of_change(project: Project, digests: dict[str, str]) -> str:
    return ascii((git.head(project), sorted(digests.items())))


def _since_last_verdict(project: Project) -> str:
    """Also remembers the change as it is now, in case this review ends in a verdict."""
    state = ledger.read(project)
    paths = changes.of_crew(project, state, changes.dirty(project))
    if not paths:
        return ""
    with changes.staged(project, paths) as env:
        tree = git.git(project, "write-tree", env=env)
    cache, verdict = project.cache("reviewed"), state.worktree(project.worktree).review
    trees = load_cache(cache, TREES_FORMAT) or {}
    judged = _name_of_change(project, verdict.digests) if verdict else ""
    judged_tree = trees.get(judged)
    shown = _name_of_change(project, changes.digests(project, paths))
    save_cache(cache, TREES_FORMAT, {judged: judged_tree, shown: tree})
    if not judged_tree:
        return ""
    options = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-renames", "--no-prefix")
    diff = git.git(project, "-c", "core.quotePath=false", "diff", *options, judged_tree, tree, check=False)
    if len(diff) > review.LONGEST_DIFF:
        return ""
    return secrets.mask(diff, secrets.known(project), assignments=True)
