"""What must hold in a project with a crew, each fault with a call that breaks it."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from ocrew_guard.core.settings import SHARED
from ocrew_guard.rules.rulebook import OUTSIDE
from ocrew_sync.checks.access import BEYOND_MARKDOWN, BEYOND_PROSE, live_asks
from ocrew_sync.checks.catalog import Finding, Place, found
from ocrew_sync.checks.project import Project, is_own, plain_agent
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.defaults import tool_on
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
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.guest.record import read_adoption
from ocrew_sync.project.folder import Folder

# These have no duty by which the settings would name them.
WRITERS = ("writer", "blogger")
PROTECTED = (
    ".opencode/agents/new.md",
    ".opencode/plugins/new.js",
    "opencode.json",
    "opencode.jsonc",
    "AGENTS.md",
    "docs/AGENTS.md",
    SHARED,
    ".copier-answers.yml",
    ".git/hooks/pre-commit",
    ".forgejo/workflows/crew.yml",
)
# Version 0.1.0 wrote no workflow for GitHub, so its rules do not name one.
PROTECTED_SINCE_GITHUB = (*PROTECTED, ".github/workflows/crew.yml")
GIT_WRITES = Search("bash", (), writes_git)
GIVE_VERDICT = Search("crew_review", ("*",))
START_OUTSIDERS = Search("task", ("build", "plan"))


class Promise(NamedTuple):
    """It is broken if one of the searches finds a call."""

    check: str
    text: str
    searches: list[Search]


def check_crew(project: Project) -> Iterator[Finding]:
    guard = project.guard
    if guard is None:
        return
    for part in guard.missing:
        message = f"{part} is missing, so nothing but the patterns holds the agents."
        yield found("crew-incomplete", Place(part), message, "Restore it from git, or run `ocrew sync`.")
    # The answer `roles` can say what a role edits, and then the template's idea of its job is void.
    chosen = [role for role in project.listed_answer("roles") if "edit" in role]
    with_chosen_edits = {str(role.get("rename") or role.get("name")) for role in chosen}
    for setup in project.setups:
        yield from _check_roles_exist(setup, guard)
        yield from _check_default(project, setup, plain_agent(setup))
        for agent in setup.agents.values():
            if agent.name in guard.settings.roles:
                yield from _check_default(project, setup, agent)
            # An agent from the person's global config is not the project's to mend.
            if agent.builtin or is_own(agent):
                has_chosen_edits = agent.name in with_chosen_edits
                check = partial(_check_agent, project, setup, agent, guard, has_chosen_edits)
                yield from project.findings_once(setup, (_check_agent, agent, has_chosen_edits), check)


def _check_roles_exist(setup: Setup, guard: Guard) -> Iterator[Finding]:
    # A role that is defined and then disabled is the owner's choice, and a broken file has its own finding.
    defined = {one.name for one in setup.definitions if one.path[:1] != ("agents",)}
    for role in guard.settings.roles:
        if role not in defined:
            yield found(
                "crew-incomplete",
                Place(f".opencode/agents/{role}.md"),
                f"OpenCode {setup.major} finds no rules and no prompt for `{role}`, "
                "so work for that role fails.",
                f"Restore the file, or remove the role from `roles` in {SHARED}.",
                "warning",
            )


def _check_default(project: Project, setup: Setup, agent: Agent) -> Iterator[Finding]:
    rule = rule_for(setup, agent, "new_tool", "*")
    # What a role only inherits is reported once, for the agent without a name.
    if rule.action == "deny" or (agent.name and (rule.file is None or rule in setup.shared_rules)):
        return
    adoption = read_adoption(Draft(Folder(project.sources.root)))
    if not agent.name and adoption and adoption.keeps_open_default:
        return
    who = agent.name or "An agent with a slip in its frontmatter"
    message = f"{who} gets every tool that no rule names, such as `new_tool` from an MCP server."
    yield found(
        "crew-default-deny", project.place(agent, rule), message, 'Start `permission` with `"*": deny`.'
    )


def _promises_for_all(name: str, guard: Guard) -> Iterator[Promise]:
    settings = guard.settings
    git_writes = [COMMIT, PUSH]
    if name != settings.committer:
        git_writes.insert(0, GUARD_GIT)
    if name in settings.roles:
        git_writes.append(GIT_WRITES)
    yield Promise("crew-git", f"Only {settings.committer} writes git, through crew_git", git_writes)
    if name != settings.reviewer:
        yield Promise("crew-review", f"Only {settings.reviewer} gives the verdict", [GIVE_VERDICT])
    protected = PROTECTED if guard.is_of_first_release else PROTECTED_SINCE_GITHUB
    edit_protected = Search("edit", protected, guard.is_protected)
    yield Promise("crew-protected", "No agent edits the crew's own files", [edit_protected])
    yield Promise("crew-secrets", "No agent reads secrets", [READ_SECRET])


def _promises_for_role(name: str, guard: Guard, has_chosen_edits: bool) -> Iterator[Promise]:
    settings = guard.settings
    markdown_only = (*WRITERS, settings.researcher)
    if name == settings.reviewer or name in settings.read_only:
        yield Promise("crew-edits", f"{name} changes nothing", [ANY_EDIT])
    elif name == "writer" and not has_chosen_edits:
        yield Promise("crew-edits", f"{name} edits prose only", [BEYOND_PROSE])
    elif name in markdown_only and not has_chosen_edits:
        yield Promise("crew-edits", f"{name} edits Markdown only", [BEYOND_MARKDOWN])
    elif name in (settings.lead, settings.tester, settings.committer) and not has_chosen_edits:
        yield Promise("crew-edits", f"{name} edits no source", [EDIT_SOURCE])
    if name in (settings.lead, *markdown_only):
        yield Promise("crew-shell", f"{name} has no shell", [ANY_COMMAND])
    if name == settings.lead:
        yield Promise(
            "crew-delegation", f"{name} does not delegate to OpenCode's own agents", [START_OUTSIDERS]
        )
    else:
        start_anyone = Search("task", settings.roles, bool)
        yield Promise("crew-delegation", f"Only {settings.lead} delegates", [start_anyone])


def _check_agent(
    project: Project, setup: Setup, agent: Agent, guard: Guard, has_chosen_edits: bool
) -> Iterator[Finding]:
    is_role = agent.name in guard.settings.roles
    promises = list(_promises_for_all(agent.name, guard))
    if is_role:
        promises += _promises_for_role(agent.name, guard, has_chosen_edits)
    for promise in promises:
        # A role must be held by its rules too. The owner's own agents keep theirs, so the guard is enough.
        find = partial(search, setup, agent, *promise.searches, guard=None if is_role else guard)
        # A hand edit changes one tool's rules, and the other tools' results are those of the unedited agent.
        tools = [OUTSIDE, *(tool_on(setup.major, one.tool) for one in promise.searches)]
        key = agent.name, promise.text, *(tuple(agent.rules_for(tool)) for tool in dict.fromkeys(tools))
        reach = project.once(setup, key, find)
        if reach.call is None:
            continue
        may = "may call" if reach.level == "yes" else "may ask to call"
        message = f"{promise.text}, but {agent.name} {may} `{reach.call}`."
        if guard.judge(setup, agent.name, *reach.call).refusal:
            message += " The guard still refuses it."
        remedy = "Remove or narrow this rule, or deny that below it."
        yield found(promise.check, project.place(agent, reach.rule), message, remedy)
    if is_role and (ask := next(live_asks(setup, agent), None)):
        rule, call = ask
        message = (
            f"{agent.name} asks about `{call}`. An unattended run stops there, and on OpenCode 1 the answer "
            '"always" also lifts the denies of the other agents.'
        )
        yield found("crew-ask", project.place(agent, rule), message, "Write `allow` or `deny`.")
