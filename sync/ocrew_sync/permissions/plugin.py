"""What a crew's plugin changes in the agents that OpenCode has loaded.

The guard's own code chooses the agents and their denies. This module mirrors guard/plugin/access.js.
"""

from collections.abc import Iterable

from ocrew_guard.personal import access
from ocrew_guard.personal import setup as personal
from ocrew_guard.rules.evaluation import Rule
from ocrew_sync.core.text import read_text
from ocrew_sync.permissions.guard import Guard
from ocrew_sync.permissions.house_denies import denies_from_plugin
from ocrew_sync.permissions.layers import Agent, Setup, resolve_agent
from ocrew_sync.permissions.rules import is_catch_all_deny
from ocrew_sync.permissions.sources import Sources
from ocrew_sync.project.layout import SETTINGS_FILE

NO_PERSONAL_CONFIG = personal.Setup([], set(), complete=True)


def with_plugin(setup: Setup, guard: Guard | None) -> Setup:
    """The set-up while the crew is on."""
    if guard is None or guard.missing:
        return setup
    if setup.major == 1:
        setup = setup._replace(path_prefix=guard.project.prefix)
    if guard.is_of_first_release:
        return setup
    sources = setup.sources
    granted = access.with_crew(guard.settings, _persons_side(sources), _projects_side(sources), setup.major)
    agents = _with_narrower_denies(setup, setup.agents, granted)
    for name in agents.keys() - granted.projects_agents:
        file = sources.whole_path(SETTINGS_FILE)
        denies = denies_from_plugin(file, read_text(file), setup.major)
        agents[name] = agents[name].with_rules([*agents[name].rules, *denies])
    return setup._replace(agents=agents)


def after_opting_out(setup: Setup, guard: Guard) -> Setup:
    """The set-up after `ocrew guard off`: no roles, no house denies, and OpenCode's agents as they were."""
    granted = access.without_crew(_persons_side(setup.sources), _projects_side(setup.sources))
    agents = {name: agent for name, agent in setup.agents.items() if name not in guard.settings.roles}
    for name in agents.keys() & granted.resets.keys():
        from_outside = [one for one in agents[name].definitions if not one.source.own]
        agents[name] = resolve_agent(setup.major, name, from_outside, setup.shared_rules) or agents[name]
    return setup._replace(agents=_with_narrower_denies(setup, agents, granted))


def _persons_side(sources: Sources) -> personal.Setup:
    return sources.memo.call(personal.of_person) if sources.personal else NO_PERSONAL_CONFIG


def _projects_side(sources: Sources) -> personal.Setup:
    own = [source for source in sources.files if source.own]
    configs = [source for source in own if source.kind == "config"]
    return personal.Setup(
        [config.value for config in configs],
        {source.name for source in own if source.kind == "agent"},
        complete=not any(config.error for config in configs),
    )


def _with_narrower_denies(setup: Setup, agents: dict[str, Agent], granted: access.Access) -> dict[str, Agent]:
    """The person's agents get these in place of the project's `"*": deny`, and so keep their MCP tools."""
    agents = dict(agents)
    catch_all = next(filter(is_catch_all_deny, setup.shared_rules), None)
    if catch_all is None:
        return agents
    for name in agents.keys() & granted.denies.keys():
        rules = granted.denies[name]
        if setup.major == 1 and granted.own_catch_all:
            # OpenCode 1 has overwritten the person's own catch-all with the project's.
            rules = [access.Rule("*", "*", granted.own_catch_all), *rules]
        agents[name] = setup.sources.memo.call(_replacing, agents[name], catch_all, tuple(rules))
    return agents


def _replacing(agent: Agent, catch_all: Rule, replacements: Iterable[access.Rule]) -> Agent:
    at = agent.rules.index(catch_all)
    rules = [Rule(*rule, catch_all.file, catch_all.line) for rule in replacements]
    return agent.with_rules(agent.rules[:at] + rules + agent.rules[at + 1 :])
