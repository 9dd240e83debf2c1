"""A teammate who has not installed ocrew is told how to run the commands that the guard names."""

import os
import shutil

import pytest

from tests.guard.driver import Agent, person, put, try_git

WAY = "`python3 -I .ocrew/guard COMMAND`"


@pytest.fixture
def without_ocrew(monkeypatch):
    folders = [folder for folder in os.get_exec_path() if not shutil.which("ocrew", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.mark.usefixtures("without_ocrew")
def test_the_lead_and_the_hook_say_how(project):
    assert WAY in Agent(project, "orchestrator", parent="").told

    person(project, "install")
    Agent(project, "backend").tool("crew_claim", paths=["src/b.py"])
    put(project, {"src/b.py": ""})
    try_git(project, "add", "src/b.py")
    assert WAY in try_git(project, "commit", "-m", "Mine").stderr


def test_nothing_is_added_where_ocrew_is_installed(project):
    assert WAY not in Agent(project, "orchestrator", parent="").told
