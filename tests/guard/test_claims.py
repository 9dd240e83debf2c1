import json
import subprocess
import sys

import pytest

from tests.guard.driver import Agent, Refused, approve, commit, person, put, trail, try_git, work
from tests.support.projects import git, ocrew


@pytest.fixture
def linked(project, tmp_path):
    git(project, "worktree", "add", "-q", tmp_path / "linked")
    return tmp_path / "linked"


def test_a_task_claim_spans_worktrees_and_an_edit_claims_only_its_own(project, linked):
    here, beside, there = Agent(project, "backend"), Agent(project, "frontend"), Agent(linked, "frontend")
    here.edit("README.md", "a")
    there.edit("README.md", "b")
    with pytest.raises(Refused, match=r'README\.md is claimed by backend for "Do the task\.", \d+ s ago'):
        beside.edit("README.md", "c")

    here.tool("crew_claim", paths=["src/**"], task="the login")
    for agent in (beside, there):
        with pytest.raises(Refused, match="the login"):
            agent.edit("src/new.py", "x")
    with pytest.raises(Refused):
        beside.tool("crew_claim", paths=["docs", "."])
    here.edit("docs/a.md", "The refused claim took nothing")
    beside.edit("src2/new.py", "x")
    with pytest.raises(Refused, match="cannot be claimed"):
        here.tool("crew_claim", paths=["../elsewhere"])

    here.end()
    there.edit("src/new.py", "x")
    beside.edit("README.md", "c")


@pytest.mark.slow
def test_a_claim_expires_with_its_holder(project):
    with subprocess.Popen(["sleep", "600"]) as opencode:
        Agent(project, "backend", pid=opencode.pid).tool("crew_claim", paths=["src"])
        blocked = person(project, "claim", "take", "src/app.py")
        opencode.kill()
    assert blocked.returncode == 1
    assert person(project, "claim", "take", "src/app.py").returncode == 0


@pytest.mark.slow
def test_32_processes_racing_for_one_claim_give_one_winner(project):
    command = [sys.executable, "-I", "-S", project / ".ocrew/guard", "event"]
    racers = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(32)]
    for number, racer in enumerate(racers):
        request = {"event": "tool", "tool": "crew_claim", "args": {"paths": ["src"]}}
        racer.stdin.write(json.dumps(request | {"role": "backend", "session": f"racer{number}"}).encode())
    for racer in racers:
        racer.stdin.close()
    answers = [json.load(racer.stdout) for racer in racers]

    assert [racer.wait() for racer in racers] == [0] * 32
    assert sorted(next(iter(answer)) for answer in answers) == ["refuse"] * 31 + ["text"]
    assert len(trail(project, "claim")) == 1


@pytest.mark.slow
def test_a_person_lists_takes_and_releases(project):
    assert ocrew("claim", "take", "app.py", "--task", "a refactor", cwd=project / "src").returncode == 0
    with Agent(project, "backend") as backend:
        with pytest.raises(Refused, match=r'src/app\.py is claimed by Owner for "a refactor"'):
            backend.tool("crew_claim", paths=["src"], message="When are you done?")
        assert "When are you done?" in ocrew("claim", cwd=project).stdout
        put(project, {"src/app.py": "mine = 1\n"})
        git(project, "commit", "-qam", "My own claim does not stop me")

        backend.tool("crew_claim", paths=["docs"])
        assert "--reason" in ocrew("claim", "release", "docs", cwd=project).stderr
        ocrew("claim", "release", "docs", "--reason", "It is stuck", cwd=project)
        held = json.loads(ocrew("claim", "--json", cwd=project).stdout)["claims"]
        assert [claim["path"] for claim in held] == ["src/app.py"]
    ocrew("claim", "release", cwd=project)
    assert ocrew("claim", cwd=project).stdout == "Nothing is claimed.\n"
    assert trail(project, "override")[0]["reason"] == "It is stuck"


def test_outside_a_project_there_is_help_and_a_clear_error(tmp_path):
    assert "--task" in ocrew("claim", "--help", cwd=tmp_path).stdout
    refused = ocrew("claim", cwd=tmp_path)
    assert refused.returncode == 2 and "ocrew adopt" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("before_the_guard", [False, True])
def test_the_commit_guard_blocks_from_a_linked_worktree(project, linked, before_the_guard):
    if before_the_guard:
        git(linked, "rm", "-rq", ".ocrew", ".opencode")
        git(linked, "commit", "-qm", "As it was before the crew")
    Agent(project, "backend").tool("crew_claim", paths=["src/app.py", "lib"], task="the login")

    for change in (("src/app.py", "main.py"), ("README.md", "lib")):
        git(linked, "mv", *change)
        blocked = try_git(linked, "commit", "-m", "Rename")
        assert blocked.returncode == 1 and "claimed by backend" in blocked.stderr
        git(linked, "reset", "-q", "--hard")
    put(linked, {"src/app.py": "x\n", "README.md": "x\n"})
    assert "claimed by backend" in try_git(linked, "commit", "-am", "Both").stderr
    git(linked, "commit", "-qm", "Unclaimed", "README.md")


def test_a_merge_or_rebase_is_never_blocked_and_an_override_passes_once(project, linked):
    for tree, value in ((project, 2), (linked, 3)):
        put(tree, {"src/app.py": f"value = {value}\n"})
        git(tree, "commit", "-qam", "Diverge")
    Agent(project, "backend").tool("crew_claim", paths=["src"])
    for operation in ("merge", "rebase"):
        assert try_git(linked, operation, "main").returncode == 1
        put(linked, {"src/app.py": "value = 5\n"})
        git(linked, "commit", "-qam", "Resolve")
        if operation == "merge":
            git(linked, "reset", "-q", "--hard", "HEAD^")
    git(linked, "rebase", "--continue")

    person(linked, "override", "claim", "--reason", "A typo")
    results = []
    for value in (6, 7):
        put(linked, {"src/app.py": f"value = {value}\n"})
        results.append(try_git(linked, "commit", "-am", "Typo").returncode)
    assert results == [0, 1]


@pytest.mark.slow
def test_devops_does_not_commit_into_a_claim(project):
    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    with Agent(project, "frontend") as frontend:
        frontend.tool("crew_claim", paths=["src"])
        with pytest.raises(Refused, match="src is claimed by frontend"):
            commit(project)
    assert "Committed" in commit(project)
