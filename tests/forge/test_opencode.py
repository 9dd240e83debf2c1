"""Real OpenCode, the real guard and `ocrew mcp` against each forge. Only the model is scripted."""

import json
import subprocess

import pytest

from ocrew.forge.location import HOME_VARIABLES
from tests.forge.clones import Clone, only_on
from tests.support.model import Model, call, delegate, write
from tests.support.opencode import OpenCode, wait_until
from tests.support.projects import git, make_project

TASK = {
    "id": "T1",
    "owner": "backend",
    "title": "Add the cart",
    "paths": ["cart.py"],
    "acceptance": "It sums",
}
PLAN = {"goal": "A cart", "strategy": "serial", "reason": "One file", "tasks": [TASK]}
DESIGN = dict.fromkeys(
    ("target", "modules", "data", "contracts", "migrations", "tests", "pull_requests", "escalate_when"),
    "Keep it in one module.",
)
ESCALATION = {
    **dict.fromkeys(("context", "assumption", "found", "code"), "Prices are floats."),
    "title": "Money type",
    "area": "persistence",
    "options": ["Cents", "Decimal"],
    "question": "Which type?",
}
DECISION = {"escalation": "E1", "decision": "Use cents.", "reason": "Exact.", "resume": "T1"}


def forge_tools(script):
    return {name.removeprefix("forge_") for name in script.tools if name.startswith("forge_")}


@only_on("gitea", "enterprise")
def test_the_server_delivers_the_last_event_as_it_is_stopped(clone):
    for number, stop in enumerate((lambda server: server.stdin.close(), subprocess.Popen.terminate), 1):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(["ocrew", "mcp"], cwd=clone.root, text=True, **pipes) as server:
            print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
            assert json.loads(server.stdout.readline())["id"] == 1
            clone.publish("escalation", f"e{number}", "Last words")
            stop(server)
            assert server.wait(60) == 0
        assert len(clone.issues()) == number


@pytest.mark.parametrize(("major", "host"), [(1, "gitea"), (2, "github")], indirect=["host"])
def test_an_epic_becomes_a_pull_request_by_way_of_another_clone(major, host, tmp_path):
    env = {host.token_variable: host.token, HOME_VARIABLES[host.kind]: host.url}
    with Model(major) as model, OpenCode(major, tmp_path / "home", model, env) as opencode:
        answers = {
            "router_url": model.url,
            "forge": host.kind,
            "forge_url": host.url,
            "test_command": "test -s cart.py",
        }
        first = Clone.pushed(make_project(tmp_path / "first", **answers), host, host)
        first.api("POST", "/issues", title="Shopping", body="People want a cart.")

        architect = model.script(
            "architect", call("forge_issue_read", number=1), call("crew_plan", **PLAN, design=DESIGN, epic=1)
        )
        opencode.session(first.root).command("plan-epic", "1")
        assert "People want a cart." in architect.results[0]
        assert "Plan recorded" in architect.results[1]
        wait_until(lambda: first.blockers(1) == [2])
        assert "Keep it in one module." in first.issues()[1]["body"]

        second = tmp_path / "second"
        git(tmp_path, "clone", "-q", *host.git_options(), f"{host.url}/{first.name}.git", second)
        orchestrator = model.script(
            "orchestrator",
            call("forge_issue_read", number=2),
            call("crew_plan", **PLAN, issue=2),
            delegate("backend", "Task: T1"),
        )
        backend = model.script(
            "backend", call("forge_comment", number=2, body="Not mine."), call("crew_escalate", **ESCALATION)
        )
        session = opencode.session(second).command("implement-plan", "2")
        assert "Add the cart" in orchestrator.results[0] and "cart.py" in orchestrator.results[0]
        wait_until(lambda: first.blockers(2) == [3])
        assert first.issues()[3]["title"] == "[ESCALATION] Money type"
        assert not any("Not mine." in comment for comment in first.comments(2))

        model.script("architect", call("crew_resolve", **DECISION))
        session.command("resolve-escalation", "E1")
        wait_until(lambda: first.issues()[3]["state"] == "closed")
        assert "Use cents." in first.comments(3)[0]

        model.script(
            "orchestrator",
            delegate("backend", "Task: T1"),
            call("crew_test"),
            delegate("reviewer", "Review."),
            delegate("devops", "Hand over."),
        )
        report = "DONE: Added.\nBy hand: Add a hat"
        model.script("backend", write("cart.py", "total = 0\n"), report)
        reviewer = model.script("reviewer", call("crew_review", verdict="approve", summary="Sound."))
        devops = model.script(
            "devops",
            call("crew_git", action="branch", name="cart"),
            call("crew_git", action="commit", message="Add the cart"),
            call("crew_git", action="push"),
            call("forge_pr_open", title="Add the cart", summary="In cents.", by_hand=["Pay"]),
        )
        session.command("implement-plan", "2")
        assert devops.results[3].endswith(first.issues()[4]["html_url"]), devops.results

    body = first.issues()[4]["body"]
    assert "- Closes #2\n- Epic: #1\n- Escalation: #3 (decided)" in body
    assert "| passed | approved |" in body and "`test -s cart.py`" in body and "review: Sound." in body
    assert "- [ ] Pay\n- [ ] Add a hat" in body
    assert len(first.issues()) == 4
    assert forge_tools(backend) == {"issue_read"}
    for tool, holder in (("issue_update", orchestrator), ("pr_review", reviewer), ("pr_open", devops)):
        assert [one for one in (orchestrator, reviewer, devops) if tool in forge_tools(one)] == [holder]
    assert not any(host.token in str(request.body) for request in model.requests)
