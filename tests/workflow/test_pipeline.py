"""The pipeline on real OpenCode 1 and 2. Only the model is scripted."""

import contextlib
import json
import threading

import httpx

from tests.support.model import Hang, call, delegate, shell, write
from tests.support.opencode import TIMEOUT, wait_until
from tests.support.projects import git, make_project, ocrew
from tests.workflow.samples import DESIGN, ESCALATION, RESOLUTION, plan, task

DONE = "DONE: Finished."


def status(project, *flags):
    return json.loads(ocrew("status", project, "--json", *flags).stdout)["projects"][0]


def statuses(project):
    return {one["id"]: one["status"] for one in status(project)["tasks"]}


def test_a_feature_goes_from_plan_to_commit(opencode, tmp_path):
    model = opencode.model
    project = make_project(
        tmp_path / "p", router_url=model.url, test_command="python3 -B tests/round_trip.py"
    )
    tasks = [
        task("parser", "parser.py"),
        task("printer", "printer.py", owner="frontend"),
        task("check", "tests", owner="qa", needs=["parser", "printer"]),
        task("review", owner="reviewer", needs=["check"]),
        task("commit", owner="devops", needs=["review"]),
    ]
    architect = model.script(
        "architect", call("crew_plan", **plan(*tasks, design=DESIGN)), delegate("backend", "Task: parser")
    )
    session = opencode.session(project).command("plan-epic", "Round trips")
    assert "Ready: parser, printer" in architect.results[0]
    assert "implements nothing" in architect.results[1]

    both_started = threading.Barrier(2, timeout=TIMEOUT)

    def together(turn):
        return lambda request: (both_started.wait(), turn)[1]

    parser = model.script("backend", together(write("parser.py", "ID = None\n")), DONE)
    printer = model.script("frontend", together(call("crew_escalate", **ESCALATION)), write("printer.py"))
    orchestrator = model.script(
        "orchestrator",
        call("crew_plan", load="docs/plans/round-trips.md"),
        [delegate("backend", "Task: parser"), delegate("frontend", "Task: printer")],
        delegate("qa", "Task: check"),
    )
    session.command("implement-plan")
    assert "Goal: Round trips" in parser.requests[0].prompt
    assert "freezes printer.py" in printer.results[1]
    assert "needs printer" in orchestrator.results[-1]
    assert not (project / "printer.py").exists()
    assert statuses(project).items() >= {"parser": "done", "printer": "frozen"}.items()

    architect = model.script("architect", call("crew_resolve", **RESOLUTION))
    session.command("resolve-escalation", "E1")
    assert "Old records have none." in architect.requests[0].prompt
    assert "E1 is resolved" in architect.results[0]

    test = "assert 'optional' in open('printer.py').read(), '1 failed'\n"
    model.script("frontend", write("printer.py", "ID = 1\n"), DONE, write("printer.py", "# optional\n"), DONE)
    qa = model.script("qa", write("tests/round_trip.py", test), call("crew_test"), DONE)
    model.script("reviewer", call("crew_review", verdict="approve"))
    model.script("devops", call("crew_git", action="commit", message="Add round trips"), DONE)
    model.script(
        "orchestrator",
        delegate("frontend", "Task: printer"),
        delegate("qa", "Task: check"),
        delegate("frontend", "Task: printer\nThe id is optional."),
        call("crew_test"),
        delegate("reviewer", "Task: review"),
        call("crew_plan", by_hand=["Print an old record"]),
        delegate("devops", "Task: commit"),
    )
    session.command("implement-plan")
    assert "Fix rounds left: 2" in qa.results[1]

    assert git(project, "status", "--porcelain") == ""
    assert git(project, "log", "-1", "--format=%s") == "Add round trips"
    committed = git(project, "show", "--name-only", "--format=").split()
    assert committed[0].startswith("docs/decisions/")
    assert committed[1:] == ["docs/plans/round-trips.md", "parser.py", "printer.py", "tests/round_trip.py"]
    assert set(statuses(project).values()) == {"done"}
    events = status(project, "--audit")["events"]
    assert [event["result"] for event in events if event["kind"] == "tests"] == ["failed", "passed"]
    report = status(project)
    assert (report["budget"]["used"], report["claims"], report["fix_loops"]) == (7, [], [])
    assert report["roles"]["backend"].items() >= {"agents": 1, "input": 200, "output": 20}.items()
    # The architect planned before the unit opened.
    asked = sum(request.model in ("agent-orchestrator", "agent-architect") for request in model.requests)
    assert report["roles"]["orchestrator"]["input"] == 100 * asked
    assert "Print an old record" in (project / "WORKFLOW_STATE.md").read_text()
    assert "frontend: task printer" in ocrew("work", "checkpoints", cwd=project).stdout


def test_a_killed_run_resumes_with_no_history_and_keeps_its_count(opencode, tmp_path):
    model = opencode.model
    project = make_project(tmp_path / "p", router_url=model.url)
    model.script("backend", write("a.py"), DONE)
    hanging = model.script("frontend", write("b.py", "half\n"), Hang())
    model.script(
        "orchestrator",
        call("crew_plan", **plan(task("A", "a.py"), task("B", "b.py", owner="frontend", needs=["A"]))),
        delegate("backend", "Task: A"),
        delegate("frontend", "Task: B"),
    )
    session = opencode.session(project)

    def first_run():
        with contextlib.suppress(httpx.TransportError):
            session.prompt("Build it.")

    running = threading.Thread(target=first_run)
    running.start()
    wait_until(lambda: len(hanging.requests) == 2)
    assert statuses(project) == {"A": "done", "B": "running"}
    opencode.kill()
    running.join()
    assert statuses(project) == {"A": "done", "B": "interrupted"}

    (project / "WORKFLOW_STATE.md").unlink()
    model.script("frontend", write("b.py", "whole\n"), DONE)
    successor = model.script("architect", delegate("frontend", "Task: B"))
    opencode.run(project, "/implement-plan", "--model", "omniroute/agent-architect")
    prompt = successor.requests[0].prompt
    assert "Build it." not in prompt
    assert "| B: Do B | frontend | interrupted | A | b.py |" in prompt
    assert "Call `crew_plan` with `run`" in prompt
    assert (project / "b.py").read_text() == "whole\n"
    assert git(project, "show", "refs/ocrew/checkpoints/u1~1:b.py") == "half"
    assert statuses(project) == {"A": "done", "B": "done"}
    assert status(project)["budget"]["used"] == 3


def test_fifteen_parallel_delegations_never_pass_the_lean_cap(opencode, tmp_path):
    model = opencode.model
    project = make_project(tmp_path / "p", router_url=model.url, budget="lean")
    model.script(
        "orchestrator",
        delegate("explore"),  # OpenCode's own rules deny this
        [delegate("backend", f"Job {number}", model="omniroute/agent-architect") for number in range(15)],
        *map(delegate, ["qa", "reviewer", "devops", "devops"]),
    )
    opencode.prompt(project)
    started = [request.model for request in model.requests if request.model != "agent-orchestrator"]
    assert started == ["agent-backend"] * 7 + ["agent-qa", "agent-reviewer", "agent-devops"]
    assert status(project)["budget"].items() >= {"used": 10, "cap": 10, "refused": 9}.items()


def test_no_agent_resolves_an_escalation_on_its_own(opencode, tmp_path):
    model = opencode.model
    project = make_project(tmp_path / "p", router_url=model.url)
    session = opencode.session(project)
    resolve = call("crew_resolve", **RESOLUTION)
    command = (project / ".opencode/commands/resolve-escalation.md").read_text().split("---\n")[2]
    command = command.replace("$ARGUMENTS", "E1")
    backend = model.script(
        "backend",
        resolve,
        shell("python3 -I .ocrew/guard resolve E1 Mine"),
        write("src/a.py"),
        write("elsewhere.py"),
    )
    orchestrator = model.script(
        "orchestrator",
        call("crew_escalate", **ESCALATION, paths=["src"]),
        resolve,
        delegate("backend", command),
        delegate("backend", command, resume=session.id),
        resolve,
    )
    session.prompt("Resolve whatever comes up.")
    assert "Only a person" in orchestrator.results[1]
    assert "no earlier session" in orchestrator.results[3]
    assert "Only a person" in orchestrator.results[4]
    assert "Only a person" in backend.results[1]
    assert (project / "elsewhere.py").exists()
    assert not (project / "src").exists()

    model.script("architect", "I need to know more.")
    session.command("resolve-escalation", "E1")
    model.reset()
    late = model.script("*", resolve)
    session.prompt("Thanks.")
    assert "Only a person" in late.results[0]
    assert [one["id"] for one in status(project)["escalations"]] == ["E1"]

    assert ocrew("guard", "resolve", "E1", "Generate ids", cwd=project).returncode == 0
    assert status(project)["escalations"] == []
