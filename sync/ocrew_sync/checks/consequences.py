"""What becomes of an agent whose file OpenCode cannot use. Other definitions may keep it alive."""

from ocrew_sync.checks.project import Project, plain_agent
from ocrew_sync.permissions.calls import rule_for
from ocrew_sync.permissions.layers import Agent, Setup, load
from ocrew_sync.permissions.source_file import Source


def access_of(project: Project, major: int, source: Source) -> str:
    """What the agent of this file is left with, as in "loads the agent with ..."."""
    setup = load(project.sources, major)
    return _access(setup, setup.agents.get(source.name) or plain_agent(setup))


def fate_on_2(project: Project, name: str) -> str | None:
    """None if the agent is gone."""
    setup = load(project.sources, 2)
    agent = setup.agents.get(name)
    if agent is None:
        return None
    origin = "its built-in agent"
    if agent.definitions:
        origin = f"the agent that {agent.definitions[-1].file} names"
    return f"OpenCode 2 skips this definition and still runs {origin}, with {_access(setup, agent)}"


def _access(setup: Setup, agent: Agent) -> str:
    if all(rule_for(setup, agent, tool, "x").action == "allow" for tool in ("edit", "bash")):
        return "full access"
    files = [definition.file for definition in agent.definitions if definition.rules(setup.major)]
    if files:
        return f"only the rules in {', '.join(dict.fromkeys(files))}"
    return "only OpenCode's and the project-wide rules" if agent.builtin else "only the project-wide rules"
