"""What the resident guard does while nobody asks it anything, and when OpenCode is gone."""

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.tracking import memory
from tests.faults.resident import Resident
from tests.guard.driver import Agent, configure, put
from tests.support.opencode import wait_until
from tests.tracking.sorting import owners

pytestmark = pytest.mark.slow


@pytest.fixture
def guard(project):
    configure(project, sandbox={"mode": "off"})
    with Resident(project) as resident:
        yield resident


def test_it_keeps_a_file_that_is_saved_while_a_command_runs(project, guard):
    guard.begin_shell(guard.subagent(), "make all")

    def is_kept_once_saved():
        put(project, {"idea.md": "Mine\n"})
        return [kept.path for kept in memory.load(Project(str(project))).midcall_versions] == ["idea.md"]

    wait_until(is_kept_once_saved, "a copy")


def test_it_looks_once_more_when_opencode_is_gone(project, guard):
    backend = guard.subagent()
    _, end = guard.begin_shell(backend, "./serve &")
    end()
    guard.ask("idle", backend)
    put(project, {"late.py": "generated = 1\n"})

    guard.restart_opencode()
    guard.stop()
    put(project, {"mine.py": "mine = 1\n"})
    Agent(project, "orchestrator", parent="")

    assert owners(project) == {"late.py": "unclear", "mine.py": "person"}
