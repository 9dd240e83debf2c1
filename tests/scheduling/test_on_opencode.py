"""Plans and scripts on real OpenCode 1 and 2. Only the model is scripted."""

import contextlib
import json
import shutil
import threading

import httpx
import psutil
import pytest

from tests.guard import driver
from tests.manual.pages import blocks
from tests.scheduling.conftest import FINDING, have_ended
from tests.support.model import Fail, Hang, call, write
from tests.support.opencode import OpenCode, wait_until
from tests.support.projects import git, make_project, ocrew
from tests.workflow.samples import DESIGN, ESCALATION, RESOLUTION, plan, task

pytestmark = pytest.mark.slow
DONE = "DONE: Finished."
APPROVE = call("crew_review", verdict="approve")
COMMIT = call("crew_git", action="commit", message="Add the parts")


@pytest.fixture
def project(opencode, tmp_path):
    return make_project(tmp_path / "p", router_url=opencode.model.url, test_command="true")


def run(opencode, project, script, session=None):
    lead = opencode.model.script("orchestrator", call("crew_run", script=script))
    (session or opencode.session(project)).prompt("Go.")
    assert len(lead.requests) == 2
    return lead.results[0]


def status(project):
    return json.loads(ocrew("status", project, "--json").stdout)["projects"][0]


def always(model, key, turn):
    """`turn(request)` opens each conversation, and DONE closes it."""
    return model.script(key, *[lambda request: DONE if request.results else turn(request)] * 500)


def hand_in(value):
    return call("crew_result", value=value)


def runners(opencode):
    found = []
    for process in psutil.Process(opencode._server.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):  # a short-lived git may have ended since
            if "script" in process.cmdline():
                found.append(process)
    (runner,) = found
    return [runner, *runner.children()]


def test_ten_tasks_cost_two_requests_of_the_orchestrator_and_need_no_ocrew(opencode, project, tmp_path):
    model = opencode.model
    tasks = [task(f"T{n}", f"part{n}.py", needs=[f"T{n - 5}"] if n >= 5 else []) for n in range(10)]
    driver.Agent(project, "orchestrator", parent="").tool("crew_plan", **plan(*tasks, design=DESIGN))
    authors = always(
        model, "backend", lambda request: write(f"part{request.prompt.split('Task: T')[1][0]}.py")
    )
    model.script("reviewer", APPROVE, DONE)
    model.script("devops", COMMIT, DONE)
    lead = model.script("orchestrator", call("crew_plan", load="docs/plans/round-trips.md", run=True))
    folders = [folder for folder in opencode.env["PATH"].split(":") if not shutil.which("ocrew", path=folder)]
    with OpenCode(opencode.major, opencode.home, model) as without_ocrew:
        without_ocrew.run(project, "/implement-plan", env={"PATH": ":".join(folders)})
    assert "The plan is carried out" in lead.results[0], lead.results[0]
    assert len(lead.requests) == 2
    assert "crew_run" not in lead.tools
    assert DESIGN["contracts"] in authors.requests[0].prompt
    assert authors.tools.isdisjoint({"crew_vote", "crew_result"})
    assert git(project, "show", "--name-only", "--format=").count("part") == 10
    assert {one["status"] for one in status(project)["tasks"]} == {"done"}


def test_results_tiers_refusals_and_an_endless_loop(opencode, project):
    model = opencode.model
    driver.configure(project, budget="lean")
    corrected = model.script(
        "#wrong", call("crew_result", value={"ok": 3}), call("crew_result", value={"ok": True})
    )
    reminded = model.script("#late", "I think so.", call("crew_result", value={"ok": False}))
    fast = model.script("#fast", "Quickly.")
    model.script("#fails", Fail(400, "no such thing"))
    assert "line 1" in run(opencode, project, "await agnet()")
    result = run(
        opencode,
        project,
        'OK = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}\n'
        'votes = await parallel([agent("research", "#wrong", OK), agent("qa", "#late", schema=OK)])\n'
        'others = [await agent("backend", "#fast", tier="fast"), await agent("backend", "#fails")]\n'
        'print(votes, others, [await agent(role, "Go.") for role in ("orchestrator", "build", "nobody")])\n'
        'while True:\n    await agent("research", "Again.")',
    )
    assert "after 100 refusals in a row" in result, result
    assert "None for backend, failed" in result and "no such thing" in result
    assert "None for build, refused: build is the person's own agent" in result
    assert "value.ok: 3 is not of type 'boolean'" in corrected.results[0]
    assert len(reminded.requests) == len(corrected.requests) == 2  # none follows a result that is taken
    assert "crew_result" in corrected.tools and "crew_result" not in fast.tools
    assert fast.requests[0].model == "agent-research" and "edit" in fast.tools
    assert status(project)["budget"]["used"] == 7  # three slots are kept, and the reminder took none
    assert driver.state(project).turns == {}


def test_a_script_goes_on_after_esc_a_killed_runner_a_crash_and_an_escalation(opencode, project):
    model = opencode.model
    script = (
        'phase("first")\none = await agent("backend", "#one")\n'
        'phase("second")\n[one, await agent("frontend", "#two", paths=["printer.py"])]'
    )
    first = model.script("#one", write("parser.py"), "DONE: The parser.")

    def hanging(session):
        second = model.script("#two", Hang())
        lead = model.script("orchestrator", call("crew_run", script=script))

        def prompt():
            with contextlib.suppress(httpx.HTTPError):
                session.prompt()

        turn = threading.Thread(target=prompt)
        turn.start()
        wait_until(lambda: second.requests)
        return second.requests[0], lead, turn, runners(opencode)

    session = opencode.session(project)
    _, _, turn, processes = hanging(session)
    shown = (project / "WORKFLOW_STATE.md").read_text()
    assert "a script, running in the phase second" in shown
    assert "first: 1 of 1 subagents ended, 220 tokens" in shown
    assert "second: 0 of 1 subagents ended" in ocrew("status", project).stdout
    session.abort()
    turn.join()
    wait_until(lambda: have_ended(processes) and not driver.state(project).turns)
    assert status(project)["run"]["status"] == "interrupted"

    resumed, lead, turn, processes = hanging(session)
    assert resumed.prompt.count("Your paths: printer.py") == 2  # the session has its earlier turn
    assert status(project)["budget"]["used"] == 2
    processes[0].kill()
    turn.join()
    assert "runner stopped" in lead.results[-1]
    assert have_ended(processes) and not driver.state(project).turns and not driver.state(project).claims

    _, _, turn, processes = hanging(opencode.session(project))
    opencode.kill()
    turn.join()
    wait_until(lambda: have_ended(processes))

    model.script("#two", call("crew_escalate", **ESCALATION, paths=["printer.py"]), "ESCALATED: E1.")
    session = opencode.session(project)
    assert "stopped at escalation E1" in run(opencode, project, script, session)
    model.script("architect", call("crew_resolve", **RESOLUTION))
    session.command("resolve-escalation", "E1")
    model.script("#two", write("printer.py"), "DONE: The printer.")
    assert 'Result: ["DONE: The parser.", "DONE: The printer."]' in run(opencode, project, script, session)
    assert len(first.requests) == 2


def test_the_manuals_script_and_the_examples_run_as_commands(opencode, project):
    model = opencode.model
    driver.put(project, {".opencode/crew-scripts/empty-line.py": blocks("scripts.md", "python")[0]})

    def command(name, words):
        lead = model.script("orchestrator", call("crew_run", name=name, args=words))
        opencode.session(project).command(name, "Some words")
        assert f"Call crew_run with the `name` {name}" in json.dumps(lead.requests[0].body)
        assert len(lead.requests) == 2 and "None for" not in lead.results[0], lead.results
        return lead.results[0]

    model.script("backend", write("src/parser.py"), DONE, write("part.py"), DONE)
    model.script("reviewer", APPROVE, DONE)
    model.script("devops", COMMIT, DONE, COMMIT, DONE)
    command("empty-line", "")
    assert git(project, "show", "--name-only", "--format=") == "src/parser.py"

    part = {"task": "Make a part", "author": "backend", "paths": ["part.py"]}
    model.script("reviewer", hand_in([part]), hand_in([]), APPROVE, DONE)
    command("partitions", "A part")
    assert git(project, "show", "--name-only", "--format=") == "part.py"

    # The designs are written first. Only the jurors' briefs list them, with the word that picks their script.
    model.script("#cache", *[hand_in("The design #juror")] * 3)
    model.script("#juror", *[hand_in([1, 9, 4])] * 3)
    assert command("design-jury", "#cache").startswith('Result: [{"points": 27')

    driver.work(project, {"b.py": "1 / 0\n"})
    finds = call("crew_review", verdict="changes", findings=[FINDING])
    upholds = call("crew_vote", choice="uphold", reason="It does.")
    always(model, "reviewer", lambda request: upholds if "You vote on" in request.prompt else finds)
    assert '"status": "blocking", "reporters": 3' in command("deep-review", "")
