"""What must hold in a project with a crew, each fault with a call that breaks it."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ocrew_guard.core.settings import SHARED
from ocrew_sync.checks.access import BEYOND_MARKDOWN, BEYOND_PROSE, live_asks
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.project import Project, plain_agent
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.guard import Guard, writes_git
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.searches import (
    ANY_COMMAND,
    ANY_EDIT,
    COMMIT,
    EDIT_SOURCE,
    GUARD_GIT,
    PUSH,
    READ_SECRET,
    Search,
    search,
)
from ocrew_sync.project.discovery import answers_path

# These have no duty by which the settings would name them.
WRITERS = ("writer", "blogger")
PROTECTED = (
    *(".opencode/agents/new.md", ".opencode/plugins/new.js", "opencode.json", "opencode.jsonc", "AGENTS.md"),
    *(
        "docs/AGENTS.md",
        SHARED,
        ".copier-answers.yml",
        ".git/hooks/pre-commit",
        ".forgejo/workflows/crew.yml",
        ".github/workflows/crew.yml",
    ),
)
GIT_WRITES = Search("bash", (), writes_git)


def check_crew(project: Project) -> Iterator[Finding]:
    guard = project.guard
    if guard is None:
        return
    for part in guard.missing:
        message = f"{part} is missing, so nothing but the patterns holds the agents."
        yield found(
            "crew-incomplete", (guard.root / part, 1), message, "Restore it from git, or run `ocrew sync`."
        )
    chosen_edits = _roles_with_chosen_edits(guard.root)
    for setup in project.setups:
        yield from _check_roles_exist(setup, guard)
        for agent in (
            plain_agent(setup),
            *(setup.agents[name] for name in guard.settings.roles if name in setup.agents),
        ):
            yield from _check_default(project, setup, agent)
        for agent in setup.agents.values():
            # An agent from the person's global config is not the project's to mend.
            if agent.builtin or any(one.source.own for one in agent.definitions):
                yield from _check_agent(project, setup, agent, guard, chosen_edits)


def _check_roles_exist(setup: Setup, guard: Guard) -> Iterator[Finding]:
    # A role that is defined and then disabled is the owner's choice, and a broken file has its own finding.
    defined = {one.name for one in setup.definitions if one.path[:1] != ("agents",)}
    for role in (role for role in guard.settings.roles if role not in defined):
        message = (
            f"OpenCode {setup.line} finds no rules and no prompt for `{role}`, so work for that role fails."
        )
        remedy = f"Restore the file, or remove the role from `roles` in {SHARED}."
        yield found(
            "crew-incomplete", (guard.root / f".opencode/agents/{role}.md", 1), message, remedy, "warning"
        )


def _check_default(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    rule = rule_for(setup, agent, "new_tool", "*")
    if rule.action != "deny" and not (agent.name and (rule.file is None or rule in setup.shared_rules)):
        who = agent.name or "An agent with a slip in its frontmatter"
        message = f"{who} gets every tool that no rule names, such as `new_tool` from an MCP server."
        yield found(
            "crew-default-deny", project.place(agent, rule), message, 'Start `permission` with `"*": deny`.'
        )


def _roles_with_chosen_edits(root: Path) -> set[str]:
    """The answer `roles` can say what a role edits, and then the template's idea of its job is void."""
    path = answers_path(root)
    entry = parse_yaml(read_text(path), str(path)).find(["roles"]) if path.is_file() else None
    if entry is None or not isinstance(entry.node.value, list):
        return set()
    chosen = [role for role in entry.node.value if isinstance(role, dict) and "edit" in role]
    return {str(role.get("rename") or role.get("name")) for role in chosen}


def _invariants(
    agent: Agent, guard: Guard, chosen_edits: set[str]
) -> Iterator[tuple[str, str, list[Search]]]:
    settings = guard.settings
    name, in_crew = agent.name, agent.name in settings.roles
    markdown_only = (*WRITERS, settings.researcher)
    by_tool = [GUARD_GIT] if name != settings.committer else []
    by_shell = [COMMIT, PUSH, GIT_WRITES] if in_crew else [COMMIT, PUSH]
    yield "crew-git", f"Only {settings.committer} writes git, through crew_git", by_tool + by_shell
    if name != settings.reviewer:
        yield "crew-review", f"Only {settings.reviewer} gives the verdict", [Search("crew_review", ("*",))]
    yield (
        "crew-protected",
        "No agent edits the crew's own files",
        [Search("edit", PROTECTED, guard.is_protected)],
    )
    yield "crew-secrets", "No agent reads secrets", [READ_SECRET]
    if not in_crew:
        return
    if name == settings.reviewer or name in settings.read_only:
        yield "crew-edits", f"{name} changes nothing", [ANY_EDIT]
    elif name == "writer" and name not in chosen_edits:
        yield "crew-edits", f"{name} edits prose only", [BEYOND_PROSE]
    elif name in markdown_only and name not in chosen_edits:
        yield "crew-edits", f"{name} edits Markdown only", [BEYOND_MARKDOWN]
    elif name in (settings.lead, settings.tester, settings.committer) and name not in chosen_edits:
        yield "crew-edits", f"{name} edits no source", [EDIT_SOURCE]
    if name in (settings.lead, *markdown_only):
        yield "crew-shell", f"{name} has no shell", [ANY_COMMAND]
    if name == settings.lead:
        outsiders = Search("task", ("build", "plan"))
        yield "crew-delegation", f"{name} does not delegate to OpenCode's own agents", [outsiders]
    else:
        yield "crew-delegation", f"Only {settings.lead} delegates", [Search("task", settings.roles, bool)]


def _check_agent(
    project: Project, setup: Setup, agent: Agent, guard: Guard, chosen_edits: set[str]
) -> Iterator[Finding]:
    # A role must be held by its rules too. The owner's own agents keep theirs, so the guard is enough.
    enough = None if agent.name in guard.settings.roles else guard
    for check, invariant, searches in _invariants(agent, guard, chosen_edits):
        level, call, rule, _ = search(setup, agent, *searches, guard=enough)
        if call:
            may = "may call" if level == "yes" else "may ask to call"
            refused = guard.judge(setup, agent.name, *call).refusal
            behind = " The guard still refuses it." if refused else ""
            message = f"{invariant}, but {agent.name} {may} `{call}`.{behind}"
            yield found(
                check,
                project.place(agent, rule),
                message,
                "Remove or narrow this rule, or deny that below it.",
            )
    for rule, call in islice(live_asks(setup, agent), 1) if agent.name in guard.settings.roles else ():
        message = (
            f"{agent.name} asks about `{call}`. An unattended run stops there, and on OpenCode 1 the answer "
            '"always" also lifts the denies of the other agents.'
        )
        yield found("crew-ask", project.place(agent, rule), message, "Write `allow` or `deny`.")
