"""The guard learns from the settings which role does what."""

import pytest

from tests.guard.driver import Refused, configure, put
from tests.workflow.samples import plan, task

RENAMED = {"lead": "chief", "tester": "checker", "reviewer": "auditor", "committer": "release"}


@pytest.mark.slow
def test_the_kept_slots_go_to_the_roles_that_hold_the_duties(crew):
    configure(crew.root, budget="lean", **RENAMED)
    chief = crew.conversation(role="chief")
    assert "<WORKFLOW_STATE.md>" in chief.heard
    for _ in range(7):
        chief.delegate("backend").end("done")
    for role in ("backend", "devops"):
        with pytest.raises(Refused, match="the rest is kept for checker, auditor, release"):
            chief.delegate(role)
    for role in ("checker", "auditor", "release"):
        chief.delegate(role).end("done")
    assert crew.used == 10


def test_one_role_with_two_duties_is_kept_one_slot(crew, boss):
    configure(crew.root, tester="reviewer")
    assert "It needs 3 of" in boss.tool("crew_plan", **plan(task("A", "a")))


def test_the_testers_red_run_opens_the_fix_loop_and_an_authors_does_not(crew, boss):
    configure(crew.root, tester="checker")
    boss.delegate("backend").write("result", "1 failed\n").end("done")
    assert "Fix rounds left" not in boss.delegate("qa").tool("crew_test")
    assert "Fix rounds left: 2" in boss.delegate("checker").tool("crew_test")


def test_the_test_gate_gets_what_the_tester_needs(crew, boss, monkeypatch):
    monkeypatch.setenv("NPM_TOKEN", "npm-4f9a81c2d7e6")
    put(crew.root, {"tests/test_a.py": ""})
    configure(crew.root, test_command='test -n "$NPM_TOKEN"', needs={"checker": {"env": ["NPM_TOKEN"]}})
    assert "Tests failed" in boss.tool("crew_test")
    configure(crew.root, tester="checker")
    assert "Tests passed" in boss.tool("crew_test")


def test_only_the_researcher_is_sent_while_an_epic_is_planned(crew):
    configure(crew.root, researcher="scout")
    boss = crew.conversation(command="plan-epic")
    boss.delegate("scout")
    with pytest.raises(Refused, match="only scout and voters"):
        boss.delegate("research")
