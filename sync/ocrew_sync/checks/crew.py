"""What must hold in a project with a crew, each fault with a call that breaks it."""

from collections.abc import Iterator
from itertools import islice

from ocrew_sync.checks.access import BEYOND_MARKDOWN, live_asks
from ocrew_sync.checks.catalog import Finding, found
from ocrew_sync.checks.project import Project, plain_agent
from ocrew_sync.permissions.abilities import (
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
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.guard import SETTINGS, Guard, writes_git
from ocrew_sync.permissions.layers import Agent, Setup

ORCHESTRATOR = "orchestrator"
MARKDOWN_ONLY = ("writer", "blogger", "research")
NO_SOURCE = (ORCHESTRATOR, "qa", "devops")
NO_SHELL = (ORCHESTRATOR, *MARKDOWN_ONLY)
PROTECTED = (
    *(".opencode/agents/new.md", ".opencode/plugins/new.js", "opencode.json", "opencode.jsonc", "AGENTS.md"),
    *(
        "docs/AGENTS.md",
        SETTINGS,
        ".copier-answers.yml",
        ".git/hooks/pre-commit",
        ".forgejo/workflows/crew.yml",
        ".github/workflows/crew.yml",
    ),
)
GIT_WRITES = Search("bash", (), lambda command: writes_git(command.split()))


def check_crew(project: Project) -> Iterator[Finding]:
    guard = project.guard
    if guard is None:
        return
    for part in guard.missing:
        message = f"{part} is missing, so nothing but the patterns holds the agents."
        yield found(
            "crew-incomplete", (guard.root / part, 1), message, "Restore it from git, or run `ocrew sync`."
        )
    for setup in project.setups:
        yield from _check_roles_exist(setup, guard)
        for agent in (
            plain_agent(setup),
            *(setup.agents[name] for name in guard.roles if name in setup.agents),
        ):
            yield from _check_default(project, setup, agent)
        for agent in setup.agents.values():
            # An agent from the person's global config is not the project's to mend.
            if agent.builtin or any(one.source.own for one in agent.definitions):
                yield from _check_agent(project, setup, agent, guard)


def _check_roles_exist(setup: Setup, guard: Guard) -> Iterator[Finding]:
    # A role that is defined and then disabled is the owner's choice, and a broken file has its own finding.
    defined = {one.name for one in setup.definitions if one.path[:1] != ("agents",)}
    for role in (role for role in guard.roles if role not in defined):
        message = (
            f"OpenCode {setup.line} finds no rules and no prompt for `{role}`, so work for that role fails."
        )
        remedy = f"Restore the file, or remove the role from `roles` in {SETTINGS}."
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


def _invariants(agent: Agent, guard: Guard) -> Iterator[tuple[str, str, list[Search]]]:
    name, in_crew = agent.name, agent.name in guard.roles
    by_tool = [GUARD_GIT] if name != guard.committer else []
    by_shell = [COMMIT, PUSH, GIT_WRITES] if in_crew else [COMMIT, PUSH]
    yield "crew-git", f"Only {guard.committer} writes git, through crew_git", by_tool + by_shell
    if name != guard.reviewer:
        yield "crew-review", f"Only {guard.reviewer} gives the verdict", [Search("crew_review", ("*",))]
    yield (
        "crew-protected",
        "No agent edits the crew's own files",
        [Search("edit", PROTECTED, guard.is_protected)],
    )
    yield "crew-secrets", "No agent reads secrets", [READ_SECRET]
    if not in_crew:
        return
    if name == guard.reviewer or name in guard.read_only:
        yield "crew-edits", f"{name} changes nothing", [ANY_EDIT]
    elif name in MARKDOWN_ONLY:
        yield "crew-edits", f"{name} edits Markdown only", [BEYOND_MARKDOWN]
    elif name in NO_SOURCE:
        yield "crew-edits", f"{name} edits no source", [EDIT_SOURCE]
    if name in NO_SHELL:
        yield "crew-shell", f"{name} has no shell", [ANY_COMMAND]
    if name == ORCHESTRATOR:
        outsiders = Search("task", ("build", "plan"))
        yield "crew-delegation", "The orchestrator does not delegate to OpenCode's own agents", [outsiders]
    else:
        yield "crew-delegation", "Only the orchestrator delegates", [Search("task", tuple(guard.roles), bool)]


def _check_agent(project: Project, setup: Setup, agent: Agent, guard: Guard) -> Iterator[Finding]:
    # A role must be held by its rules too. The owner's own agents keep theirs, so the guard is enough.
    enough = None if agent.name in guard.roles else guard
    for check, invariant, searches in _invariants(agent, guard):
        level, call, rule, _ = search(setup, agent, *searches, guard=enough)
        if call:
            may = "may call" if level == "yes" else "may ask to call"
            behind = " The guard still refuses it." if guard.refusal(agent.name, *call) else ""
            message = f"{invariant}, but {agent.name} {may} `{call}`.{behind}"
            yield found(
                check,
                project.place(agent, rule),
                message,
                "Remove or narrow this rule, or deny that below it.",
            )
    for rule, call in islice(live_asks(setup, agent), 1) if agent.name in guard.roles else ():
        message = (
            f"{agent.name} asks about `{call}`. An unattended run stops there, and on OpenCode 1 the answer "
            '"always" also lifts the denies of the other agents.'
        )
        yield found("crew-ask", project.place(agent, rule), message, "Write `allow` or `deny`.")
