"""Calls that the guard cannot carry out. Each is refused with its cause, and the right call then works."""

import pytest

from ocrew_guard.core.schema import MAX_ITEMS, MAX_TEXT
from tests.guard.driver import Agent, Refused, approve, commit, configure, person, put, work
from tests.support.projects import git


def test_calls_that_cannot_be_judged(project):
    backend = Agent(project, "backend")
    read = {"tool": "read", "args": {"path": "README.md"}}
    for cause, request in {
        "which agent": read | {"role": ""},
        "start it in": read | {"major": 2, "directory": str(project / "src")},
        "which file": {"tool": "write", "args": {"content": "x"}},
        "NUL": {"tool": "read", "args": {"path": "a\0b"}},
    }.items():
        with pytest.raises(Refused, match=cause):
            backend.ask("before", **request)
    assert "memo" in backend.ask("before", **read, major=2, directory=str(project))


def test_arguments_that_do_not_fit_a_tool(project):
    backend = Agent(project, "backend")
    for cause, tool, args in [
        ("has no tool", "crew_deploy", {}),
        ("has no field 'force'", "crew_claim", {"paths": ["a"], "force": True}),
        ("at most", "crew_claim", {"paths": ["a"] * (MAX_ITEMS + 1)}),
        ("text of 1 to", "crew_claim", {"paths": ["a"], "task": "x" * (MAX_TEXT + 1)}),
        ("from 0 to 10", "crew_vote", {"reason": "r", "scores": [{"option": "A", "score": 11}]}),
        ("no uncommitted change", "crew_request_commit", {"message": "m"}),
    ]:
        with pytest.raises(Refused, match=cause):
            backend.tool(tool, **args)
    assert "Claimed a" in backend.tool("crew_claim", paths=["a"])


@pytest.mark.slow
def test_git_work_that_cannot_be_done(project, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(project, "remote", "add", "origin", tmp_path / "remote")
    git(project, "branch", "unrelated", git(project, "commit-tree", "-m", "Root", "HEAD^{tree}"))
    git(project, "update-ref", "refs/remotes/old/unrelated", "unrelated")  # published
    git(project, "switch", "-q", "--detach")
    with Agent(project, "devops") as devops:
        for cause, args in {
            "needs `name`": {"action": "merge"},
            "no 'nowhere'": {"action": "merge", "name": "nowhere"},
            "Nothing was merged": {"action": "merge", "name": "unrelated"},
            "on no branch": {"action": "push"},
            "needs a `message`": {"action": "commit"},
            "no open request R9": {"action": "commit", "request": "R9"},
            "no request R9 with a patch": {"action": "apply", "request": "R9"},
        }.items():
            with pytest.raises(Refused, match=cause):
                devops.tool("crew_git", **args)
        git(project, "switch", "-q", "main")
        git(project, "remote", "set-url", "origin", tmp_path / "missing")
        with pytest.raises(Refused, match="does not appear to be a git repository"):
            devops.tool("crew_git", action="fetch")

    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    with pytest.raises(Refused, match="needs a subject"):
        commit(project, message="Crew-Review: approved")
    commit(project)
    assert git(project, "log", "-1", "--format=%s") == "Change it"


def test_a_patch_waits_for_a_claim_and_is_applied_before_it_is_committed(project):
    put(project, {"src/app.py": "value = 2\n"})
    patch = git(project, "diff") + "\n"
    git(project, "restore", ".")
    person(project, "request-commit", "-", "--from", "a contractor", "-m", "Two", input=patch)
    person(project, "consent", "R1")
    devops = Agent(project, "devops")
    with pytest.raises(Refused, match="`apply` first"):
        devops.tool("crew_git", action="commit", request="R1")
    with Agent(project, "backend") as backend:
        backend.tool("crew_claim", paths=["src"])
        with pytest.raises(Refused, match="when that work has ended"):
            devops.tool("crew_git", action="apply", request="R1")
    assert (project / "src/app.py").read_text() == "value = 1\n"
    devops.tool("crew_git", action="apply", request="R1")
    assert (project / "src/app.py").read_text() == "value = 2\n"


def test_a_test_command_that_does_damage_is_no_pass(project):
    configure(project, test_command=f"echo x >> {project}/AGENTS.md", sandbox={"mode": "off"})
    with pytest.raises(Refused, match="paused"):
        Agent(project, "qa").tool("crew_test")


def test_a_person_is_told_when_a_command_has_nothing_to_do(project):
    override = ("override", "claim", "--reason", "A hotfix")
    assert person(project, *override).returncode == 0
    for cause, words in {
        "already waiting": override,
        "not paused": ("restore",),
        "Name the files": ("claim", "take"),
        "no such claim": ("claim", "release", "src"),
    }.items():
        done = person(project, *words)
        assert done.returncode and cause in done.stderr, done.stderr
