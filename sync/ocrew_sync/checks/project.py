"""What every check is given, and the phrases that they share."""

import os
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import examples
from ocrew_sync.checks.catalog import Finding, Place
from ocrew_sync.core.text import read_text
from ocrew_sync.documents.nodes import value_at
from ocrew_sync.documents.yaml_nodes import parse_yaml
from ocrew_sync.permissions.defaults import default_rules
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.guard import Guard
from ocrew_sync.permissions.layers import Agent, Setup
from ocrew_sync.permissions.sources import Sources
from ocrew_sync.project.discovery import answers_path

T = TypeVar("T")

OUTCOMES = {"allow": "is allowed", "ask": "is asked about", "deny": "is denied"}


class Options(NamedTuple):
    major: int | None = None
    personal: bool = False
    unattended: bool = False


class Block(NamedTuple):
    """A definition that takes effect on one major version, with the agent that its rules end up in."""

    setup: Setup
    definition: Definition
    agent: Agent

    @property
    def rules(self) -> list[Rule]:
        return self.definition.rules(self.setup.major)

    @property
    def layers(self) -> list[Definition]:
        """The definitions that OpenCode merges this one with, itself included."""
        return self.setup.configs if self.definition.name is None else self.agent.definitions


@dataclass(frozen=True)
class Project:
    """Its own files are named from its root, in rules and findings too."""

    sources: Sources
    setups: list[Setup]
    guard: Guard | None
    options: Options

    @property
    def majors(self) -> list[int]:
        return [setup.major for setup in self.setups]

    @property
    def guarded(self) -> bool:
        return self.guard is not None and not self.guard.missing

    @cached_property
    def blocks(self) -> list[Block]:
        blocks = []
        for setup in self.setups:
            for definition in setup.definitions:
                if not definition.source.own:
                    continue
                if definition.name is None:
                    blocks.append(Block(setup, definition, plain_agent(setup)))
                elif (agent := setup.agents.get(definition.name)) and definition in agent.definitions:
                    blocks.append(Block(setup, definition, agent))
        return blocks

    def agents(self) -> Iterator[tuple[Setup, Agent]]:
        """Those that the project itself defines or changes."""
        for setup in self.setups:
            for agent in setup.agents.values():
                if is_own(agent):
                    yield setup, agent

    def listed_answer(self, name: str) -> list[dict[str, Any]]:
        """The entries of one of a crew's answers."""
        entries = value_at(self._answers, [name])
        if not isinstance(entries, list):
            return []
        return [entry for entry in entries if isinstance(entry, dict)]

    @cached_property
    def _answers(self) -> Any:
        path = answers_path(self.sources.root)
        return parse_yaml(read_text(path), str(path)).value if path.is_file() else None

    def once(self, setup: Setup, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute once for all projects. Besides `key`, the result may depend on configs and the guard."""
        surroundings = setup.identity, self.guard and self.guard.identity, self.options
        return self.sources.memo.once((surroundings, key), compute)

    def findings_once(
        self, setup: Setup, key: Hashable, check: Callable[[], Iterable[Finding]]
    ) -> list[Finding]:
        return self.once(setup, key, lambda: list(check()))

    def place(self, agent: Agent, rule: Rule | None) -> Place:
        """The rule's line if it is in the project, or else the agent's."""
        if rule and rule.file and not rule.file.startswith((os.sep, "$")):
            return Place(rule.file, rule.line)
        for definition in reversed([*self.setups[0].configs, *agent.definitions]):
            if definition.source.own:
                return place_in(definition, "permission")
        return Place("opencode.json")


def is_own(agent: Agent) -> bool:
    return any(definition.source.own for definition in agent.definitions)


def place_of(rule: Rule) -> Place:
    return Place(str(rule.file), rule.line)


def place_in(definition: Definition, *keys: str | int) -> Place:
    return Place(definition.file, definition.line_of(*keys))


def where(rule: Rule, seen_from: str | None) -> str:
    if rule.file is None:
        return "OpenCode's default"
    if rule.file == seen_from:
        return f"line {rule.line}"
    return f"{rule.file}:{rule.line}"


def plain_agent(setup: Setup) -> Agent:
    """An agent with no rules of its own."""

    def make() -> Agent:
        return Agent("", "all", default_rules(setup.major, "") + setup.shared_rules, [])

    return setup.sources.memo.once((plain_agent, setup.identity), make)


def example_of(rule: Rule) -> tuple[str, str]:
    """A tool and a text that the rule matches."""
    tool, pattern = examples(rule.tool)[0], rule.pattern
    if tool in ("bash", "shell"):
        # To read like a command, a star between words becomes a space, and one at either end goes.
        pattern = re.sub(r"(?<=\w)\*+(?=\w)", " ", pattern)
        pattern = re.sub(r"^\*+(?=\w)|(?<=\w) ?\*+$", "", pattern)
    return tool, filled(pattern)


def filled(pattern: str) -> str:
    return re.sub(r"\*+|\?", "x", pattern)


def quoted(rule: Rule) -> str:
    return f'`"{rule.pattern}": {rule.action}`'


def sentence(cause: str) -> str:
    return f"{cause[0].upper()}{cause[1:]}."


def severity_of(intended: str, real: str) -> str:
    """A rule that fails open is an error."""
    return "error" if real == "allow" and intended != "allow" else "warning"
