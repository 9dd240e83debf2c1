"""A teammate who has neither ocrew nor the owner's models is told commands that they can run."""

import os
import shutil

import pytest

from tests.guard.driver import Agent, Refused, approve, commit, person, put, try_git, work


@pytest.fixture
def without_ocrew(monkeypatch):
    folders = [folder for folder in os.get_exec_path() if not shutil.which("ocrew", path=folder)]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))


@pytest.mark.usefixtures("without_ocrew")
def test_the_lead_and_the_hook_say_how(project):
    assert "`python3 -I .ocrew/guard COMMAND`" in Agent(project, "orchestrator", parent="").told

    person(project, "install")
    Agent(project, "backend").tool("crew_claim", paths=["src/b.py"])
    put(project, {"src/b.py": ""})
    try_git(project, "add", "src/b.py")
    assert "python3 -I .ocrew/guard override claim" in try_git(project, "commit", "-m", "Mine").stderr


@pytest.mark.usefixtures("without_ocrew")
def test_the_guards_commands_and_refusals_name_commands_that_exist(project):
    guard = f"python3 -I {project}/.ocrew/guard"
    assert f"`{guard} work start NAME`" in person(project, "work").stdout
    assert f"`{guard} requests`" in person(project, "consent", "R9").stderr
    assert f"usage: {guard} override" in person(project, "override").stderr
    person(project, "off")
    assert f"`{guard} on`" in " ".join(person(project, "status").stdout.split())
    person(project, "on")

    put(project, {"src/app.py": "mine = 1\n"})
    work(project, {"src/app.py": "mine = 1\ncrew = 2\n"})
    approve(project)
    with pytest.raises(Refused, match=r"python3 -I \.ocrew/guard override shared"):
        commit(project)


def test_nothing_changes_where_ocrew_is_installed(project):
    assert "python3" not in Agent(project, "orchestrator", parent="").told
    assert "`ocrew work start NAME`" in person(project, "work").stdout
