"""Evaluate every promise for every agent, on both major versions of OpenCode."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.wildcard import contains
from ocrew_sync.permissions.defaults import BUILT_IN_MODES, SYNONYMS, TOOLS, default_rules, tool_on
from ocrew_sync.permissions.definitions import Definition
from ocrew_sync.permissions.house_denies import denies_from_plugin
from ocrew_sync.permissions.layers import Agent, by_agent, resolve_agent, shared_rules
from ocrew_sync.permissions.rules import is_catch_all_deny
from ocrew_sync.permissions.source_file import Source
from ocrew_sync.permissions.sources import MAJORS
from ocrew_sync.planning.draft import Draft
from ocrew_sync.planning.proof.leaks import Leak, find_leaks
from ocrew_sync.planning.proof.promises import HousePromises, Promises
from ocrew_sync.planning.proof.resolving import DraftReader, parse_source
from ocrew_sync.planning.proof_records import PROJECT_WIDE, Declined, DenyKey
from ocrew_sync.project.layout import SETTINGS_FILE

Definitions = tuple[Definition, ...]


class Role(NamedTuple):
    """An agent that the template delivers, and the file in which this project has it."""

    name: str
    file: str
    promises: Promises


class Failure(NamedTuple):
    """A leak, with the agent that has it as that major version resolves it."""

    major: int
    agent: Agent
    leak: Leak
    promises: Promises
    role: Role | None

    @property
    def deny(self) -> Rule:
        return self.leak.promise.deny

    @property
    def key(self) -> DenyKey:
        return self.agent.name, self.deny.tool, self.deny.pattern

    @property
    def holder(self) -> Definition | None:
        """The agent's definition that has the leaking rule. None for a project-wide rule or a default."""
        rule = self.leak.rule
        for one in self.agent.definitions:
            if one.file == rule.file and rule in one.rule_set(self.major):
                return one
        return None

    @property
    def leaking_tool(self) -> str:
        return SYNONYMS.get(self.leak.rule.tool, self.leak.rule.tool)

    @property
    def is_contradicted(self) -> bool:
        """Whether the agent's own rule allows nothing but what the deny forbids."""
        inside = contains(self.deny.tool, self.leaking_tool) and contains(
            self.deny.pattern, self.leak.rule.pattern
        )
        return inside and self.holder is not None

    def as_declined(self) -> Declined:
        deny, tool, pattern = self.deny, self.leaking_tool, self.leak.rule.pattern
        open_tool = deny.tool if contains(tool, deny.tool) else tool
        open_pattern = deny.pattern if contains(pattern, deny.pattern) else pattern
        origin = self.leak.promise.origin
        return Declined(self.agent.name, deny.tool, deny.pattern, origin, open_tool, open_pattern)


class Subject(NamedTuple):
    """All that decides which rules one agent has on one major version of OpenCode."""

    major: int
    name: str
    configs: Definitions
    written: Definitions
    added_by_plugin: tuple[Rule, ...]


class Verdict(NamedTuple):
    denies: int
    failures: tuple[Failure, ...]


class Evaluation(NamedTuple):
    """`denies` has, for each agent, the number of its promises."""

    denies: dict[str, int]
    failures: list[Failure]
    unreadable: list[Source]


class Evaluator:
    """Serves one run. It remembers a result by the full content of the files and promises behind it."""

    def __init__(self) -> None:
        self.parse = lru_cache(maxsize=512)(parse_source)
        self.verdict = lru_cache(maxsize=1024)(_verdict)

    def evaluate(
        self, draft: Draft, root: Path, roles: Mapping[str, Role], house: HousePromises
    ) -> Evaluation:
        reader = DraftReader(draft, root, self.parse)
        by_file = {role.file: role for role in roles.values() if role.file.endswith(".md")}
        denies: dict[str, int] = {}
        failures: list[Failure] = []
        unreadable: dict[str, Source] = {}
        for major in MAJORS:
            definitions = reader.definitions(major)
            configs = tuple(one for one in definitions if one.name is None)
            for one in definitions:
                # Another agent that does not parse is judged as OpenCode loads it: without its rules.
                matters = one.source.kind == "config" or one.file in by_file or one.source.unreadable
                if one.source.error and matters:
                    unreadable[one.file] = one.source
            agents = by_agent(definitions)
            agents[PROJECT_WIDE] = []
            for name, written in agents.items():
                role = _role_of(written, by_file) or roles.get(name)
                added: tuple[Rule, ...] = ()
                if is_persons_agent(name, written):
                    added = denies_from_plugin(SETTINGS_FILE, draft.text(SETTINGS_FILE) or "", major)
                subject = Subject(major, name, configs, tuple(written), added)
                verdict = self.verdict(subject, _house_promises(house, name, role), role)
                if verdict is not None:
                    denies[name] = verdict.denies
                    failures += verdict.failures
        return Evaluation(denies, failures, list(unreadable.values()))


def _role_of(written: Sequence[Definition], by_file: Mapping[str, Role]) -> Role | None:
    for definition in written:
        if definition.file in by_file:
            return by_file[definition.file]
    return None


def _house_promises(house: HousePromises, name: str, role: Role | None) -> Promises | None:
    if name == PROJECT_WIDE:
        return None
    return house.promises_for([name, role.name] if role else [name])


def is_personal(file: str) -> bool:
    """The files of a repository have relative paths here. A person's are absolute, or name a variable."""
    return file.startswith(("/", "$"))


def is_persons_agent(name: str, written: Sequence[Definition]) -> bool:
    return bool(written) and name not in BUILT_IN_MODES and all(is_personal(one.file) for one in written)


def _is_own_file(definition: Definition) -> bool:
    return definition.source.own and definition.source.kind == "agent"


def _with_catch_all_for(tools: Sequence[str], rules: list[Rule]) -> list[Rule]:
    """The rules, with their `"*": deny` narrowed to these tools."""
    narrowed = []
    for rule in rules:
        if is_catch_all_deny(rule):
            narrowed += [rule._replace(tool=tool) for tool in tools]
        else:
            narrowed.append(rule)
    return narrowed


_shared_rules = lru_cache(maxsize=64)(shared_rules)


def _resolve(subject: Subject) -> Agent | None:
    major, name = subject.major, subject.name
    shared = _shared_rules(major, subject.configs)
    if name == PROJECT_WIDE:
        return Agent(name, "all", default_rules(major, "") + shared, list(subject.configs))
    # The plugin keeps the person's MCP tools open to these agents, so the project's catch-all proves less.
    if is_persons_agent(name, subject.written):
        shared = _with_catch_all_for((), shared)
    elif BUILT_IN_MODES.get(name) == "primary" and not any(_is_own_file(one) for one in subject.written):
        shared = _with_catch_all_for([tool_on(major, tool) for tool in TOOLS], shared)
    agent = resolve_agent(major, name, subject.written, shared)
    if agent is None:
        return None
    return agent.with_rules(agent.rules + list(subject.added_by_plugin))


def _verdict(subject: Subject, house: Promises | None, role: Role | None) -> Verdict | None:
    """None if that major version has no such agent."""
    major, agent = subject.major, _resolve(subject)
    if agent is None:
        return None
    failures: list[Failure] = []
    promised: set[tuple[str, str]] = set()
    for promises in (house, role.promises if role else None):
        if promises is None or not promises.by_key:
            continue
        for leak in find_leaks(major, promises, agent):
            # The template's files repeat the house's denies.
            if (leak.promise.deny.tool, leak.promise.deny.pattern) not in promised:
                failures.append(Failure(major, agent, leak, promises, role))
        promised.update(promises.by_key)
    return Verdict(len(promised), tuple(failures))
