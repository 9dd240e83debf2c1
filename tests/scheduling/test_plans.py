"""A plan run by code: the graph, the gates, the fix loop, and when it comes back to the lead."""

import pytest

from ocrew_guard.core.errors import Refusal
from ocrew_guard.workflow import delegation
from tests.guard import driver
from tests.scheduling.conftest import Later, approve, ask_for_changes, in_turn, writes
from tests.support.projects import git
from tests.workflow.samples import ESCALATION, RESOLUTION, plan, task


def run(plugin, *tasks, **more):
    return plugin.tool("crew_plan", **(plan(*tasks, **more) if tasks else {}), run=True)


@pytest.mark.slow
def test_a_task_starts_as_soon_as_its_needs_are_done(plugin):
    held = []
    plugin.does["Task: slow"] = lambda agent: Later("Task: after")
    plugin.does["Task: after"] = lambda agent: held.extend(plugin.held)
    told = run(plugin, task("slow", "a.py"), task("quick", "b.py"), task("after", "c.py", needs=["quick"]))
    assert "left nothing to commit" in told
    assert held
    assert "It builds on quick, whose owner reported: Finished." in plugin.briefs[-1][1]
    assert set(plugin.crew.tasks.values()) == {"done"}


def test_a_serial_plan_runs_one_task_at_a_time(plugin):
    run(plugin, task("a"), task("b"), task("c"), strategy="serial")
    assert (plugin.most_at_once, len(plugin.briefs)) == (1, 3)


@pytest.mark.slow
def test_the_plans_own_review_and_commit_wait_for_the_gates_and_the_fixes(plugin):
    plugin.does |= {
        "Task: a": writes("result", "1 failed in result\n"),
        "Task: b": writes("b.py"),
        "Task: ci": writes("Makefile"),
        "backend": writes("result", ""),
        "frontend": writes("b.py", "mended\n"),
        "reviewer": in_turn(ask_for_changes, approve),
    }
    told = run(
        plugin,
        task("a", "result"),
        task("b", "b.py", owner="frontend"),
        task("check", owner="reviewer", needs=["a", "b"]),
        task("ship", owner="devops", needs=["check"]),
        task("ci", "Makefile", owner="devops", needs=["a"]),
    )
    assert told.startswith("The plan is carried out")
    assert plugin.roles[2:] == ["devops", "backend", "reviewer", "frontend", "reviewer", "devops"]
    assert "1 failed" in plugin.briefs[3][1] and "divides by zero" in plugin.briefs[5][1]
    assert git(plugin.crew.root, "status", "--short") == ""
    assert {plugin.crew.tasks[name] for name in ("check", "ship")} == {"done"}


@pytest.mark.slow
def test_the_fix_loop_ends_at_its_limit(plugin):
    plugin.does["backend"] = lambda agent: agent.write("result", f"{9 - len(plugin.briefs)} failed\n")
    told = run(plugin, task("a", "result"))
    assert "the limit of 2 fix rounds is reached" in told and "6 failed" in told
    assert plugin.roles == ["backend"] * 3


@pytest.mark.slow
def test_a_fix_that_changes_nothing_and_a_review_without_a_verdict_come_back(plugin):
    plugin.does |= {"Task: b": writes("b.py"), "reviewer": lambda agent: "Looks fine."}
    assert "reviewer replied: Looks fine." in run(plugin, task("b", "b.py"))
    plugin.does |= {"reviewer": ask_for_changes, "backend": lambda agent: "BLOCKED: The finding is wrong."}
    assert "The finding is wrong." in run(plugin)
    assert plugin.roles == ["backend", "reviewer", "reviewer", "backend"]


@pytest.mark.slow
def test_what_needs_judgement_stops_only_what_depends_on_it(plugin):
    plugin.does |= {
        "Task: stuck": lambda agent: "BLOCKED: Which port?",
        "Task: broken": lambda agent: RuntimeError("The provider is down."),
        "Task: half": in_turn(lambda agent: "PARTIAL: One of two.", lambda agent: None),
        "Task: asks": lambda agent: agent.tool("crew_escalate", **ESCALATION),
    }
    tasks = [task(name, f"{name}.py") for name in ("stuck", "broken", "half", "asks")]
    told = run(plugin, *tasks, task("later", "later.py", needs=["stuck"]))
    for words in ("Which port?", "provider is down", "Make the id optional", "frozen: later"):
        assert words in told
    assert "ended partial: One of two." in plugin.briefs[-1][1]
    plugin.does.clear()
    plugin.crew.conversation("E1", "resolve-escalation").tool("crew_resolve", **RESOLUTION)
    plugin.briefs.clear()
    run(plugin)
    sent = [brief.split()[1] for role, brief in plugin.briefs if role == "backend"]
    assert sent == ["stuck", "broken", "asks", "later"]


def test_a_refusal_that_only_comes_with_the_brief_stops_the_run_cleanly(plugin, monkeypatch):
    def refuse(*_):
        raise Refusal("Some cap is reached.")

    monkeypatch.setattr(delegation, "start", refuse)
    assert "Task a (backend) was refused: Some cap is reached." in run(plugin, task("a", "a.py"))
    assert plugin.crew.status["run"]["status"] == "stopped"
    assert plugin.crew.tasks == {"a": "pending"}


@pytest.mark.slow
def test_a_ballot_is_held_and_its_result_goes_to_the_lead(plugin):
    plugin.does["Ballot"] = lambda agent: agent.tool("crew_vote", choice="b", reason="Simpler")
    ballot = {"id": "B1", "question": "Which?", "method": "majority", "options": ["a", "b"], "voters": 3}
    tasks = [task("a", "a.md"), task("b", "b.md"), task("build", "c.py", needs=["a", "b"])]
    assert "Ballot B1 is decided: b" in run(plugin, *tasks, ballots=[ballot])
    assert plugin.roles == ["backend", "backend", "reviewer", "reviewer"]


@pytest.mark.slow
def test_on_thorough_a_finding_that_the_quorum_dismisses_is_not_fixed(plugin):
    driver.configure(plugin.crew.root, budget="thorough")
    plugin.does |= {
        "backend": writes("b.py"),
        "reviewer": in_turn(ask_for_changes, approve),
        "Ballot": lambda agent: agent.tool("crew_vote", choice="dismiss", reason="It cannot be zero"),
    }
    assert run(plugin, task("b", "b.py")).startswith("The plan is carried out")
    assert plugin.roles == ["backend", *["reviewer"] * 4, "devops"]


@pytest.mark.slow
def test_a_commit_that_did_not_happen_is_not_called_done(plugin):
    plugin.does |= {"backend": writes("b.py"), "devops": lambda agent: "DONE: Committed."}
    assert "The change is not committed." in run(plugin, task("b", "b.py"))
