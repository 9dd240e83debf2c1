"""Who a conversation talks to: the architect's profile is paid for only during its two commands."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.guard.driver import trail
from tests.router.editing import set_options, set_settings
from tests.router.upstream import Upstream
from tests.support.model import Fail, Hang, delegate
from tests.support.opencode import OpenCode, wait_until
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


@pytest.mark.slow
def test_opencode_2_takes_it_back_after_a_fallback_or_a_crash(tmp_path):
    with (
        Upstream() as router,
        Upstream() as openai,
        OpenCode(2, tmp_path / "home", router, env={"OPENAI_API_KEY": "openai-key-for-tests"}) as opencode,
    ):
        project = make_project(tmp_path / "p", router_url=router.url)
        set_options(project, "openai", baseURL=f"{openai.url}/v1")
        set_settings(project, fallback_pause_seconds=2)
        opencode.run(project, "/plan-epic A command that arrives as plain text")
        assert profiles(router) == ["architect"]

        session = opencode.session(project)
        router.script("architect", Fail(503))
        session.command("plan-epic", "Round trips").command("plan-epic", "During the pause")
        assert openai.requests
        router.reset()
        wait_until(lambda: session.prompt("Thanks.") and router.requests)
        assert profiles(router) == ["orchestrator"]

        hanging = router.script("architect", Hang())
        with ThreadPoolExecutor(1) as pool:
            pool.submit(session.command, "plan-epic", "Round trips")
            wait_until(lambda: hanging.requests)
            opencode.kill()
        router.reset()
        session.prompt("Thanks.")
        assert profiles(router)[-1] == "orchestrator"


def test_another_default_agent_is_not_taken_for_the_orchestrator(opencode, tmp_path):
    project = make_project(tmp_path / "p", router_url=opencode.model.url)
    config = project / "opencode.json"
    config.write_text(
        config.read_text().replace('"default_agent": "orchestrator"', '"default_agent": "build"')
    )
    opencode.prompt(project)
    assert [event["role"] for event in trail(project, "prompt")] == ["build"]
    assert "WORKFLOW_STATE.md>" not in opencode.model.requests[0].prompt
