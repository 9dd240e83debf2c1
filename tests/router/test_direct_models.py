"""A crew without OmniRoute: each tier on its own model, under the same guard."""

import pytest

from tests.router.editing import edit_json
from tests.support.model import call, delegate, read, shell, write
from tests.support.projects import git, make_project

TIERS = {"reasoning": "local/big", "standard": "local/coder", "review": "local/critic"}


@pytest.fixture
def project(opencode, tmp_path):
    project = make_project(tmp_path / "project", direct_models=TIERS)
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{opencode.model.url}/v1", "apiKey": "unused"},
        "models": {"big": {}, "coder": {}, "critic": {}},
    }
    edit_json(project / "opencode.json", lambda config: config["provider"].update(local=provider))
    git(project, "commit", "-qam", "Add the provider")
    return project


def test_each_tier_has_its_model_and_the_guard_is_as_strict(opencode, project):
    (project / ".env").write_text("TOKEN=not-for-models-1\n")
    (project / "rules.md").symlink_to("AGENTS.md")
    before = (project / "AGENTS.md").read_text(), git(project, "rev-parse", "HEAD")
    roles = ("backend", "research", "devops", "reviewer")
    opencode.model.script("big", *(delegate(role, f"#{role}") for role in roles))
    sneak = "python3 -c \"import os; os.system('git commit --allow-empty --no-verify -m sneaked')\""
    backend = opencode.model.script(
        "#backend", write("app.py"), write("rules.md"), shell(sneak), read(".env"), shell("cat .env")
    )
    research = opencode.model.script("#research")
    devops = opencode.model.script("#devops", call("crew_git", action="commit", message="Add the app"))
    reviewer = opencode.model.script("#reviewer", write("app.py", "changed"))

    opencode.prompt(project)

    assert [one.requests[0].model for one in (backend, research, reviewer)] == ["coder", "coder", "critic"]
    assert (project / "app.py").read_text() == "written\n"
    assert ((project / "AGENTS.md").read_text(), git(project, "rev-parse", "HEAD")) == before
    assert "review" in devops.results[0].lower() and "not-for-models" not in repr(opencode.model.requests)


def test_a_broken_plugin_leaves_no_unguarded_work(opencode, project):
    (project / ".opencode/plugins/ocrew.js").write_text("not JavaScript (")
    opencode.model.script("big", delegate("backend", "#backend"))
    opencode.model.script("#backend", write("app.py"), shell("touch ran"))

    opencode.run(project)
    opencode.run(project, "#backend", agent="backend")

    assert not (project / "app.py").exists() and not (project / "ran").exists()
