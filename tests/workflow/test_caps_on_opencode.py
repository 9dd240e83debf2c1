"""A model that never stops, on real OpenCode 1 and 2."""

import json
import time

import pytest

from tests.guard.driver import configure, person
from tests.support.model import Hang, call, delegate, edit, read, shell, write
from tests.support.projects import git

pytestmark = pytest.mark.slow
TOKENS_OF_A_STEP = 110
FOREVER = 40


def limit(crew, opencode, **caps):
    roomy = {"tokens": 10**6, "minutes": 60, "repeats": 30}
    configure(crew.root, router_url=opencode.model.url, budgets={"standard": roomy | caps})


def checkpointed(crew, path):
    return git(crew.root, "show", f"{crew.status['checkpoint']['commit']}:{path}").strip()


def test_one_failing_call_repeated_ends_the_turn_and_mending_between_failures_does_not(crew, opencode):
    limit(crew, opencode, repeats=3)
    model = opencode.model
    failing = shell("exit 3")
    loops = {
        "#command": [write("kept.py", "kept\n"), *[failing] * FOREVER],
        "#edit": [read("README.md"), edit("README.md", "no such text", "x")] * FOREVER,
        "#refused": [shell("git push")] * FOREVER,
        "#unknown": [call("no_such_tool")] * FOREVER,
        "#arguments": [call("read", wrong=1)] * FOREVER,
        "#mending": [failing, failing, write("a.py"), failing, failing, write("b.py"), failing, "DONE"],
    }
    scripts = {key: model.script(key, *turns) for key, turns in loops.items()}
    lead = model.script("#lead", *[delegate("backend", key) for key in loops])

    opencode.prompt(crew.root, "#lead")

    assert [len(script.requests) for script in scripts.values()] == [4, 6, 3, 3, 3, 8]
    assert all("Send a brief with another approach" in result for result in lead.results[:5]), lead.results
    assert list(crew.tasks.values()) == ["partial"] * 5 + ["done"]
    assert checkpointed(crew, "kept.py") == "kept"
    assert not crew.status["claims"]


def test_spent_tokens_end_the_subagent_and_then_a_lead_that_goes_on(crew, opencode):
    limit(crew, opencode, tokens=6 * TOKENS_OF_A_STEP)
    model = opencode.model
    author = model.script("#endless", *[write(f"f{n}.py", "kept\n") for n in range(FOREVER)])
    lead = model.script("#lead", *[delegate("backend", f"#endless {n}") for n in range(FOREVER)])

    session = opencode.prompt(crew.root, "#lead")

    # OpenCode may tell of a step's tokens only after the next one has begun.
    assert len(author.requests) in (6, 7) and len(lead.requests) in (6, 7)
    assert all("ocrew guard raise --tokens N" in result for result in lead.results[:5]), lead.results
    assert "Send another prompt to go on" in json.dumps(session.messages()[-3:])
    assert crew.used == 1 and checkpointed(crew, "f4.py") == "kept"
    assert f"{len(author.requests) * TOKENS_OF_A_STEP}" in person(crew.root, "status").stdout

    person(crew.root, "raise", "--tokens", 10_000)
    model.script("#lead", delegate("backend", "#rest"))
    model.script("#rest", write("rest.py"), "DONE")
    session.prompt("Go on.")
    assert list(crew.tasks.values()) == ["partial", "done"]


def test_time_ends_a_hung_model_and_a_hung_command_and_the_lead_may_wait_for_both(crew, opencode):
    limit(crew, opencode, minutes=0.1)
    model = opencode.model
    model.script("#model", write("kept.py", "kept\n"), Hang())
    model.script("#command", shell("sleep 600", timeout=600_000), *[read("README.md")] * FOREVER)
    lead = model.script("#lead", [delegate("backend", "#model"), delegate("frontend", "#command")])

    opencode.prompt(crew.root, "#lead")

    assert lead.requests[-1].system.count("ocrew guard raise --minutes N") == 2
    assert [event["role"] for event in crew.events("cap")] in (
        ["backend", "frontend"],
        ["frontend", "backend"],
    )
    assert checkpointed(crew, "kept.py") == "kept"


def test_a_script_hears_why_its_subagents_were_ended_and_the_status_shows_their_cost(crew, opencode):
    limit(crew, opencode, minutes=0.1, repeats=2)
    config = json.loads((crew.root / "opencode.json").read_text())
    dollars_for_a_million = {"input": 1000, "output": 10_000}
    config["provider"]["omniroute"]["models"]["agent-backend"]["cost"] = dollars_for_a_million
    (crew.root / "opencode.json").write_text(json.dumps(config))
    model = opencode.model
    model.script("#loops", *[read("missing.txt")] * FOREVER)
    model.script("#hangs", Hang())
    script = 'await parallel([agent("backend", "#loops"), agent("research", "#hangs")])'
    lead = model.script("orchestrator", call("crew_run", script=script))

    opencode.prompt(crew.root)

    assert "same failing read call 2 times" in lead.results[0], lead.results
    assert "allows a turn 0.1 minutes" in lead.results[0], lead.results
    costs = {row["role"]: row["cost"] for row in crew.status["spending"]["sessions"]}
    assert costs == {"orchestrator": None, "backend": 0.4, "research": None}


def test_a_wait_for_the_person_takes_no_time_and_a_conversation_that_hangs_is_ended(crew, opencode):
    limit(crew, opencode, minutes=0.1)
    agent = crew.root / ".opencode/agents/orchestrator.md"
    agent.write_text(agent.read_text().replace('read:\n    "*": allow', 'read:\n    "*": ask'))
    lead = opencode.model.script("orchestrator", read("README.md"), Hang())
    session = opencode.session(crew.root)
    session.answer = "once"
    answer_questions, patience = session._answer_questions, []

    def answer_late():
        if lead.requests and not patience:
            patience.append(time.sleep(8))
        answer_questions()

    session._answer_questions = answer_late
    session.prompt()

    assert session.asked and len(lead.requests) == 2
    assert [event["cap"] for event in crew.events("cap")] == ["minutes"]


def test_a_loop_ends_also_while_the_guard_is_broken(crew, opencode):
    limit(crew, opencode, repeats=3)

    def break_the_guard(request):
        (crew.root / ".ocrew/local/settings.json").write_text("{")
        return read("README.md")

    lead = opencode.model.script("orchestrator", break_the_guard, *[read("README.md")] * FOREVER)
    opencode.prompt(crew.root)
    assert len(lead.requests) == 3
