"""Put a call to the guard and then to OpenCode's rules, as OpenCode 1 and 2 would, without running them."""

from ocrew_guard.rules.rulebook import Rulebook
from ocrew_sync.permissions.calls import judge
from ocrew_sync.permissions.guard import read_guard
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.sources import read_sources
from tests.support.fleet import replace

LAST_COMMAND = '    "git rebase *": deny\n'
LAST_READ = '    "*.env.template": allow\n'


class Crew:
    def __init__(self, project):
        sources = read_sources(project, False)
        self.setups = [load(sources, major) for major in (1, 2)]
        self.guard = read_guard(project)

    def rulebook(self, major):
        return Rulebook(major, {name: agent.rules for name, agent in self.setups[major - 1].agents.items()})

    def refusal(self, role, tool, text):
        """The guard's refusal, or None. It must be the same on OpenCode 1 and 2, and come before theirs."""
        refusals = set()
        for setup in self.setups:
            judgement = self.guard.judge(setup, role, tool, text)
            if judgement.refusal is None:
                assert judge(setup, setup.agents[role], tool, judgement.text).action != "deny", text
            else:
                assert "\n" not in judgement.refusal and len(judgement.refusal) < 500
            refusals.add(judgement.refusal)
        [refusal] = refusals
        return refusal

    def refused(self, role, commands):
        return [command for command in commands if self.refusal(role, "bash", command)]


def add_rules(project, role, after, *lines):
    replace(
        project / f".opencode/agents/{role}.md", after, after + "".join(f"    {line}\n" for line in lines)
    )
