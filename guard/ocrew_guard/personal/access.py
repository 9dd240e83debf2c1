"""What the person's agents keep of their own tools.

A project's config denies every tool that an agent does not name, so that a broken agent file has none. That
would also take the person's MCP tools from `build` and from the agents that they bring along. For those
agents, the plugin puts a few narrow denies in place of the project's catch-all.
"""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from ocrew_guard.core.settings import Settings
from ocrew_guard.personal.setup import Setup

PRIMARY_AGENTS = ("build", "plan")
BUILT_IN_AGENTS = (*PRIMARY_AGENTS, "general", "explore")
BUILT_IN_TOOLS = (
    *("read", "edit", "glob", "grep", "list", "lsp", "skill", "bash", "task", "webfetch", "websearch"),
    *("question", "todowrite", "external_directory", "doom_loop", "plan_enter", "plan_exit"),
)
TOOLS_ON_OPENCODE_2 = {"bash": "shell", "task": "subagent"}
PATH_TOOLS = ("read", "edit", "external_directory")
HOME = re.compile(r"\A(~|\$HOME)(?=/|\Z)")
CREW_TOOLS = ("crew_*", "forge_*")


class Rule(NamedTuple):
    tool: str
    pattern: str = "*"
    action: str = "deny"


class Reset(NamedTuple):
    """How to take the project's rules off one of OpenCode's own agents."""

    own_permission: Any  # for OpenCode 1, which merges the project's rules into the person's
    project_rules: list[Rule]  # for OpenCode 2, which lists these after them


class Access(NamedTuple):
    denies: dict[str, list[Rule]]  # by agent, in place of the project's catch-all
    own_catch_all: str  # the person's, which the project's overwrites on OpenCode 1
    resets: dict[str, Reset]
    house_denies: tuple[Rule, ...] = ()  # after all other rules, for each agent not in `projects_agents`
    projects_agents: tuple[str, ...] = ()


def with_crew(settings: Settings, person: Setup, project: Setup, major: int) -> Access:
    servers = sorted(project.keys("mcp") - person.keys("mcp"))
    crews_own = [Rule(tool) for tool in CREW_TOOLS]
    crews_own += [Rule(f"{server}_*") for server in servers]
    denies = {}
    for name in person.agents() - project.agents() - set(BUILT_IN_AGENTS):
        denies[name] = crews_own + [Rule(_tool_on(major, "task"), role) for role in settings.roles]
    # The project's config says which of OpenCode's own tools these have.
    for name in set(PRIMARY_AGENTS) - project.agent_files:
        denies[name] = crews_own + [Rule(_tool_on(major, tool)) for tool in BUILT_IN_TOOLS]
    return _access(denies, {}, person, project)._replace(
        house_denies=_house_denies(settings, major),
        projects_agents=(*BUILT_IN_AGENTS, *sorted(project.agents())),
    )


def _house_denies(settings: Settings, major: int) -> tuple[Rule, ...]:
    """Sync writes these into the project's own agents, but never into a person's files."""
    rules = []
    for tool, patterns in settings.house_denies.items():
        for pattern in patterns:
            if major == 2 and tool in PATH_TOOLS:
                # OpenCode 2 expands the home folder only in the rules that it reads from files.
                pattern = HOME.sub(lambda _: os.path.expanduser("~"), pattern)
            rules.append(Rule(_tool_on(major, tool), pattern))
    return tuple(rules)


def without_crew(person: Setup, project: Setup) -> Access:
    resets = {}
    for name in set(BUILT_IN_AGENTS) - project.agent_files:
        path = ("agent", name, "permission")
        if person.complete:
            resets[name] = Reset(person.value(*path) or {}, _rules_on_opencode_2(project.value(*path)))
    names = (person.agents() - project.agents()) | resets.keys()
    denies = {}
    for name in names:
        denies[name] = [Rule(tool) for tool in CREW_TOOLS]
    return _access(denies, resets, person, project)


def _access(denies: dict[str, list[Rule]], resets: dict[str, Reset], person: Setup, project: Setup) -> Access:
    if project.catch_all() != "deny" or not project.complete:
        denies = {}
    # A config that cannot be read may hold a stricter catch-all than OpenCode's default.
    unknown = "" if person.complete else "ask"
    return Access(denies, person.catch_all() or unknown, resets)


def _tool_on(major: int, tool: str) -> str:
    return TOOLS_ON_OPENCODE_2.get(tool, tool) if major == 2 else tool


def _rules_on_opencode_2(permission: Any) -> list[Rule]:
    rules = []
    for tool, patterns in _as_map(permission or {}).items():
        for pattern, action in _as_map(patterns).items():
            rules.append(Rule(_tool_on(2, tool), pattern, action))
    return rules


def _as_map(rules: Any) -> dict[str, Any]:
    return rules if isinstance(rules, dict) else {"*": rules}
