import json

import pytest
import yaml

from ocrew_sync.documents.jsonc import parse_jsonc
from ocrew_sync.permissions.calls import judge
from ocrew_sync.permissions.layers import load
from ocrew_sync.permissions.sources import read_sources
from tests.adoption.repos import lay_out
from tests.support.fleet import BACKEND, action, house, rule, run, snapshot, sync
from tests.support.model import shell, write
from tests.support.opencode import provider_config
from tests.support.projects import git

OWNERS = {
    "pyproject.toml": "",
    "uv.lock": 'name = "pytest"',
    "web/package.json": '{"scripts": {"test": "vitest"}}',
    "README.md": "# Ours\n",
    "AGENTS.md": "# Ours\r\n\r\nUse tabs.",
    ".gitignore": ".env\n/dist\n",
    ".forgejo/workflows/deploy.yml": "on: push\n",
    "opencode.jsonc": """{
\t// ours
\t"share": "manual",
\t"permission": {"bash": {"rm *": "deny"}},
\t"mcp": {"docs": {"type": "local", "command": ["docs"], "enabled": false}},
\t"agent": {"helper": {"mode": "subagent", "permission": {"edit": "deny"}},},
}
""",
    ".opencode/agent/dba.md": '---\nmode: all # ours\npermission:\n  bash:\n    "psql *": ask\n---\nSQL.\n',
    ".opencode/agents/critic.md": "---\nmode: all\ntools:\n  write: false\n  bash: false\n---\nRead.\n",
    ".opencode/agents/bare.md": "No header at all.\n",
    ".opencode/agents/strict.md": '---\npermission:\n  "*": deny\n  read: allow\n---\nRead.\n',
}
CALLS = [
    ("edit", "a.py"),
    ("bash", "ls"),
    ("bash", "rm a"),
    ("bash", "psql x"),
    ("read", "a"),
    ("read", ".env"),
]
CALLS += [("webfetch", "*"), ("docs_search", "*"), ("own_tool", "*"), ("task", "dba")]


@pytest.fixture
def repo(tmp_path):
    return lay_out(tmp_path / "repo", OWNERS)


def access(root):
    setups = [load(read_sources(root), major) for major in (1, 2)]
    return {
        (setup.major, name, call): judge(setup, setup.agents[name], *call).action
        for setup in setups
        for name in ("helper", "dba", "critic", "bare", "strict", "build", "plan", "general", "explore")
        for call in CALLS
        # Where the major versions' own defaults differ, OpenCode 1's are written out.
        if (setup.major, name, call[1]) not in [(2, "general", "dba"), (2, "explore", ".env")]
    }


def is_kept_in(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@pytest.mark.slow
def test_adopt_keeps_every_byte_and_every_agents_access(repo):
    git(repo, "remote", "add", "origin", "https://me:secret@forge.example.test/team/shop.git")
    before, had = snapshot(repo), access(repo)
    status, preview = run("adopt", repo, "--dry-run")
    assert (status, snapshot(repo)) == (0, before)
    assert "commit, tag, push" in preview
    assert "AGENTS.md" in preview
    assert "kept your share: manual" in preview

    assert run("adopt", repo)[0] == 0
    after = snapshot(repo)
    assert [path for path in before if not is_kept_in(before[path], after[path])] == []
    assert after[".opencode/agents/strict.md"] == before[".opencode/agents/strict.md"]
    assert access(repo) == had
    assert "opencode.json" not in after
    assert b"\n" not in after["AGENTS.md"].replace(b"\r\n", b"")
    assert not any(b"secret@" in data for data in after.values())
    config = parse_jsonc(after["opencode.jsonc"].decode(), "config").value
    assert list(config["permission"]) == ["*", "bash"]
    assert list(config["mcp"]) == ["forge", "docs"]
    answers = yaml.safe_load(after[".copier-answers.yml"])
    assert answers["stack"] == ["python", "node"]
    assert answers["test_command"] == "uv run pytest && (cd web && npm test)"
    assert (answers["forge_url"], answers["forge_repo"]) == ("https://forge.example.test", "team/shop")

    assert run("adopt", repo)[0] == run("sync", repo)[0] == 0
    assert snapshot(repo) == after
    assert sync(repo, house(rule("npm owner*")))[0] == 0
    assert action(repo / BACKEND, "bash", "npm owner") == action(repo / BACKEND, "bash", "rm a") == "deny"


def test_undo_restores_files_and_hooks(repo):
    hook = repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\n# ours\n")
    hook.chmod(0o755)
    before = snapshot(repo)
    run("adopt", repo)
    assert sync(repo, "--undo")[1]["status"] == "skipped"
    assert run("adopt", repo, "--undo")[0] == 0
    assert snapshot(repo) == before
    assert hook.read_text() == "#!/bin/sh\n# ours\n"
    assert git(repo, "status", "-s", "--ignored") == ""


@pytest.mark.slow
@pytest.mark.parametrize(
    "owners",
    [
        {".opencode/agents/reviewer.md": "---\nmode: subagent\n---\nOur own words.\n"},
        {".opencode/agent/reviewer.md": "---\nmode: subagent\n---\nOur own words.\n"},
        {"opencode.json": '{"agent": {"reviewer": {"prompt": "Our own words."}}}'},
    ],
)
def test_the_crews_role_gives_way_to_an_agent_of_the_owners(tmp_path, owners):
    repo, [file] = lay_out(tmp_path / "repo", owners), owners
    before = snapshot(repo)
    status, output = run("adopt", repo)
    assert (status, "the crew's is crew-reviewer" in " ".join(output.split())) == (0, True)
    house_file = tmp_path / "house.yml"
    house_file.write_text(
        "roles: [{name: reviewer, prompt: Check the logs too.}, {name: dba, like: backend}]"
    )
    assert sync(repo, "--house", house_file)[0] == sync(repo)[0] == 0

    assert "Our own words." in (repo / file).read_text()
    assert "Check the logs too." in (repo / ".opencode/agents/crew-reviewer.md").read_text()
    locks = json.loads((repo / "opencode.json").read_text())["agents"]
    assert ("crew-reviewer" in locks, "reviewer" in locks) == (True, False)
    assert run("remove", repo)[0] == 0
    assert snapshot(repo) == before


def test_what_cannot_be_merged_stops_it_before_any_write(tmp_path):
    repo = lay_out(tmp_path, {"opencode.json": '{\n"a" 1}'})
    before = snapshot(repo)
    status, output = run("adopt", repo)
    assert (status, snapshot(repo)) == (2, before)
    assert "opencode.json:2: invalid JSON" in output


def test_claude_md_keeps_reaching_the_agents(tmp_path):
    run("adopt", lay_out(tmp_path, {"CLAUDE.md": "Ours.\n"}))
    assert "CLAUDE.md" in json.loads((tmp_path / "opencode.json").read_text())["instructions"]


def test_the_owners_agent_still_works_in_opencode(opencode, tmp_path):
    config = provider_config(opencode.model)
    [(provider, entry)] = config["provider"].items()
    model = next(iter(entry["models"]))
    agent = f"---\nmode: primary\nmodel: {provider}/{model}\n---\nOurs.\n"
    repo = lay_out(tmp_path, {"opencode.json": json.dumps(config), ".opencode/agent/ours.md": agent})
    assert run("adopt", repo, "-d", f"router_url={opencode.model.url}")[0] == 0
    opencode.model.script("*", write("a.txt", "x"), shell("touch b.txt"), write(".opencode/agent/c.txt", "x"))
    opencode.prompt(repo, "Go.", agent="ours")
    assert sorted(path.name for path in repo.rglob("?.txt")) == ["a.txt", "b.txt"]


def test_house_denies_bind_opencodes_agents_and_take_nothing_else(tmp_path):
    run("adopt", lay_out(tmp_path, {"opencode.json": "{}"}))
    sync(
        tmp_path, house(rule("terraform *"), {"tool": "webfetch", "action": "deny"}), "--resolve", "template"
    )
    setup = load(read_sources(tmp_path), 1)
    assert setup.fatal is None
    for agent in (setup.agents[name] for name in ("build", "plan", "general")):
        calls = [("bash", "terraform apply"), ("webfetch", "*"), ("bash", "git log")]
        assert [judge(setup, agent, *call).action for call in calls] == ["deny", "deny", "allow"]


@pytest.mark.slow
def test_global_denies_keep_holding_and_global_agents_need_no_warning(repo, tmp_path, monkeypatch):
    personal = {"opencode.json": '{"permission": {"bash": {"dd *": "deny"}}}', "agents/mine.md": "Mine."}
    monkeypatch.setenv("XDG_CONFIG_HOME", str(lay_out(tmp_path / "config/opencode", personal).parent))
    assert "mine is defined outside" not in run("adopt", repo)[1]
    setup = load(read_sources(repo, personal=True), 1)
    assert [judge(setup, setup.agents["dba"], "bash", call).action for call in ("dd x", "ls")] == [
        "deny",
        "allow",
    ]
