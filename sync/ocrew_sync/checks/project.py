"""What every check is given, and the phrases that they share."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.defaults import default_rules
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.guard import Guard
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.sources import Sources

Place = tuple[object, int | None]
OUTCOMES = {"allow": "is allowed", "ask": "is asked about", "deny": "is denied"}


class Options(NamedTuple):
    line: int | None = None
    personal: bool = False
    unattended: bool = False


class Project(NamedTuple):
    sources: Sources
    setups: list[Setup]
    guard: Guard | None
    options: Options

    @property
    def lines(self) -> list[int]:
        return [setup.line for setup in self.setups]

    @property
    def guarded(self) -> bool:
        return self.guard is not None and not self.guard.missing

    def definitions(self) -> Iterator[tuple[Setup, Definition]]:
        """The project's own, once for each line."""
        return ((setup, one) for setup in self.setups for one in setup.definitions if one.source.own)

    def blocks(self) -> Iterator[tuple[Setup, Definition, Agent]]:
        """Each definition that takes effect, with the agent that its rules end up in."""
        for setup, one in self.definitions():
            agent = plain_agent(setup) if one.name is None else setup.agents.get(one.name)
            if agent and (one.name is None or any(one is other for other in agent.definitions)):
                yield setup, one, agent

    def agents(self) -> Iterator[tuple[Setup, Agent]]:
        """Those that the project itself defines or changes."""
        for setup in self.setups:
            yield from ((setup, a) for a in setup.agents.values() if any(d.source.own for d in a.definitions))

    def place(self, agent: Agent, rule: Rule | None) -> Place:
        """The rule's line if it is in the project, or else the agent's."""
        if rule and rule.file and rule.file.startswith(f"{self.sources.root}{os.sep}"):
            return rule.file, rule.line
        for one in reversed([*self.setups[0].configs, *agent.definitions]):
            if one.source.own:
                return one.source.path, one.line_of("permission")
        return self.sources.root / "opencode.json", 1

    def where(self, rule: Rule, seen_from: object = None) -> str:
        if rule.file is None:
            return "OpenCode's default"
        if rule.file == str(seen_from):
            return f"line {rule.line}"
        return f"{rule.file.removeprefix(f'{self.sources.root}{os.sep}')}:{rule.line}"

    def access_without_rules(self) -> str:
        setup = self.setups[0]
        actions = {rule_for(setup, plain_agent(setup), tool, "x").action for tool in ("edit", "bash")}
        return "full access" if actions == {"allow"} else "only the project-wide rules"


def plain_agent(setup: Setup) -> Agent:
    """An agent with no rules of its own."""
    return Agent("", "all", default_rules(setup.line, "") + setup.shared_rules, [])


def example_of(rule: Rule) -> tuple[str, str]:
    """A tool and a text that the rule matches."""
    tool, pattern = examples(rule.tool)[0], rule.pattern
    if tool in ("bash", "shell"):
        pattern = re.sub(r"^\*+(?=\w)|(?<=\w) ?\*+$", "", re.sub(r"(?<=\w)\*+(?=\w)", " ", pattern))
    return tool, re.sub(r"\*+|\?", "x", pattern)


def quoted(rule: Rule) -> str:
    return f'`"{rule.pattern}": {rule.action}`'


def severity_of(intended: str, real: str) -> str:
    """A rule that fails open is an error."""
    return "error" if real == "allow" and intended != "allow" else "warning"
