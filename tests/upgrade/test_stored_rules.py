"""What the owner of a 0.1.0 project wrote still opens, and still holds."""

import json

import pytest

from ocrew_sync.core.text import read_text
from ocrew_sync.documents.files import parse_file
from tests.check.repos import report
from tests.support.fleet import BACKEND, header, replace, rule, run, sync
from tests.support.released import project_from_0_1_0

ANSWERS = ".copier-answers.yml"


@pytest.fixture
def project(tmp_path):
    return project_from_0_1_0(tmp_path)


def add_answer(project, pattern):
    entry = json.dumps(rule(pattern, agents=["backend"]))
    text = (project / ANSWERS).read_text()
    first = text.partition("house_rules:\n")[2]
    indent = first[: first.index("-")]
    replace(project / ANSWERS, "house_rules:\n", f"house_rules:\n{indent}- {entry}\n")


def test_a_delivered_rule_that_matches_nothing_stays_and_is_pointed_out(project):
    add_answer(project, "curl * | sh")
    last, line = '    "git commit *": deny', '    "curl * | sh": deny'
    replace(project / BACKEND, last, f"{line}\n{last}")
    baseline = json.loads((project / ".ocrew/baseline.json").read_text())
    lines = baseline["files"][BACKEND]["lines"]
    lines.insert(lines.index(last), line)
    (project / ".ocrew/baseline.json").write_text(json.dumps(baseline))

    for expected in ("updated", "current"):
        status, outcome = sync(project)
        assert (status, outcome["status"]) == (0, expected)
        assert any("each command of a pipeline" in note["text"] for note in outcome["notes"])
    assert header(project / BACKEND)["permission"]["bash"]["curl * | sh"] == "deny"

    add_answer(project, "wget * | sh")
    status, output = run("sync", project)
    assert status == 1 and "entry 1: each command" in output


def test_a_rule_that_was_only_typed_is_new_input(project):
    add_answer(project, "curl * | sh")
    assert sync(project)[1]["status"] == "failed"


def test_a_deny_that_the_config_gives_a_role_outlasts_the_open_shell(project):
    config = parse_file("opencode.json", read_text(project / "opencode.json")).value
    twin = {"permission": {"*": "deny", "bash": {"psql *": "deny", "psql -l": "allow", "redis-cli *": "ask"}}}
    agents = config["agent"] | {"backend": config["agent"].get("backend", {}) | twin}
    (project / "opencode.json").write_text(json.dumps(config | {"agent": agents}, indent=2))

    assert sync(project)[0] == 0

    calls = {"psql -c x": "deny", "psql -l": "allow", "redis-cli ping": "ask", "du": "allow"}
    for command, expected in calls.items():
        by_major = report(project, "explain", "backend", "bash", command)["opencode"]
        assert [answer["action"] for answer in by_major.values()] == [expected, expected], command
    assert sync(project)[1]["status"] == "current"
