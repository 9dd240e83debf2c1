"""Roles that a house adds, changes, renames and drops."""

import json
import re

import pytest
import yaml

from tests.house.samples import AWKWARD, DBA, HOUSE, typed
from tests.support.fleet import action, append, header, rule, run, snapshot, sync

AGENTS = ".opencode/agents"
BUILT_IN = [
    "orchestrator",
    "frontend",
    "backend",
    "research",
    "qa",
    "writer",
    "blogger",
    "reviewer",
    "devops",
]


def settings(project):
    return json.loads((project / ".ocrew/settings.json").read_text())


def test_a_new_role_is_a_full_member(project):
    house = typed(roles=[DBA], house_rules=[rule("dropdb *")], house_prompts=[{"text": "Money is in cents."}])
    assert sync(project, *house)[0] == 0
    dba, lead = project / AGENTS / "dba.md", project / AGENTS / "orchestrator.md"
    assert action(lead, "task", "dba") == "allow"
    # OpenCode lists each subagent to the orchestrator by this description.
    assert header(dba)["description"] == "Owns schemas and migrations"
    assert "agent-dba" in yaml.safe_load((project / ".ocrew/profiles.yml").read_text())["profiles"]
    assert "agent-dba" in header(project / "opencode.json")["provider"]["omniroute"]["models"]
    assert "dba" in settings(project)["roles"]
    assert re.search(r"---\nYou own the schema\.\n\n## How.*Money is in cents", dba.read_text(), re.DOTALL)
    paths = ["db/a.sql", "migrations/1.py", "app.py", ".ocrew/a.sql", ".forgejo/a.sql"]
    assert [action(dba, "edit", path) for path in paths] == ["allow"] * 2 + ["deny"] * 3
    explained = json.loads(run("explain", "dba", "bash", "dropdb shop", "-C", project, "--json")[1])
    assert '"action": "deny"' in json.dumps(explained)
    assert run("check", project)[0] == 0


def test_a_role_is_changed_and_another_dropped(project):
    changed = {"name": "writer", "tier": "reasoning", "edit": "./docs/", "description": AWKWARD}
    assert sync(project, *typed(roles=[changed, {"name": "blogger", "remove": True}]))[0] == 0
    writer = project / AGENTS / "writer.md"
    assert [action(writer, "edit", path) for path in ("docs/a.rst", "README.md")] == ["allow", "deny"]
    assert header(writer)["description"] == AWKWARD
    assert "agent-writer: {tier: reasoning" in (project / ".ocrew/profiles.yml").read_text()
    for path, data in snapshot(project).items():
        if not path.startswith((".ocrew/guard/", ".ocrew/allows/", ".copier-answers.yml")):
            assert b"blogger" not in data, path


def test_no_generated_file_names_a_role_that_was_renamed(project):
    roles = [{"name": name, "rename": f"r{number}"} for number, name in enumerate(BUILT_IN)]
    rules = [rule("ssh *", agents=["devops"]), rule("writer", tool="task", agents=["r0"])]
    assert sync(project, *typed(roles=roles, house_rules=rules))[0] == 0
    duties = [settings(project)[key] for key in ("lead", "researcher", "tester", "reviewer", "committer")]
    assert (duties, settings(project)["read_only"]) == (["r0", "r3", "r4", "r7", "r8"], ["r7"])
    assert action(project / AGENTS / "r8.md", "bash", "ssh x") == "deny"
    assert [action(project / AGENTS / "r0.md", "task", name) for name in ("r5", "r8")] == ["deny", "allow"]
    for path, data in snapshot(project).items():
        if path.startswith((AGENTS, ".opencode/commands", "opencode.json", "AGENTS.md", ".ocrew/profiles")):
            assert not re.findall(rb"\b(orchestrator|reviewer|devops|qa|blogger)\b", data), path
    assert run("check", project)[0] == 0


def test_hand_edits_follow_a_role_through_its_names(project):
    append(project / AGENTS / "qa.md", "Ours.\n")
    for name in ("tester", "checker", "qa"):
        assert sync(project, *typed(roles=[{"name": "qa", "rename": name}]))[0] == 0
        assert [path.stem for path in (project / AGENTS).iterdir() if "Ours." in path.read_text()] == [name]


@pytest.mark.parametrize(
    "roles",
    [
        [{"name": "devops", "remove": True}, {"name": "shipper", "like": "devops"}],
        [{"name": "shipper", "like": "backend", "duties": ["commit"]}],
    ],
    ids=["as the heir", "by claiming it"],
)
def test_a_duty_and_its_tool_pass_to_another_role(project, roles):
    assert sync(project, *typed(roles=roles))[0] == 0
    holders = [path.stem for path in (project / AGENTS).iterdir() if action(path, "crew_git", "*") == "allow"]
    assert holders == [settings(project)["committer"]] == ["shipper"]


def test_being_like_a_role_gives_none_of_its_duties(project):
    roles = [{"name": "sre", "like": "devops"}, {"name": "auditor", "like": "reviewer"}]
    assert sync(project, *typed(roles=[*roles, {"name": "research", "remove": True}]))[0] == 0
    assert action(project / AGENTS / "sre.md", "crew_git", "*") == "deny"
    assert action(project / AGENTS / "auditor.md", "crew_review", "*") == "deny"
    assert (settings(project)["read_only"], settings(project)["researcher"]) == (["reviewer", "auditor"], "")


def test_a_whole_house_passes_check(project):
    assert sync(project, *typed(**HOUSE))[0] == 0
    status, output = run("check", project)
    assert status == 0, output


def gone(name):
    return {"name": name, "remove": True}


@pytest.mark.parametrize(
    ("roles", "cause"),
    [
        ([gone("reviewer")], "nobody takes over the duty `review`"),
        ([gone("devops")], "nobody takes over the duty `commit`"),
        ([gone("qa")], "nobody takes over the duty `test`"),
        ([gone("orchestrator")], "nobody takes over the duty `lead`"),
        ([gone("qa"), {"name": "a", "like": "qa"}, {"name": "b", "like": "qa"}], "several roles"),
        ([{"name": "backend", "duties": ["review"]}], "backend cannot review"),
        ([{"name": "reviewer", "edit": ["*"]}], "reviewer cannot review"),
        ([{"name": "backend", "duties": ["lead"]}], "only one can"),
        ([{"name": "boss", "like": "orchestrator"}], "only one can"),
        ([{"name": "qa", "rename": "writer"}], "another role has that name"),
        ([gone("bloger")], "there is no role bloger"),
        ([{"name": "bakend", "tier": "fast"}], "bakend is a new role"),
        ([DBA | {"like": "dba"}], "like names no role"),
        ([DBA | {"name": "../dba"}], "name must be"),
        ([DBA | {"name": ["dba"]}], "name must be"),
        ([{"like": "qa"}], "name must be"),
        ([DBA | {"name": "build"}], "reserved"),
        ([DBA | {"description": "two\nlines"}], "one line"),
        ([DBA | {"edit": ["*.{sql,py}"]}], "one rule for each name"),
        ([DBA | {"edit": None}], "edit must be a list"),
        ([DBA | {"tier": "best"}], "tier must be"),
        ([DBA | {"model": "x"}], "unknown key model"),
        ([{"name": "blogger", "remove": "yes"}], "true or false"),
        (["dba"], "must be a map"),
    ],
)
def test_a_crew_that_could_not_work_is_refused(tmp_path, roles, cause):
    status, output = run("new", tmp_path / "p", *typed(roles=roles))
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert cause in output
