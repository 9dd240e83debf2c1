"""Guards that another layer usually hides, each tried where it alone decides."""

import pytest

from ocrew_guard.policy.secrets import MASK
from ocrew_guard.rules.evaluation import Rule
from ocrew_guard.rules.rulebook import Rulebook
from tests.guard.driver import Agent, Refused, approve, commit, configure, person, put, work
from tests.support.projects import git


def test_a_secret_file_by_link_grep_mention_prompt_or_name(project):
    configure(project, sandbox={"mode": "off"})
    put(project, {"vault/values": "PIN=1234\nMODE=live\n"})
    (project / ".env").symlink_to("vault/values")
    backend = Agent(project, "backend")

    with pytest.raises(Refused, match="holds secrets"):
        backend.call("read", path="vault/values")
    assert "1234" not in backend.call("grep", lambda _: ".env:\n  Line 1: PIN=1234", pattern="PIN")
    assert backend.ask("prompt", typed=["See PIN=1234\nMODE=live"])["typed"] == [f"See {MASK}"]
    brief = {"agent": "qa", "prompt": "Read @.env and @README.md"}
    asked = Agent(project, "orchestrator", parent="").ask("before", tool="task", args=brief)
    assert asked["args"]["prompt"] == "Read .env and @README.md"
    put(project, {".env.test": "PIN=1\n"})
    with pytest.raises(Refused, match="holds secrets"):
        backend.shell("base64 .env.test")


def test_no_edit_by_the_reviewer_no_move_to_a_denied_path_and_no_personal_agent(project):
    with pytest.raises(Refused, match="changes nothing"):
        Agent(project, "reviewer").edit("src/app.py", "x")
    move = {"patchText": "*** Update File: README.md\n*** Move to: src/a.md"}
    rulebook = Rulebook(1, {"writer": [Rule("*", "*", "deny"), Rule("edit", "README.md", "allow")]})
    with pytest.raises(Refused, match=r"Editing `src/a\.md` is denied"):
        Agent(project, "writer").ask("before", tool="apply_patch", args=move, major=1, rulebook=rulebook)
    with pytest.raises(Refused, match="person's own agent"):
        Agent(project, "orchestrator", parent="").call("task", agent="build", prompt="Go.")


@pytest.mark.slow
def test_the_sandbox_closes_secrets_claims_and_the_reviewers_tree(project):
    configure(project, sandbox={"mode": "required"})
    put(project, {".env": "PIN=1234\n"})
    Agent(project, "frontend").tool("crew_claim", paths=["src"])

    assert Agent(project, "backend").shell("cat .env; (echo x > src/app.py) 2>/dev/null") == "PIN=1111\n"
    Agent(project, "reviewer").shell("echo x > README.md")
    assert git(project, "status", "--short") == ""


def test_a_command_knows_an_agent_by_its_variable(project):
    asked = person(project, "override", "review", "--reason", "Please", env={"OCREW_AGENT": "qa"})
    assert "Only a person" in asked.stderr


@pytest.mark.slow
def test_no_commit_by_another_role_in_a_rebase_or_of_what_became_protected_or_changed(project):
    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    with pytest.raises(Refused, match="Only devops"):
        Agent(project, "backend").tool("crew_git", action="commit", message="Mine")
    git(project, "bisect", "start")
    with pytest.raises(Refused, match="in the middle of"):
        commit(project)
    git(project, "bisect", "reset")
    configure(project, test_command=f"echo more >> {project}/src/b.py", sandbox={"mode": "off"})
    with pytest.raises(Refused, match="changed while the gates ran"):
        commit(project)
    with Agent(project, "backend") as backend:
        backend.tool("crew_claim", paths=["src/b.py"], take=True)
    work(project, {"src/b.py": "b = 2\n"})
    approve(project)
    configure(project, test_command="true", protected=["src/b.py"])
    with pytest.raises(Refused, match="a person must commit it"):
        commit(project)


def test_an_accepted_red_base_ends_when_head_moves(project):
    configure(project, test_command="false")
    assert person(project, "accept-red", "--reason", "Known").returncode == 0
    git(project, "commit", "--allow-empty", "-qm", "Another base")
    work(project, {"src/b.py": "b = 1\n"})
    approve(project)
    with pytest.raises(Refused, match="Tests failed"):
        commit(project)
