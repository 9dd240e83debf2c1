"""The crew's slash commands, for a teammate who lacks the models that the project names."""

import pytest

from tests.guard.driver import configure
from tests.support.projects import make_project


@pytest.mark.slow
def test_a_command_runs_on_the_teammates_own_model_or_the_one_they_name(teammate, tmp_path):
    models = {"reasoning": "owners/big", "standard": "owners/coder"}
    teammate.configure(model="home/mine")
    project = teammate.clone(make_project(tmp_path / "owners", direct_models=models))

    teammate.session(project).command("plan-epic", "An epic.")
    configure(project, direct_models={"reasoning": "home/big"})
    teammate.session(project).command("plan-epic", "An epic.")

    assert [request.model for request in teammate.model.requests] == ["mine", "big"]
