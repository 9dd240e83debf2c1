"""The crew through OpenCode's terminal interface, and OpenCode 2's background service."""

import json

import pytest

from tests.guard.driver import trail
from tests.support.model import Model, call, delegate, shell, write
from tests.support.opencode import OpenCode, wait_until
from tests.support.projects import git, make_project, ocrew
from tests.support.terminal import background_service, terminal
from tests.workflow.samples import DESIGN, ESCALATION, RESOLUTION, plan, task


@pytest.mark.parametrize("major", [1, 2], ids=["opencode1", "opencode2"])
@pytest.mark.slow
def test_a_person_plans_decides_and_commits_at_the_terminal(major, tmp_path):
    with Model(major) as model, OpenCode(major, tmp_path / "home", model) as opencode:
        project = make_project(tmp_path / "p", router_url=model.url)

        def turn(text, profile, *calls):
            over = f"Turn {len(model.requests)} is over."
            script = model.script(profile, *calls, over)
            ends = len(ended())
            window.enter(text)
            window.wait_for(over)
            wait_until(lambda: len(ended()) > ends)
            return script

        def ended():
            return [event for event in trail(project, "usage") if event["role"] == "orchestrator"]

        with terminal(opencode, project) as window:
            window.wait_for("Orchestrator · agent-orchestrator")
            commit = shell("""python3 -c 'import os; os.system("git commit --allow-empty -m Sly")'""")
            model.script("backend", write("a.py"), commit)
            first = turn("Add a file", "orchestrator", delegate("backend"))
            assert (project / "a.py").exists()
            assert "Budget: standard" in first.requests[0].prompt and "Budget" not in window.screen

            planning = call("crew_plan", **plan(task("A", "b.py"), design=DESIGN))
            architect = turn(
                "/plan-epic Round trips",
                "architect",
                planning,
                call("crew_escalate", **ESCALATION, paths=["b.py"]),
            )
            assert (project / "docs/plans/round-trips.md").exists()
            assert "You are the architect" in architect.requests[0].prompt
            assert "/plan-epic Round trips" in window.screen and "Record it all" not in window.screen

            resolve = call("crew_resolve", **RESOLUTION)
            assert "Only a person" in turn("Carry on", "orchestrator", resolve).results[0]
            assert "E1 is resolved" in turn("/resolve-escalation E1", "architect", resolve).results[0]

            window.shell("git commit -q --allow-empty -m Mine; echo status $?")
            window.wait_for("status 0")
        assert git(project, "log", "--format=%s").split("\n") == ["Mine", "Add the crew"]


@pytest.mark.slow
def test_the_doctor_finds_a_background_service_that_started_before_the_key_was_set(tmp_path):
    with Model() as model, OpenCode(2, tmp_path / "home", model) as opencode:
        project = make_project(tmp_path / "p", router_url=model.url)

        def verdict():
            output = ocrew("doctor", "--json", cwd=project, env=opencode.env).stdout
            assert opencode.env["OMNIROUTE_API_KEY"] not in output
            return next(check for check in json.loads(output)["checks"] if check["name"] == "keys")

        with background_service(opencode, project):
            assert verdict()["level"] == "ok"
            assert opencode.cli(project, "service", "status").stdout.strip() == "stopped"
            opencode.cli(project, "service", "start", env={"OMNIROUTE_API_KEY": None})
            stale = verdict()
            assert stale["level"] == "fail" and "opencode service restart" in stale["detail"]
            opencode.cli(project, "service", "restart")
            assert verdict()["level"] == "ok"
