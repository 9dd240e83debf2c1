"""`explain` and `check` count what the crew's plugin does to the agents, and a person's `ocrew guard off`."""

import itertools
import shutil

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.personal import opt_out
from ocrew_guard.rules.evaluation import Rule, decide
from ocrew_sync.permissions.defaults import tool_on
from ocrew_sync.permissions.explanation import view_of
from ocrew_sync.permissions.sources import read_sources
from tests.check.repos import agent, findings, put, repo, report, run
from tests.check.test_differential import real_agents
from tests.support.model import Model
from tests.support.opencode import OpenCode, provider_config
from tests.support.projects import make_project
from tests.support.tools import free_port

HOUSE = [
    {"tool": "bash", "pattern": "docker push*", "action": "deny"},
    {"tool": "read", "pattern": "?", "action": "deny"},
    {"tool": "notes_purge", "action": "deny"},
]
SERVER = {"type": "local", "command": ["true"], "enabled": False}
PERSONAL = {
    "mcp": {"notes": SERVER, "web": SERVER},
    "permission": {"notes_send": "ask", "notes_wipe": "deny"},
}
HELPER = agent("mode: primary\npermission:\n  bash: allow")
TOOLS = ("notes_find", "notes_send", "notes_wipe", "notes_purge", "readme_find", "crew_git", "webfetch")
CALLS = [
    *((tool, "*") for tool in TOOLS),
    *(("bash", command) for command in ("ls", "docker push", "git commit -m x")),
    *(("task", name) for name in ("backend", "general")),
    *itertools.product(("read", "edit"), ("x", "docs/a.txt", "app/docs/a.txt", "app/AGENTS.md", "app/.env")),
]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin") / "app"
    return make_project(folder, house_rules=HOUSE, router_url=f"http://127.0.0.1:{free_port()}")


@pytest.fixture
def project(fresh, tmp_path, monkeypatch):
    """It lies in a subfolder of its repository."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    put(tmp_path / "home/.config/opencode", {"opencode.json": PERSONAL, "agents/helper.md": HELPER})
    return shutil.copytree(fresh, repo(tmp_path / "top", {}) / "app", ignore=shutil.ignore_patterns(".git"))


def outcome(project, *words):
    answer = report(project, "explain", *words)
    assert not answer["differs"]
    return answer["outcome"]


def switch_off(project):
    opt_out.switch(Project(str(project)), off=True)


def test_the_persons_agents_keep_their_mcp_tools(project):
    for name in ("build", "plan", "helper"):
        assert [outcome(project, name, tool) for tool in TOOLS[:6]] == [
            *("allow", "ask", "deny", "deny", "allow", "deny")
        ]
    assert outcome(project, "backend", "notes_find") == outcome(project, "general", "notes_find") == "deny"
    assert findings(project) == []


def test_a_servers_tool_is_no_misspelling(project):
    assert outcome(project, "build", "web_search") == "allow"
    assert "Did you mean websearch?" in run(project, "explain", "build", "web_search", "--no-global").err


def test_house_denies_hold_only_while_the_plugin_adds_them(project):
    assert outcome(project, "helper", "bash", "docker push") == "deny"
    (project / ".opencode/plugins/ocrew.js").unlink()
    assert outcome(project, "helper", "bash", "docker push") == "allow"


def test_after_guard_off_there_is_no_crew(project):
    switch_off(project)
    for name in ("helper", "build"):
        assert outcome(project, name, "bash", "docker push && git commit") == "allow"
    assert "off in this clone" in run(project, "explain", "backend", "bash", "ls").err
    callers = run(project, "explain", "--who", "bash", "docker push")
    assert "helper" in callers.out and "off in this clone" in callers.err
    assert outcome(project, "backend", "bash", "docker push", "--no-global") == "deny"
    assert findings(project) == []


def test_in_a_subfolder_a_crews_paths_count_from_the_project(project):
    assert outcome(project, "writer", "edit", "docs/a.txt") == "allow"
    assert outcome(project, "writer", "edit", "../docs/a.txt") == "deny"


def test_without_the_sandbox_a_command_can_push(project):
    put(project, {".ocrew/local/settings.json": {"sandbox": {"mode": "off"}}})
    (agents,) = (one["agents"] for one in report(project, "explain", "--matrix")["projects"])
    assert (agents["backend"]["push"]["level"], agents["writer"]["secrets"]["level"]) == ("indirect", "no")
    assert report(project, "explain", "reviewer", "bash", "echo x > a.py")["guard"] is None


def test_sync_does_not_count_on_the_catch_all_that_the_plugin_lifts(project):
    config = project / "opencode.json"
    config.write_text(config.read_text().replace('"notes_purge": "deny"', '"notes_other": "deny"'))
    assert outcome(project, "build", "notes_purge") == "allow"
    (synced,) = report(project, "sync", "--check")["projects"]
    assert {"build", "plan"} == {breach["agent"] for breach in synced["proof"]["breaches"]}


def decisions(major, rules_by_agent):
    return {
        (name, tool, text): decide(rules, tool_on(major, tool), text).action
        for name, rules in rules_by_agent.items()
        for tool, text in CALLS
    }


@pytest.mark.slow
@pytest.mark.parametrize("major", [1, 2])
def test_real_opencode_has_the_same_rules_with_the_crew_and_without(major, project, tmp_path):
    with Model(major) as model, OpenCode(major, tmp_path / "home", model) as opencode:
        put(opencode.home, {".config/opencode/opencode.json": PERSONAL | provider_config(model)})
        for _ in ("on", "off"):
            real = real_agents(opencode, project, "helper")
            (setup,) = view_of(read_sources(project, personal=True), major).setups
            ours = {name: one.with_path_prefix(setup.path_prefix).rules for name, one in setup.agents.items()}
            theirs = {name: [Rule(*rule) for rule in rules] for name, (_, rules) in real.items()}
            assert decisions(major, theirs) == decisions(major, ours)
            opencode.reset()
            switch_off(project)
