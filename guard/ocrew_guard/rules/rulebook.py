"""Every agent's rules, as OpenCode resolved them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ocrew_guard.core.errors import GuardError
from ocrew_guard.rules.evaluation import ACTIONS, Rule, for_tool, last_match

if TYPE_CHECKING:
    from ocrew_guard.core.project import Project

# What each OpenCode major version calls a rule's tool, pattern and action.
FIELDS = {1: ("permission", "pattern", "action"), 2: ("action", "resource", "effect")}
# The guard knows each tool by the name that agent files use.
NAMES_ON_2 = {"shell": "bash", "subagent": "task"}
# OpenCode checks this, besides the tool itself, for a path outside the project.
OUTSIDE = "external_directory"


class AgentRules:
    """One agent's rules, in the order in which they take effect."""

    def __init__(self, name: str, major: int, rules: Sequence[Rule]) -> None:
        self.name = name
        self.major = major
        self._rules = list(map(_with_usual_name, rules))
        self._by_tool: dict[str, list[Rule]] = {}

    def for_tool(self, tool: str) -> list[Rule]:
        if tool not in self._by_tool:
            self._by_tool[tool] = for_tool(self._rules, tool)
        return self._by_tool[tool]

    def decide(self, tool: str, text: str) -> Rule:
        """The last rule that matches, as in OpenCode, with one exception.

        A role opens a tool with `"*": allow`. In OpenCode that also lifts the denies in the project's and
        the person's configuration, which no owner intends. Here those denies still hold.
        """
        rules = self.for_tool(tool)
        rule = last_match(rules, text) or Rule("*", "*", "ask")
        if rule.pattern == "*" and rule.action == "allow":
            inherited = last_match(_inherited(rules), text)
            if inherited and inherited.action == "deny":
                return inherited
        return rule

    def decide_path(self, project: Project, tool: str, path: str) -> Rule:
        """The rule for reading or editing a path, which is absolute or counts from the project's root."""
        full = project.absolute(path)
        if self.major == 1:
            return self.decide(tool, os.path.relpath(full, project.top))
        inside = f"{full}/".startswith(f"{project.top}/")
        return self.decide(tool, os.path.relpath(full, project.root) if inside else full)

    def may(self, project: Project, tool: str, path: str) -> bool:
        """Whether the rules leave this path open to `read` or `edit`."""
        return self.decide_path(project, tool, path).action != "deny"

    def withholding(self, tool: str) -> Rule | None:
        """The rule by which OpenCode does not even offer the tool."""
        rules = self.for_tool(tool)
        if rules and rules[-1].pattern == "*" and rules[-1].action == "deny":
            return rules[-1]
        return None


class Rulebook:
    def __init__(self, major: int, rules: Mapping[str, Sequence[Rule]]) -> None:
        self.major = major
        self.agents = {name: AgentRules(name, major, own) for name, own in rules.items()}

    @classmethod
    def from_opencode(cls, major: int, lists: Mapping[str, Sequence[Mapping[str, Any]]]) -> Rulebook:
        """From each agent's `permission` on OpenCode 1, or its `permissions` on OpenCode 2."""
        rules = {name: [_parse(major, name, entry) for entry in entries] for name, entries in lists.items()}
        return cls(major, rules)

    @cached_property
    def denied_reads(self) -> set[str]:
        """The patterns of the files that some agent may not read."""
        patterns: set[str] = set()
        for agent in self.agents.values():
            patterns.update(rule.pattern for rule in agent.for_tool("read") if rule.action == "deny")
        return patterns - {"*"}

    def of(self, agent: str) -> AgentRules:
        if agent not in self.agents:
            raise GuardError(f"OpenCode gave no rules for {agent}. Ask the person to restart OpenCode.")
        return self.agents[agent]


def _with_usual_name(rule: Rule) -> Rule:
    if rule.tool in NAMES_ON_2:
        return rule._replace(tool=NAMES_ON_2[rule.tool])
    return rule


def _parse(major: int, agent: str, entry: Mapping[str, Any]) -> Rule:
    tool, pattern, action = (entry.get(field) for field in FIELDS[major])
    if not (isinstance(tool, str) and isinstance(pattern, str) and action in ACTIONS):
        raise GuardError(f"OpenCode gave a rule of {agent} in an unknown form. Run `ocrew doctor`.")
    return Rule(tool, pattern, action)


def _inherited(rules: Sequence[Rule]) -> list[Rule]:
    """The rules before the agent's own, which begin with `"*": deny`. A tool's default is left out."""
    for position in reversed(range(len(rules))):
        if rules[position].tool == "*" and rules[position].action == "deny":
            return [rule for rule in rules[:position] if rule.pattern != "*" or rule.tool == OUTSIDE]
    return []
