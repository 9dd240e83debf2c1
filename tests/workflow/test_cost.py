"""What the crew sends to the model through real OpenCode: how much, and that it stays the same."""

import pytest

from benchmarks.cost import prefix, replay
from tests.guard.driver import put
from tests.support.model import call, delegate
from tests.support.projects import make_project
from tests.workflow.samples import plan, task

pytestmark = pytest.mark.slow

# A third and a half of the 30,500 characters that OpenCode 1's own agent sends without a crew.
LONGEST_PREFIX, LONGEST_OF_THE_LEAD = 10_150, 15_250
SUBAGENTS = ("frontend", "backend", "research", "qa", "writer", "blogger", "reviewer", "devops")
SKILL = "---\nname: release\ndescription: How this project releases\n---\nTag it.\n"


def schemas(request):
    return {tool["function"]["name"]: tool["function"] for tool in request.body["tools"]}


def shape(tool):
    properties = tool["parameters"]["properties"]
    return {name: one["type"] for name, one in properties.items()}, set(tool["parameters"]["required"])


def test_each_role_has_one_short_prefix_and_the_persons_agent_keeps_its_own(opencode, tmp_path):
    model = opencode.model
    project = make_project(tmp_path / "p", router_url=model.url)
    ballot = {"id": "J", "question": "Which?", "method": "majority", "options": ["x", "y"], "voters": 1}
    lead = model.script(
        "orchestrator",
        [delegate(role) for role in SUBAGENTS],
        call("crew_plan", **plan(task("A", "a.py"), ballots=[ballot])),
        [delegate("backend", "Task: A"), delegate("qa", "Ballot: J\n#voter")],
    )
    backend = model.script("backend", call("grep", pattern="crew"))
    voter = model.script("#voter", call("crew_vote", choice="x", reason="Shorter."))
    opencode.prompt(project).prompt("And then?")

    for role in ("orchestrator", *SUBAGENTS):
        own = [one for one in model.requests if one.model == f"agent-{role}" and one not in voter.requests]
        [text] = {prefix(request) for request in own}
        assert len(text) <= (LONGEST_OF_THE_LEAD if role == "orchestrator" else LONGEST_PREFIX), role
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
