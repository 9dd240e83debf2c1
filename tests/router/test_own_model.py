"""With no router, the crew runs on the model that a person already has. On real OpenCode."""

import json

import pytest

from tests.guard.driver import configure
from tests.router.editing import set_settings
from tests.support.model import delegate, read, write
from tests.support.projects import git, ocrew

pytestmark = pytest.mark.slow


def test_a_fresh_clone_runs_guarded_on_the_person_s_model_and_says_so_once(teammate, pristine):
    teammate.configure(model="home/mine")
    project = teammate.clone(pristine)
    (project / ".env").write_text("TOKEN=not-for-models-1\n")
    teammate.model.script("mine", delegate("backend", "#api"), "Finished.")
    backend = teammate.model.script("#api", write("app.py"), write("AGENTS.md"), read(".env"))

    done = teammate.run(project)

    assert (done.returncode, done.stdout.strip()) == (0, "Finished."), done.stderr
    assert {request.model for request in teammate.model.requests} == {"mine"}
    assert git(project, "status", "--short") == "?? app.py"
    assert "[ocrew]" in backend.results[2] and "not-for-models" not in repr(teammate.model.requests)
    # OpenCode 2 has the notice as a message of the conversation.
    shown = done.stderr if teammate.major == 1 else teammate.model.requests[-1].prompt
    assert shown.count("The crew runs on your own model, home/mine") == 1
    assert ocrew("status", cwd=project).stdout.count("to home/mine: OMNIROUTE_API_KEY is not set") == 1
    checks = teammate.doctor(project)
    assert ("models", "ok", "the crew runs on your own model") in checks
    assert [check for check in checks if check[1] == "fail"] == []


def test_with_only_keyless_models_it_stops_and_says_how(teammate, pristine, monkeypatch):
    monkeypatch.setattr("tests.support.model.TITLE_PROMPTS", ())  # a request for a title counts too
    teammate.configure(own_provider=False)
    project = teammate.clone(pristine)

    done = teammate.cli(project, "run", *["--standalone"] * (teammate.major == 2), "Go.")

    assert done.returncode != 0 and "opencode auth login" in done.stderr, done.stdout + done.stderr
    assert teammate.model.requests == []
    assert ("models", "fail") in [check[:2] for check in teammate.doctor(project)]


def test_a_person_chooses_each_tier_s_model_and_an_owner_may_require_the_router(teammate, pristine):
    teammate.configure(model="home/mine")
    project = teammate.clone(pristine)
    model = teammate.model

    teammate.session(project).command("plan-epic", "An epic.")
    teammate.prompt(project, agent="build")
    assert [request.model for request in model.requests] == ["mine", "mine"]

    teammate.reset()
    configure(
        project, direct_models={"standard": "home/mine", "reasoning": "home/big", "review": "home/critic"}
    )
    model.script("big", "Planned.", delegate("research", "#find"), delegate("reviewer", "#review"))
    teammate.session(project).command("plan-epic", "An epic.").prompt()
    assert [request.model for request in model.requests] == ["big", "big", "mine", "big", "critic", "big"]
    assert git(project, "status", "--short") == ""

    teammate.reset()
    configure(project, direct_models={"standard": "home/retired"})
    assert "OpenCode does not offer home/retired" in teammate.run(project).stderr

    (project / ".ocrew/local/settings.json").unlink()
    set_settings(project, require_router=True)
    assert "requires the router" in teammate.run(project, "Go.", "--model", "home/mine").stderr
    assert model.requests == []


def test_a_router_that_needs_no_key_is_used(teammate, pristine):
    teammate.configure(model="home/mine")
    project = teammate.clone(pristine)
    configure(project, router_url=teammate.model.url)

    teammate.prompt(project)
    teammate.prompt(project, agent="build")

    assert [request.model for request in teammate.model.requests] == ["agent-orchestrator", "mine"]


def test_without_the_plugin_the_person_s_model_does_no_work_for_the_crew(teammate, pristine):
    teammate.configure(model="home/mine")
    project = teammate.clone(pristine)
    (project / ".opencode/plugins/ocrew.js").write_text("not JavaScript (")
    teammate.model.script("*", delegate("backend", "#api"))
    teammate.model.script("#api", write("app.py"), write("app.py"))

    teammate.run(project, "Go.", "--model", "home/mine")
    teammate.run(project, "#api", "--model", "home/mine", agent="backend")

    assert not (project / "app.py").exists(), json.dumps(teammate.model.requests[-1].results)
