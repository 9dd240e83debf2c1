"""What an escalation freezes, and who may end it."""

import json

import pytest

from tests.guard.driver import Refused, configure
from tests.support.projects import ocrew
from tests.workflow.samples import ESCALATION, RESOLUTION, plan, task


@pytest.mark.slow
def test_an_escalation_freezes_its_task_and_paths_and_nothing_else(crew, boss):
    boss.tool("crew_plan", **plan(task("A", "a"), task("B", "b")))
    author = boss.delegate("backend", "Task: A").write("a/one.py")
    with pytest.raises(Refused, match="needs 'question'"):
        author.tool("crew_escalate", **{**ESCALATION, "question": ""})
    author.tool("crew_escalate", **ESCALATION)
    author.end("done")
    boss.delegate("backend", "Task: B").write("b/two.py").end("done")
    boss.delegate("reviewer").tool("crew_review", verdict="approve")
    attempts = [
        lambda: boss.delegate("backend", "Task: A"),
        lambda: boss.delegate("frontend").write("a/other.py"),
        lambda: boss.delegate("frontend").write("A/other.py"),
        lambda: crew.conversation(role="build").write("a/one.py"),
        lambda: boss.tool("crew_plan", drop=["A"]),
        lambda: boss.delegate("devops").tool("crew_git", action="commit", message="All"),
    ]
    for attempt in attempts:
        with pytest.raises(Refused, match=r"frozen|freezes"):
            attempt()
    boss.delegate("frontend").shell("echo changed > a/one.py; echo free > c.py")
    assert [(crew.root / name).read_text() for name in ("a/one.py", "c.py")] == ["written\n", "free\n"]
    assert (crew.tasks["A"], crew.tasks["B"]) == ("frozen", "done")

    assert "Old records have none." in ocrew("guard", "resolve", "E1", cwd=crew.root).stdout
    wrong = (["E9", "Yes"], ["E9"], ["E1", "--reason", "No decision"])
    assert [ocrew("guard", "resolve", *call, cwd=crew.root).returncode for call in wrong] == [1, 1, 2]
    ocrew("guard", "resolve", "e1", "Generate ids", cwd=crew.root)
    assert "E1: Generate ids" in crew.view.read_text()
    (record,) = (crew.root / "docs/decisions").iterdir()
    assert all(part in record.read_text() for part in ("by Owner", "Generate ids", ESCALATION["assumption"]))
    boss.delegate("backend", "Task: A").write("a/one.py")
    opened, closed = crew.events("publish")
    assert (opened["topic"], closed["topic"], opened["id"]) == ("escalation", "resolution", closed["id"])


@pytest.mark.slow
def test_the_commands_authority_is_for_one_question_in_one_turn(crew, boss):
    for path in "abc":
        boss.tool("crew_escalate", **ESCALATION, paths=[path])

    def refused(agent, name):
        with pytest.raises(Refused, match="Only a person"):
            agent.tool("crew_resolve", **{**RESOLUTION, "escalation": name})

    refused(boss.hear("Please do not /resolve-escalation E1"), "E1")
    refused(boss.hear("/resolve-escalation E1").end(), "E1")
    refused(boss.hear("/resolve-escalation E1").hear("Wait."), "E1")
    boss.hear("/resolve-escalation E1")
    refused(boss, "E2")
    refused(crew.conversation(), "E1")
    refused(boss.delegate("research", "/resolve-escalation E1"), "E1")
    boss.tool("crew_resolve", **RESOLUTION)
    boss.hear("/resolve-escalation \n\n1. Read it.").tool(
        "crew_resolve", **{**RESOLUTION, "escalation": "E3"}
    )
    refused(boss, "E2")
    assert [one["id"] for one in crew.status["escalations"]] == ["E2"]


def test_an_issue_number_names_an_escalation_of_this_clone_or_another(crew, boss):
    configure(crew.root, forge_url="http://127.0.0.1:1")
    boss.tool("crew_escalate", **ESCALATION, paths=["a"])
    issues = {"issues": {crew.events("publish")[0]["id"]: {"number": 14}}}
    (crew.root / ".git/ocrew/forge.json").write_text(json.dumps(issues))
    assert "issue #14" in boss.hear("/resolve-escalation #14").heard
    assert "E1 is resolved" in boss.tool("crew_resolve", **RESOLUTION)
    boss.hear("/resolve-escalation 15").tool("crew_resolve", **{**RESOLUTION, "escalation": "#15"})
    assert crew.events("publish")[-1]["issue"] == 15
