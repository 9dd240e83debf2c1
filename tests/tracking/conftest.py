import pytest

from ocrew_guard.core import tree_events
from tests.guard.conftest import pristine, project, routed  # noqa: F401
from tests.guard.driver import Agent
from tests.rules.crew import Crew


@pytest.fixture(scope="session")
def rulebook(pristine):  # noqa: F811
    return Crew(pristine).rulebook(2)


@pytest.fixture
def delegate(project, rulebook):  # noqa: F811
    """Starts a subagent in one run of the crew, with the template's rules and the kernel's reports."""
    tree_events.enable(str(project))
    run = []

    def start(role):
        if not run:
            run.append(Agent(project, "orchestrator", parent="").actor["session"])
        agent = Agent(project, role, parent=run[0])
        agent.actor["rulebook"] = rulebook
        return agent

    yield start
    tree_events.disable(str(project))
