"""What one major version of OpenCode makes of its sources: the agents, each with its rules in order."""

from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import Rule, last_match
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.permissions.defaults import BUILT_IN_MODES, INTERNAL_AGENTS, closing_rules, default_rules
from ocrew_sync.permissions.definitions import (
    Definition,
    RulesByTool,
    definitions_in,
    rules_of,
    with_one_edit,
)
from ocrew_sync.permissions.pattern_sets import PatternIndex
from ocrew_sync.permissions.rules import keys_for, merge_deep
from ocrew_sync.permissions.sources import MAJORS, MANAGED_FOLDER, Sources

# From this many rules for one tool on, an index is quicker than trying each.
LEAST_FOR_INDEX = 150


class Agent:
    def __init__(self, name: str, mode: str, rules: list[Rule], definitions: list[Definition]):
        self.name, self.mode, self.rules, self.definitions = name, mode, rules, definitions
        self.builtin = name in BUILT_IN_MODES
        self._by_tool: dict[str, list[Rule]] = {}
        self._indexes: dict[str, PatternIndex] = {}

    @cached_property
    def tool_keys(self) -> frozenset[str]:
        return frozenset({rule.tool for rule in self.rules})

    def rules_for(self, tool: str) -> list[Rule]:
        if tool not in self._by_tool:
            applying = keys_for(tool, self.tool_keys)
            self._by_tool[tool] = [rule for rule in self.rules if rule.tool in applying]
        return self._by_tool[tool]

    def decide(self, tool: str, text: str) -> Rule | None:
        rules = self.rules_for(tool)
        if len(rules) >= LEAST_FOR_INDEX:
            if tool not in self._indexes:
                self._indexes[tool] = PatternIndex(rule.pattern for rule in rules)
            rules = [rules[position] for position in self._indexes[tool].near(text)]
        return last_match(rules, text)

    def with_rules(self, rules: list[Rule]) -> "Agent":
        return Agent(self.name, self.mode, rules, self.definitions)

    def with_path_prefix(self, prefix: str) -> "Agent":
        """See `Setup.path_prefix`."""
        if not prefix:
            return self
        rules = []
        for rule in self.rules:
            is_path = rule.file and rule.tool.removesuffix(" *") in ("read", "edit")
            if is_path and not rule.pattern.startswith(("*", "/", prefix)):
                rule = rule._replace(pattern=prefix + rule.pattern)
            rules.append(rule)
        return self.with_rules(rules)


class Setup(NamedTuple):
    """`fatal` stops OpenCode from starting; the agents are then what they would be once it is mended."""

    major: int
    sources: Sources
    agents: dict[str, Agent]
    configs: list[Definition]
    definitions: list[Definition]
    shared_rules: list[Rule]
    policies: list[Rule]
    fatal: OcrewError | None
    # Equal for two projects if an agent that they share gets the same verdicts in both.
    identity: Hashable = None
    # OpenCode 1 counts paths from the top of the repository. In a subfolder, a crew's plugin therefore starts
    # the patterns for paths with this.
    path_prefix: str = ""

    @property
    def nesting_limit(self) -> int:
        limit = 1
        for config in self.configs:
            holders = [config.value.get("experimental")]
            if self.major == 1:
                holders.append(config.value)
            for holder in holders:
                if isinstance(holder, dict) and isinstance(holder.get("subagent_depth"), int):
                    limit = holder["subagent_depth"]
        return limit


def last_with(key: str, definitions: Iterable[Definition]) -> Definition | None:
    for definition in reversed(list(definitions)):
        if key in definition.value:
            return definition
    return None


def setting(key: str, definitions: Iterable[Definition]) -> Any:
    found = last_with(key, definitions)
    return found.value[key] if found else None


def load(sources: Sources, major: int) -> Setup:
    files = tuple(sources.by_major[major])
    folder = sources.root.parts[len(sources.top.parts) :]
    setup = sources.memo.once((load, major, folder, files), lambda: _load(sources, major, folder))
    return setup._replace(sources=sources)


def setups_for(sources: Sources, major: int | None) -> list[Setup]:
    """Both major versions, unless one is chosen or the config is written for OpenCode 2 alone."""
    if major:
        return [load(sources, major)]
    first, second = (load(sources, one) for one in MAJORS)
    for definition in first.definitions:
        if has_list_syntax(definition) and isinstance(definition.value["permissions"], list):
            return [second]
    return [first, second]


def _load(sources: Sources, major: int, folder: tuple[str, ...]) -> Setup:
    """`folder` leads from the top of the repository to the project."""
    memo = sources.memo
    definitions: list[Definition] = []
    for source in sources.by_major[major]:
        definitions += memo.call(definitions_in, source)[major]
    configs = [one for one in definitions if one.name is None]
    shared = memo.call(shared_rules, major, tuple(configs))
    identity = major, folder, tuple(configs)
    agents = {}
    for name, written in by_agent(definitions).items():
        resolve = partial(resolve_agent, major, name, written, shared)
        if agent := memo.once((identity, name, tuple(written)), resolve):
            agents[name] = agent
    policies: list[Rule] = []
    fatal = None
    if major == 1:
        fatal = _first_refusal_by_1(definitions)
    else:
        # An earlier file's policy outranks a later one's, and an administrator's outranks both.
        managed = [config for config in configs if config.file.startswith(MANAGED_FOLDER)]
        others = [config for config in configs if config not in managed]
        for config in [*reversed(others), *managed]:
            policies += config.rule_list("policies")
    return Setup(major, sources, agents, configs, definitions, shared, policies, fatal, identity)


def _first_refusal_by_1(definitions: Iterable[Definition]) -> OcrewError | None:
    for definition in definitions:
        if refusal := refusal_by_1(definition):
            return refusal
    return None


def has_list_syntax(definition: Definition) -> bool:
    """OpenCode 1 refuses the key `permissions` in JSON, whatever it holds."""
    return definition.source.kind == "config" and "permissions" in definition.value


def refusal_by_1(definition: Definition) -> OcrewError | None:
    source = definition.source
    if source.kind == "config" and source.error:
        return source.error
    if has_list_syntax(definition):
        return OcrewError("`permissions` is for OpenCode 2", source.path, definition.line_of("permissions"))
    if not definition.native and source.kind != "mode":
        for problem in definition.problems(1):
            if problem.is_fatal:
                return OcrewError(problem.cause, source.path, definition.line_of(*problem.path))
    return None


def _built_in_agent(major: int, name: str, shared: list[Rule]) -> Agent | None:
    if name not in BUILT_IN_MODES:
        return None
    return Agent(name, BUILT_IN_MODES[name], default_rules(major, name) + shared, [])


def _blank_agent(major: int, name: str, shared: list[Rule]) -> Agent:
    mode = "all" if major == 1 else "primary"
    return Agent(name, mode, default_rules(major, "") + shared, [])


def _defined_further(agent: Agent, definition: Definition, rules: list[Rule]) -> Agent:
    """The agent after one more definition of it, which leaves it with these rules."""
    mode = "primary" if definition.primary else str(definition.value.get("mode", agent.mode))
    return Agent(agent.name, mode, rules, [*agent.definitions, definition])


def _disabling_key(definition: Definition) -> str:
    return "disabled" if definition.native else "disable"


def _merged(layers: Iterable[RulesByTool]) -> RulesByTool:
    merged: RulesByTool = {}
    for layer in layers:
        merged = merge_deep(merged, layer) if merged else layer
    return merged


def shared_rules(major: int, configs: Sequence[Definition]) -> list[Rule]:
    """The project-wide rules, which come before each agent's own."""
    if major == 2:
        return [rule for config in configs for rule in config.rules(2)]
    switches = with_one_edit(_merged(config.switches() for config in configs))
    permission = _merged(config.permission for config in configs)
    return rules_of(merge_deep(switches, permission), 1)


def by_agent(definitions: Iterable[Definition]) -> dict[str, list[Definition]]:
    found: dict[str, list[Definition]] = {name: [] for name in BUILT_IN_MODES}
    for one in definitions:
        if one.name is not None and one.name not in INTERNAL_AGENTS:
            found.setdefault(one.name, []).append(one)
    return found


def resolve_agent(major: int, name: str, written: Sequence[Definition], shared: list[Rule]) -> Agent | None:
    """The agent that these definitions of it make, or None if the major version has no such agent."""
    resolve = _agent_on_1 if major == 1 else _agent_on_2
    agent = resolve(name, written, shared)
    if agent is None:
        return None
    return agent.with_rules(agent.rules + closing_rules(major, agent.rules))


def _read_by_1(written: Sequence[Definition]) -> list[Definition]:
    """The definitions that OpenCode 1 applies, in order: those under a config's `mode` come last."""
    by_place: dict[object, Definition] = {}
    for one in sorted(written, key=lambda one: one.path[:1] == ("mode",)):
        source = one.source
        if (one.native or source.kind == "mode") and one.problems(1):
            continue
        place = source.path
        if not one.path:
            # Of agent/NAME.md and agents/NAME.md in one folder, only the later is read.
            place = source.path.parents[source.name.count("/") + 1]
        by_place[place, source.kind, one.path] = one
    return list(by_place.values())


def _agent_on_1(name: str, written: Sequence[Definition], shared: list[Rule]) -> Agent | None:
    definitions = _read_by_1(written)
    if not definitions and name not in BUILT_IN_MODES:
        return None
    agent = _built_in_agent(1, name, shared) or _blank_agent(1, name, shared)
    is_disabled = False
    for one in definitions:
        agent = _defined_further(agent, one, agent.rules)
        is_disabled = one.value.get(_disabling_key(one), is_disabled) is True
    if is_disabled:
        return None
    own = rules_of(_merged(one.rules_by_tool() for one in definitions), 1)
    return agent.with_rules(agent.rules + own)


def _agent_on_2(name: str, written: Sequence[Definition], shared: list[Rule]) -> Agent | None:
    agent = _built_in_agent(2, name, shared)
    for one in written:
        if one.source.error or not one.source.text or one.problems(2):
            continue
        if one.value.get(_disabling_key(one)) is True:
            agent = None
            continue
        agent = agent or _blank_agent(2, name, shared)
        agent = _defined_further(agent, one, agent.rules + one.rules(2))
    return agent
