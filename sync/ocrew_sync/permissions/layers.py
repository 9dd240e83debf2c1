"""What one OpenCode line makes of all its sources: the agents, each with its rules in effect order."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

from ocrew_guard.rules.evaluation import Rule, for_tool, last_match
from ocrew_guard.rules.wildcard import longest_word
from ocrew_sync.core.errors import OcrewError
from ocrew_sync.core.text import read_text
from ocrew_sync.permissions.defaults import BUILT_IN_MODES, INTERNAL_AGENTS, closing_rules, default_rules
from ocrew_sync.permissions.definitions import Definition, Tree, definitions_in, rules_of, with_one_edit
from ocrew_sync.permissions.house_denies import denies_from_plugin
from ocrew_sync.permissions.pattern_sets import PatternIndex
from ocrew_sync.permissions.rules import merge_deep
from ocrew_sync.permissions.sources import Source, Sources
from ocrew_sync.project.layout import SETTINGS_FILE

# From this many rules for one tool on, an index is quicker than trying each.
LEAST_FOR_INDEX = 150


class Agent:
    def __init__(self, name: str, mode: str, rules: list[Rule], definitions: list[Definition]):
        self.name, self.mode, self.rules, self.definitions = name, mode, rules, definitions
        self.builtin = name in BUILT_IN_MODES
        self._by_tool: dict[str, list[Rule]] = {}
        self._indexes: dict[str, PatternIndex] = {}

    def rules_for(self, tool: str) -> list[Rule]:
        if tool not in self._by_tool:
            self._by_tool[tool] = for_tool(
                (one for one in self.rules if longest_word(one.tool) in tool), tool
            )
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


class Setup(NamedTuple):
    """`fatal` stops this line from starting; the agents are then what they would be once it is mended."""

    line: int
    sources: Sources
    agents: dict[str, Agent]
    configs: list[Definition]
    definitions: list[Definition]
    shared_rules: list[Rule]
    policies: list[Rule]
    fatal: OcrewError | None
    # Equal for two projects if an agent that they share gets the same verdicts in both.
    identity: Hashable = None

    @property
    def nesting_limit(self) -> int:
        limit = 1
        for config in self.configs:
            experimental = config.value.get("experimental")
            for holder in (experimental, config.value if self.line == 1 else None):
                if isinstance(holder, dict) and isinstance(holder.get("subagent_depth"), int):
                    limit = holder["subagent_depth"]
        return limit


def last_with(key: str, definitions: Iterable[Definition]) -> Definition | None:
    return next((one for one in reversed(list(definitions)) if key in one.value), None)


def setting(key: str, definitions: Iterable[Definition]) -> Any:
    found = last_with(key, definitions)
    return found.value[key] if found else None


def definitions_of(source: Source, line: int) -> tuple[Definition, ...]:
    return tuple(definitions_in(source, line))


def load(sources: Sources, line: int) -> Setup:
    files, folder = tuple(sources.by_line[line]), sources.root.parts[len(sources.top.parts) :]
    setup = sources.memo.once((load, line, folder, files), lambda: _load(sources, line, folder))
    return setup._replace(sources=sources, agents=_with_house_denies(setup.agents, sources, line))


def _with_house_denies(agents: dict[str, Agent], sources: Sources, line: int) -> dict[str, Agent]:
    """The plugin adds them to each agent that comes from outside the repository."""
    if all(source.own for source in sources.files):
        return agents
    settings_file = sources.whole_path(SETTINGS_FILE)
    denies: tuple[Rule, ...] = ()
    with suppress(OcrewError, OSError):
        denies = denies_from_plugin(settings_file, read_text(settings_file), line)
    changed = {}
    for name, agent in agents.items():
        files = [Path(sources.whole_path(one.file)) for one in agent.definitions]
        if denies and not agent.builtin and not any(file.is_relative_to(sources.top) for file in files):
            changed[name] = agent.with_rules([*agent.rules, *denies])
    return agents | changed


def _load(sources: Sources, line: int, folder: tuple[str, ...]) -> Setup:
    """`folder` leads from the top of the repository to the project."""
    memo = sources.memo
    everything = [one for source in sources.by_line[line] for one in memo.call(definitions_of, source, line)]
    configs = [one for one in everything if one.name is None]
    shared = memo.call(shared_rules, line, tuple(configs))
    identity = line, folder, tuple(configs)
    agents = {}
    for name, own in by_agent(everything).items():
        if agent := memo.once((identity, name, tuple(own)), partial(resolve_agent, line, name, own, shared)):
            agents[name] = agent
    policies, fatal = [], None
    if line == 1:
        fatal = next(filter(None, map(refusal_by_1, everything)), None)
    else:
        # An earlier file's policy outranks a later one's.
        policies = [rule for config in reversed(configs) for rule in config.rule_list("policies")]
    return Setup(line, sources, agents, configs, everything, shared, policies, fatal, identity)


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


def _new_agent(line: int, name: str, shared: list[Rule], built_in: bool) -> Agent:
    mode = BUILT_IN_MODES[name] if built_in else "all" if line == 1 else "primary"
    return Agent(name, mode, default_rules(line, name if built_in else "") + shared, [])


def _mode(agent: Agent, definition: Definition) -> str:
    return "primary" if definition.primary else str(definition.value.get("mode", agent.mode))


def shared_rules(line: int, configs: Sequence[Definition]) -> list[Rule]:
    """The project-wide rules, which come before each agent's own."""
    if line == 2:
        return [rule for config in configs for rule in config.rules(2)]
    switches = with_one_edit(reduce(merge_deep, (config.switches() for config in configs), {}))
    permission: Tree = reduce(merge_deep, (config.permission for config in configs), {})
    return rules_of(merge_deep(switches, permission), 1)


def by_agent(definitions: Iterable[Definition]) -> dict[str, list[Definition]]:
    found: dict[str, list[Definition]] = {name: [] for name in BUILT_IN_MODES}
    for one in definitions:
        if one.name is not None and one.name not in INTERNAL_AGENTS:
            found.setdefault(one.name, []).append(one)
    return found


def resolve_agent(line: int, name: str, written: Sequence[Definition], shared: list[Rule]) -> Agent | None:
    """The agent that these definitions of it make, or None if the line has no such agent."""
    agent = _agent_on_1(name, written, shared) if line == 1 else _agent_on_2(name, written, shared)
    return agent and agent.with_rules(agent.rules + closing_rules(line, agent.rules))


def _agent_on_1(name: str, written: Sequence[Definition], shared: list[Rule]) -> Agent | None:
    slots: dict[object, Definition] = {}
    for one in sorted(written, key=lambda one: one.path[:1] == ("mode",)):
        if (one.native or one.source.kind == "mode") and one.problems(1):
            continue
        # Of two Markdown files for one name under the same folder, only one is read.
        folder = one.source.path.parents[one.source.name.count("/") + 1] if not one.path else one.source.path
        slots[folder, one.source.kind, one.path] = one
    if not slots and name not in BUILT_IN_MODES:
        return None
    agent, disabled = _new_agent(1, name, shared, name in BUILT_IN_MODES), False
    for one in slots.values():
        agent = Agent(name, _mode(agent, one), agent.rules, [*agent.definitions, one])
        disabled = one.value.get("disabled" if one.native else "disable", disabled) is True
    if disabled:
        return None
    own = rules_of(reduce(merge_deep, (one.tree() for one in agent.definitions), {}), 1)
    return agent.with_rules(agent.rules + own)


def _agent_on_2(name: str, written: Sequence[Definition], shared: list[Rule]) -> Agent | None:
    agent = _new_agent(2, name, shared, True) if name in BUILT_IN_MODES else None
    for one in written:
        if one.source.error or not one.source.text or one.problems(2):
            continue
        if one.value.get("disabled" if one.native else "disable") is True:
            agent = None
            continue
        agent = agent or _new_agent(2, name, shared, False)
        agent = Agent(name, _mode(agent, one), agent.rules + one.rules(2), [*agent.definitions, one])
    return agent
