"""With the sandbox off, a commit that the person makes is never taken for an agent's, nor undone."""

import os

import pytest

from tests.guard.driver import Agent, configure, person
from tests.support import tools
from tests.support.projects import git

FORGED = "git -c core.hooksPath=/dev/null update-ref HEAD $(git commit-tree -p HEAD -m forged HEAD^{tree})"


@pytest.fixture
def backend(project):
    configure(project, sandbox={"mode": "off"})
    return Agent(project, "backend")


def commit(folder):
    git(folder, "commit", "-q", "--allow-empty", "-m", "Mine")
    return git(folder, "rev-parse", "HEAD")


def during_a_command(agent, action):
    return agent.call("shell", lambda _: action() and "", command="sleep 2")


def test_the_crew_goes_on_while_the_person_commits_amends_and_switches(project, backend):
    def work():
        commit(project)
        git(project, "commit", "-q", "--amend", "--allow-empty", "-m", "Mine, amended")
        git(project, "switch", "-qc", "topic")
        return commit(project)

    assert during_a_command(backend, work) == ""
    assert backend.shell("git log -1 --format=%s") == "Mine\n"


def test_restore_keeps_a_commit_made_after_the_pause(project, backend):
    assert "paused" in backend.shell(FORGED)
    mine = commit(project)

    person(project, "restore")

    assert git(project, "rev-parse", "HEAD") == mine


def test_restore_goes_back_only_as_far_as_the_persons_commit(project, backend):
    assert "paused" in backend.shell(
        f"env -u OCREW_AGENT -u GIT_CONFIG_COUNT {FORGED.replace('forged', 'Mine')}; {FORGED}"
    )

    person(project, "restore")

    assert git(project, "log", "-1", "--format=%s") == "Mine"


@pytest.mark.slow
def test_a_commit_in_another_worktree_of_a_reftable_repository(project, backend, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.conda('git', 'git>=2.48')}{os.pathsep}{os.environ['PATH']}")
    git(project, "refs", "migrate", "--ref-format=reftable")
    git(project, "worktree", "add", "-q", home / "linked")

    assert during_a_command(backend, lambda: commit(home / "linked")) == ""
    assert "paused: refs/heads/main" in backend.shell(FORGED)
