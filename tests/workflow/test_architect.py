"""Who a conversation talks to: the architect's profile is paid for only during its two commands."""

import contextlib
import threading

import httpx

from tests.guard.driver import trail
from tests.support.model import Hang, delegate
from tests.support.opencode import wait_until
from tests.support.projects import make_project


def profiles(model):
    used = [request.model.removeprefix("agent-") for request in model.requests]
    model.reset()
    return used


def test_the_architect_lasts_one_turn(opencode, tmp_path):
    model = opencode.model
    project = make_project(tmp_path / "prój one", router_url=model.url)
    session = opencode.session(project)
    session.command("plan-epic", "Round trips").prompt("Thanks.")
    session.command("resolve-escalation").command("plan-epic", "More").prompt("Thanks.")
    assert profiles(model) == ["architect", "orchestrator", "architect", "architect", "orchestrator"]

    model.script("orchestrator", delegate("research", "/plan-epic Something"))
    session.prompt()
    assert profiles(model) == ["orchestrator", "research", "orchestrator"]


def test_opencode_2_lends_it_to_a_typed_command_and_takes_it_back_after_a_crash(warm_opencodes, tmp_path):
    opencode = warm_opencodes(2)
    model = opencode.model
    project = make_project(tmp_path / "p", router_url=model.url)
    opencode.run(project, "/plan-epic Round trips")
    assert profiles(model) == ["architect"]

    session = opencode.session(project)
    hanging = model.script("architect", Hang())

    def plan():
        with contextlib.suppress(httpx.TransportError):
            session.command("plan-epic", "Round trips")

    running = threading.Thread(target=plan)
    running.start()
    wait_until(lambda: hanging.requests)
    opencode.kill()
    running.join()
    model.reset()
    session.prompt("Thanks.")
    assert profiles(model)[-1] == "orchestrator"
    opencode.reset()


def test_another_default_agent_is_not_taken_for_the_orchestrator(opencode, tmp_path):
    project = make_project(tmp_path / "p", router_url=opencode.model.url)
    config = project / "opencode.json"
    config.write_text(
        config.read_text().replace('"default_agent": "orchestrator"', '"default_agent": "build"')
    )
    opencode.prompt(project)
    assert [event["role"] for event in trail(project, "prompt")] == ["build"]
    assert "WORKFLOW_STATE.md>" not in opencode.model.requests[0].prompt
