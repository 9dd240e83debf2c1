"""What the crew sends to the model through real OpenCode: how much, and that it stays the same."""

import pytest

from benchmarks.cost import prefix, replay
from tests.guard.driver import put
from tests.support.model import call, delegate
from tests.support.projects import make_project
from tests.workflow.samples import plan, task

pytestmark = pytest.mark.slow

SKILL = "---\nname: release\ndescription: How this project releases\n---\nTag it.\n"


def schemas(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.body["tools"]}


def shape(tool):
    properties = tool["parameters"]["properties"]
    return {name: one["type"] for name, one in properties.items()}, set(tool["parameters"]["required"])


def test_a_role_has_one_prefix_and_the_persons_agent_keeps_its_own(opencode, tmp_path):
    model = opencode.model
    project = make_project(tmp_path / "p", router_url=model.url)
    ballot = {"id": "J", "question": "Which?", "method": "majority", "options": ["x", "y"], "voters": 1}
    lead = model.script(
        "orchestrator",
        delegate("backend"),
        call("crew_plan", **plan(task("A", "a.py"), ballots=[ballot])),
        [delegate("backend", "Task: A"), delegate("qa", "Ballot: J\n#voter")],
    )
    backend = model.script("backend", call("grep", pattern="crew"))
    voter = model.script("#voter", call("crew_vote", choice="x", reason="Shorter."))
    opencode.prompt(project).prompt("And then?")

    for role in ("orchestrator", "backend"):
        own = [one for one in model.requests if one.model == f"agent-{role}" and one not in voter.requests]
        assert len({prefix(request) for request in own}) == 1, role
    assert "README.md" in backend.results[0] and "source.txt" not in backend.results[0]
    assert "decided: x" in voter.results[0]
    assert voter.tools.isdisjoint({"edit", "write", "crew_test"})
    assert backend.tools.isdisjoint({"crew_vote", "skill"}) and "skills" not in backend.requests[0].system
    assert "- backend: Builds" in prefix(lead.requests[0]) and "Task A is done" in lead.results[-2]

    personal = model.script("#mine")
    opencode.prompt(project, "#mine", agent="build")
    long = schemas(personal.requests[0])
    assert "skill" in long
    short = schemas(lead.requests[0]) | schemas(backend.requests[0])
    for name in short.keys() & long.keys():
        assert short[name]["description"] != long[name]["description"], name
        (types, required), (own_types, own_required) = shape(short[name]), shape(long[name])
        assert types.items() <= own_types.items() and required == own_required, name
        assert own_types.keys() - types.keys() <= {"command", "model", "background"}, name


def test_a_tool_that_is_seldom_used_shows_its_arguments_once_they_are_wanted(opencode, tmp_path):
    project = make_project(tmp_path / "p", router_url=opencode.model.url)
    lead = opencode.model.script(
        "orchestrator", call("crew_escalate", help=True), call("crew_plan", goal="A guess at the rest")
    )
    opencode.prompt(project)

    def in_full(tool):
        return ["help" not in shape(schemas(request)[tool])[0] for request in lead.requests]

    assert lead.results[0].startswith("Nothing was done yet") and "Give a strategy" in lead.results[1]
    assert in_full("crew_escalate") == [False, True, True]
    assert in_full("crew_plan") == [False, False, True]
    assert in_full("crew_resolve") == [False, False, False]

    architect = opencode.model.script("architect")
    opencode.session(project).command("plan-epic", "Round trips")
    assert "tasks" in shape(schemas(architect.requests[0])["crew_plan"])[0]


def test_a_projects_own_skill_is_still_offered(opencode, tmp_path):
    project = make_project(tmp_path / "p", router_url=opencode.model.url)
    put(project, {".opencode/skills/release/SKILL.md": SKILL})
    lead = opencode.model.script("orchestrator")
    opencode.prompt(project)
    assert "skill" in lead.tools and "How this project releases" in lead.requests[0].system


# What plain OpenCode sends for each job, by major version, as `python -m benchmarks.cost` measures it.
PLAIN = {"typo": {1: 162_000, 2: 121_000}, "feature": {1: 233_000, 2: 182_000}}


@pytest.mark.parametrize("job", PLAIN)
def test_a_recorded_job_sends_at_most_half_of_what_plain_opencode_does(opencode, tmp_path, job):
    cost = replay(opencode, tmp_path / "p", job, with_crew=True)
    assert cost.characters <= PLAIN[job][opencode.major] / 2 and not cost.refused, cost
