"""The crew's invariants, and the guard in `explain`."""

import shutil

import pytest

from ocrew_sync.checks.catalog import CHECKS
from tests.check.repos import agent, findings, put, report, run
from tests.support.projects import make_project
from tests.support.released import project_from_0_1_0

HOUSE = [
    {"tool": "bash", "pattern": "npm *", "action": "deny"},
    {"agents": ["backend"], "tool": "edit", "pattern": "migrations/*", "action": "deny"},
    {"tool": "webfetch", "action": "deny"},
]
# The agent, a rule put last in its file, the check, and the call that shows the fault.
BREAKS = [
    ("backend", '"b*": {"git commit *": allow}', "crew-git", "bash git commit -m x"),
    ("devops", '"b*": {"git add *": allow}', "crew-git", "bash git add"),
    ("qa", "crew_git: allow", "crew-git", "crew_git"),
    ("backend", "crew_review: allow", "crew-review", "crew_review"),
    ("orchestrator", 'edit: {"lib/*": allow}', "crew-edits", "edit lib/main.py"),
    ("writer", '"e*t": {"*.json": allow}', "crew-edits", "edit x.json"),
    ("reviewer", 'edit: {"notes.md": allow}', "crew-edits", "edit notes.md"),
    ("qa", '"e*t": {"*.rs": allow}', "crew-edits", "edit x.rs"),
    ("research", 'bash: {"curl *": allow}', "crew-shell", "bash curl"),
    ("backend", "task: allow", "crew-delegation", "task"),
    ("orchestrator", '"ta*": {build: allow}', "crew-delegation", "task build"),
    ("writer", '"e*t": {"*.md": allow}', "crew-protected", "edit .opencode/agents/new.md"),
    ("frontend", '"r*d": allow', "crew-secrets", "read .env"),
    ("backend", "webfetch: ask", "crew-ask", "webfetch"),
    ("blogger", '"n*": allow', "crew-default-deny", "new_tool"),
]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("crew") / "project")


@pytest.fixture
def project(fresh, tmp_path):
    return shutil.copytree(fresh, tmp_path / "project", symlinks=True)


def add_rule(project, name, rule):
    path = project / f".opencode/agents/{name}.md"
    header, _, body = path.read_text().partition("\n---\n")
    path.write_text(f"{header}\n  {rule}\n---\n{body}")
    return str(path.relative_to(project)), header.count("\n") + 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "answers",
    [
        {},
        {
            "stack": ["python", "node", "go", "rust"],
            "forge_url": "https://forge.example",
            "house_rules": HOUSE,
        },
        {"stack": ["other"], "test_command": "./ci.sh 'a b' && make check | tee log", "fallback_model": ""},
        {"direct_models": dict.fromkeys(("reasoning", "standard", "fast", "review"), "anthropic/claude")},
    ],
)
def test_a_fresh_project_has_no_finding(tmp_path, answers):
    project = make_project(tmp_path / "project", **answers)
    assert findings(project) == []
    assert findings(project, "--unattended") == []


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rule", "check", "call"), BREAKS)
def test_broken_invariant_is_shown_by_a_call(project, name, rule, check, call):
    place = add_rule(project, name, rule)
    (finding,) = (one for one in findings(project) if one["id"] == check)
    assert (finding["file"], finding["line"]) == place
    assert f"`{call}" in finding["message"]


def test_every_invariant_has_a_case():
    assert {row[2] for row in BREAKS} | {"crew-incomplete"} == {name for name in CHECKS if "crew-" in name}


def test_missing_parts_are_found(project):
    (project / ".opencode/plugins/ocrew.js").unlink()
    (project / ".opencode/agents/qa.md").unlink()
    missing = {one["file"] for one in findings(project) if one["id"] == "crew-incomplete"}
    assert missing == {".opencode/plugins/ocrew.js", ".opencode/agents/qa.md"}
    assert report(project, "explain", "reviewer", "bash", "echo x > a")["guard"] is None


def test_ordinary_hand_edits_and_a_waiver_pass(project):
    add_rule(project, "backend", "webfetch: allow")
    add_rule(project, "qa", '"e*t": {"fixtures/*.json": allow}')
    add_rule(project, "writer", 'bash: {"vale *": allow} # ocrew-waive crew-shell: lints prose')
    assert findings(project) == []


def test_the_guard_is_enough_for_the_owners_own_agents(project):
    put(project, {".opencode/agents/mine.md": agent('permission: {"*": allow, edit: {".opencode/*": ask}}')})
    assert findings(project) == []
    (project / ".opencode/plugins/ocrew.js").unlink()
    assert {"crew-git", "crew-protected", "crew-secrets"} <= {one["id"] for one in findings(project)}


def test_only_devops_can_push(fresh):
    (agents,) = (one["agents"] for one in report(fresh, "explain", "--can", "push")["projects"])
    assert {name: row["push"]["level"] for name, row in agents.items()} == {
        "devops": "yes",
        "orchestrator": "delegated",
    }


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("build", "bash", "git -C . commit -m x"), "write git"),
        (("reviewer", "bash", "echo x > a.py"), "read-only"),
        (("backend", "bash", "cat .env"), "secret"),
        (("backend", "bash", "echo x > AGENTS.md"), "protected"),
        (("backend", "edit", "agents.md"), "protected"),
        (("backend", "edit", "server.pem"), "secret"),
        (("backend", "edit", "src/a.py"), None),
        (("reviewer", "bash", "git diff 2> /dev/null"), None),
    ],
)
def test_explain_says_when_the_guard_still_refuses(fresh, call, reason):
    answer = report(fresh, "explain", *call)
    assert answer["action"] == "allow"
    assert reason in answer["guard"] if reason else answer["guard"] is None


def test_the_guard_makes_the_rules_see_through_a_symlink(project):
    (project / "link.md").symlink_to("src/a.py")
    assert report(project, "explain", "writer", "edit", "link.md")["action"] == "deny"


def test_no_code_of_the_project_runs(project):
    trap = f"open({str(project / 'ran')!r}, 'w')\n"
    put(project, dict.fromkeys((".ocrew/guard/__main__.py", ".ocrew/guard/__init__.py"), trap))
    for arguments in (["check", "--fix"], ["explain"], ["explain", "backend", "bash", "touch ran"]):
        assert run(project, *arguments).status == 0
    assert not (project / "ran").exists()


def test_an_unedited_project_from_0_1_0_has_no_findings(tmp_path):
    assert findings(project_from_0_1_0(tmp_path)) == []
