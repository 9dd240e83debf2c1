"""The places that hold rules: a config's top level, each agent in it, and each Markdown agent."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ocrew_guard.rules.evaluation import ACTIONS, Rule
from ocrew_sync.permissions.defaults import PATH_TOOLS, tool_on
from ocrew_sync.permissions.rules import as_block, in_javascript_order
from ocrew_sync.permissions.schema import agent_problems, config_problems, is_native
from ocrew_sync.permissions.shapes import Problem
from ocrew_sync.permissions.source_file import Source

ENV_VARIABLE = re.compile(r"\{env:([^}]+)\}")
HOME = re.compile(r"(~|\$HOME)(?=/|\Z)")
HOME_STARTS = ("~", "$HOME")
SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL", re.IGNORECASE)
# The keys of a config that hold agents, in the order in which each major version of OpenCode reads them.
AGENT_KEYS = {1: ("agents", "agent", "mode"), 2: ("agent", "mode", "agents")}

# A tool's lone action, or its rules by pattern. OpenCode 1 merges layers in this shape.
RulesByTool = dict[str, Rule | dict[str, Rule]]


class Definition:
    """One place that holds rules. `path` has the keys that lead to it in its file.

    `name` is the agent's, or None for a config's top level. `native` marks the syntax of OpenCode 2, and
    `primary` an agent that is written as a mode.
    """

    def __init__(
        self,
        source: Source,
        path: tuple[str, ...],
        name: str | None,
        raw: Any,
        native: bool = False,
        primary: bool = False,
    ):
        self.source, self.path, self.name, self.raw = source, path, name, raw
        self.native, self.primary = native, primary
        self.value: dict[str, Any] = raw if isinstance(raw, dict) else {}
        self.file = str(source.path)
        self._has_variables = source.kind == "config" and "{env:" in source.text
        self._rules: dict[int, list[Rule]] = {}
        self._problems: dict[int, list[Problem]] = {}
        self._rule_sets: dict[int, frozenset[Rule]] = {}

    def line_of(self, *path: str | int) -> int:
        return self.source.line_of(*self.path, *path)

    def problems(self, major: int) -> list[Problem]:
        if major not in self._problems:
            self._problems[major] = self._find_problems(major)
        return self._problems[major]

    def _find_problems(self, major: int) -> list[Problem]:
        if self.name is None:
            return config_problems(self.value, major)
        return agent_problems(self.raw, major, self.native, self.source.kind == "config")

    def rule(self, tool: str, pattern: str, action: str, line: int) -> Rule:
        if self._has_variables:
            pattern, action = _expand_variables(pattern, self.source), _expand_variables(action, self.source)
        return Rule(tool, pattern, action, self.file, line)

    def switches(self) -> RulesByTool:
        """The deprecated `tools` map, as rules."""
        tools = self.value.get("tools")
        if not isinstance(tools, dict):
            return {}
        by_tool: RulesByTool = {}
        for tool, enabled in in_javascript_order(tools).items():
            if isinstance(enabled, bool):
                action = "allow" if enabled else "deny"
                by_tool[tool] = self.rule(tool, "*", action, self.line_of("tools", tool))
        return by_tool

    @cached_property
    def permission(self) -> RulesByTool:
        by_tool: RulesByTool = {}
        tool_lines = self.source.key_lines(*self.path, "permission")
        for tool, block in as_block(self.value.get("permission")).items():
            if isinstance(block, str):
                line = tool_lines.get(tool) or self.line_of("permission", tool)
                by_tool[tool] = self.rule(tool, "*", block, line)
            else:
                by_tool[tool] = self._rules_by_pattern(tool, as_block(block))
        return by_tool

    def _rules_by_pattern(self, tool: str, block: dict[str, Any]) -> dict[str, Rule]:
        lines = self.source.key_lines(*self.path, "permission", tool)
        rules = {}
        for pattern, action in block.items():
            if isinstance(action, str):
                line = lines.get(pattern) or self.line_of("permission", tool, pattern)
                rules[pattern] = self.rule(tool, pattern, action, line)
        return rules

    def rule_list(self, key: str = "permissions") -> list[Rule]:
        """The rules in OpenCode 2's list syntax. An item of another shape is skipped."""
        items = self.value.get(key)
        if not isinstance(items, list):
            return []
        rules = []
        for index, item in enumerate(items):
            if not isinstance(item, dict):
                continue
            tool, pattern, action = item.get("action"), item.get("resource"), item.get("effect")
            if isinstance(tool, str) and isinstance(pattern, str) and isinstance(action, str):
                rules.append(self.rule(tool, pattern, action, self.line_of(key, index)))
        return rules

    def rules_by_tool(self) -> RulesByTool:
        """An agent's `tools` and `permission` together; a `permission` key replaces the same `tools` key."""
        if self.native:
            return {}
        return with_one_edit(self.switches()) | self.permission

    def rules(self, major: int) -> list[Rule]:
        """This place's rules alone, in order."""
        if major not in self._rules:
            self._rules[major] = self._read_rules(major)
        return self._rules[major]

    def rule_set(self, major: int) -> frozenset[Rule]:
        if major not in self._rule_sets:
            self._rule_sets[major] = frozenset(self.rules(major))
        return self._rule_sets[major]

    def _read_rules(self, major: int) -> list[Rule]:
        if major == 1:
            return rules_of(self.rules_by_tool(), major)
        if self.name is None:
            written = rules_of(self.switches(), major) + rules_of(self.permission, major)
        else:
            written = rules_of(self.rules_by_tool(), major)
        if self.native or self.name is None:
            written += [at_home(rule, major) for rule in self.rule_list() if rule.action in ACTIONS]
        return written


def definitions_in(source: Source) -> dict[int, list[Definition]]:
    """By major version of OpenCode. A config's top level comes first."""
    if source.kind == "config":
        top_level = Definition(source, (), None, source.value)
        return {major: [top_level, *_agents_in_config(source, major)] for major in (1, 2)}
    on_1, on_2 = _markdown_agent(source, 1), _markdown_agent(source, 2)
    if (on_1.name, on_1.native) == (on_2.name, on_2.native):
        on_2 = on_1  # so that its rules are read once
    return {1: [on_1], 2: [on_2]}


def _markdown_agent(source: Source, major: int) -> Definition:
    header, name = source.value, source.name
    if major == 1 and isinstance(header.get("name"), str):
        name = header["name"]
    native = major == 2 and is_native(header)
    return Definition(source, (), name, header, native=native, primary=source.kind == "mode")


def _agents_in_config(source: Source, major: int) -> Iterable[Definition]:
    found: dict[object, Definition] = {}
    for key in AGENT_KEYS[major]:
        agents = source.value.get(key)
        if not isinstance(agents, dict):
            continue
        native, primary = key == "agents", key == "mode"
        for name, agent in agents.items():
            # Within a file one definition replaces another, except that OpenCode 1 merges a mode in last.
            slot = (name, key) if major == 1 and primary else name
            found[slot] = Definition(source, (key, name), name, agent, native, primary)
    return found.values()


def with_one_edit(switches: RulesByTool) -> RulesByTool:
    """In `tools`, `write`, `edit` and `patch` are one switch, and the last of them sets it."""
    merged = {}
    for tool, rule in switches.items():
        switch = "edit" if tool in ("write", "patch") else tool
        merged[switch] = rule
    return merged


def rules_of(by_tool: RulesByTool, major: int) -> list[Rule]:
    """In the order, and under the tools' names, in which that version of OpenCode holds them."""
    rules: list[Rule] = []
    for key, block in in_javascript_order(by_tool).items():
        tool = key if major == 1 else tool_on(2, key)
        written = in_javascript_order(block).values() if isinstance(block, dict) else [block]
        for rule in written:
            if rule.tool != tool:
                rule = Rule(tool, rule.pattern, rule.action, rule.file, rule.line)
            if rule.pattern.startswith(HOME_STARTS):
                rule = at_home(rule, major)
            if rule.action in ACTIONS:
                rules.append(rule)
    return rules


def as_resolved(rule: Rule, major: int) -> Rule:
    """A rule as agent files spell it, in the form in which that version of OpenCode holds it."""
    if major == 2 and (tool := tool_on(2, rule.tool)) != rule.tool:
        rule = rule._replace(tool=tool)
    return at_home(rule, major)


def at_home(rule: Rule, major: int) -> Rule:
    """OpenCode expands the home folder at the start of a pattern. OpenCode 2 does so only in paths."""
    home = HOME.match(rule.pattern)
    if home is None or (major == 2 and rule.tool not in PATH_TOOLS):
        return rule
    return rule._replace(pattern=os.path.expanduser("~") + rule.pattern[home.end() :])


def _expand_variables(text: str, source: Source) -> str:
    def value_of(found: re.Match[str]) -> str:
        # Rules get printed, so a variable that may hold a secret is not expanded.
        # Nor is one that the file spells with an escape, since OpenCode expands the raw text.
        if SECRET_NAME.search(found[1]) or found[0] not in source.text:
            return found[0]
        return os.environ.get(found[1], "")

    return ENV_VARIABLE.sub(value_of, text)
