import json
import os
import shutil

import pytest

from ocrew_sync.documents.jsonc import parse_jsonc
from tests.adoption.repos import adopted, clone_of, lay_out, removed, write_files
from tests.commands.test_adopt import OWNERS
from tests.support.fleet import BACKEND, append, commit_all, header, house, replace, rule, run, snapshot, sync
from tests.support.projects import git
from tests.support.released import project_from_0_1_0, repo_adopted_by_0_1_0

SHAPES = {
    "plain": {"go.mod": "module x\n"},
    "agents": OWNERS,
    "one line": {
        "opencode.json": '{"$schema":"https://opencode.ai/config.json","permission":"ask","mcp":{}}'
    },
    "empty files": {"opencode.json": "{}", "AGENTS.md": "", ".gitignore": ""},
    "windows": {
        "opencode.json": '\ufeff{\r\n    "enabled_providers": ["a"],\r\n    "tools": {"bash": false}\r\n}',
        ".gitignore": "\ufeff*.js\r\n.env*\r\n!.env.ci",
        "CLAUDE.md": "Ours.\r\n",
    },
}
LATER = (
    house(rule("terraform *"), rule("vault/*", tool="read")),
    "-dmcp=[{name: wiki, url: 'https://wiki.example.test', agents: [research]}]",
    "-dhouse_files=[{path: .opencode/skills/release/SKILL.md, text: Tag it.}]",
    "-droles=[{name: tuner, like: backend}]",
)


@pytest.fixture
def repo(tmp_path):
    return lay_out(tmp_path / "repo", OWNERS)


def git_setup(root):
    return snapshot(root / ".git/hooks"), (root / ".git/config").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_adopted_synced_and_removed_is_byte_for_byte_as_it_was(tmp_path, shape):
    repo = lay_out(tmp_path / "repo", SHAPES[shape])
    write_files(repo, {".git/hooks/pre-commit": "#!/bin/sh\n# ours\n"})
    before, setup, names = snapshot(repo), git_setup(repo), sorted(os.listdir(repo))
    adopted(repo, "-d", "forge_url=https://forge.example.test")
    assert sync(repo, *LATER, "--commit")[0] == 0
    # A teammate's shallow clone has neither the history nor anything local to go by.
    clone = clone_of(repo, "--depth=1")

    crew = snapshot(repo)
    status, preview = run("remove", repo, "--dry-run")
    assert (status, "AGENTS.md" in preview, snapshot(repo)) == (0, True, crew)
    for root in (repo, clone):
        removed(root)
        assert (snapshot(root), sorted(os.listdir(root))) == (before, names)
    assert git_setup(repo) == setup
    assert list(repo.glob(".git/ocrew*")) == []
    assert run("remove", repo)[0] == 2


def test_what_the_owner_wrote_since_stays(repo):
    adopted(repo)
    append(repo / "AGENTS.md", "- Ask before you add a dependency.\r\n")
    replace(repo / ".gitignore", "/.ocrew/local/\n", "/.ocrew/local/\n*.tmp\n")
    append(repo / ".gitignore", "*.log\n")
    append(repo / BACKEND, "Prefer small functions.\n")
    append(repo / "WORKFLOW_STATE.md", "Ring the bank.\n")
    replace(repo / "opencode.jsonc", '"share": "manual",', '"share": "manual", "autoupdate": false,')
    replace(repo / ".opencode/agent/dba.md", '"psql *": ask', '"psql *": ask\n    "mysql *": deny')
    replace(repo / ".ocrew/settings.json", '"protected": [', '"protected": ["infra/*", ')
    write_files(repo, {".ocrew/local/hand-edits/a": "An old draft.", ".git/ocrew/saves/x/copies/1": "Lost?"})
    output = removed(repo)

    assert (repo / "AGENTS.md").read_bytes().split() == (
        b"# Ours Use tabs. - Ask before you add a dependency.".split()
    )
    assert (repo / ".gitignore").read_text() == OWNERS[".gitignore"] + "*.tmp\n*.log\n"
    config = OWNERS["opencode.jsonc"].replace('"manual",', '"manual", "autoupdate": false,')
    assert "".join((repo / "opencode.jsonc").read_text().split()).replace(",}", "}") == (
        "".join(config.split()).replace(",}", "}")
    )
    assert header(repo / ".opencode/agent/dba.md")["permission"] == {
        "bash": {"psql *": "ask", "mysql *": "deny"}
    }
    assert "Prefer small functions." in (repo / BACKEND).read_text()
    assert "model" not in header(repo / BACKEND)
    assert "backend.md: has your edits, so it stays" in output
    assert not (repo / ".ocrew").exists()
    kept = b"".join(snapshot(repo / ".git/ocrew-kept").values())
    assert all(text in kept for text in (b"Ring the bank.", b"infra/*", b"An old draft.", b"Lost?"))
    (copy,) = repo.glob(".git/ocrew-kept/*/.ocrew/settings.json")
    assert copy.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "deleted",
    [
        [".ocrew/guard", ".opencode/plugins", BACKEND],
        [".ocrew/baseline.json"],
        [".copier-answers.yml"],
        [".ocrew"],
        [".ocrew", ".opencode", ".forgejo", ".copier-answers.yml", "opencode.json", "AGENTS.md"],
    ],
)
def test_files_that_were_deleted_by_hand_do_not_stop_it(tmp_path, deleted):
    repo = lay_out(tmp_path, {"app.py": "", ".gitignore": "*.log\n", ".prettierrc": "{}\n"})
    before, setup = snapshot(repo), git_setup(repo)
    adopted(repo)
    for path in deleted:
        (shutil.rmtree if (repo / path).is_dir() else os.unlink)(repo / path)
    removed(repo)
    assert (snapshot(repo), git_setup(repo)) == (before, setup)


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_repository_that_0_1_0_adopted(tmp_path, upgraded):
    repo = repo_adopted_by_0_1_0(tmp_path)
    if upgraded:
        assert sync(repo, "--commit")[0] == 0
    removed(repo)
    assert git(repo, "diff", "before") == git(repo, "ls-files", "--others") == ""
    assert not any(b"ocrew" in data for data in git_setup(repo)[0].values())


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_shallow_clone_of_a_repository_that_0_1_0_adopted(tmp_path, upgraded):
    repo = repo_adopted_by_0_1_0(tmp_path)
    if upgraded:
        assert sync(repo, "--commit")[0] == 0
    # These repeat a default or a project-wide rule, but the owner wrote them.
    later = '---\npermission:\n  "*": allow\n  read: allow\n  bash:\n    "rm *": deny\n---\nMine.\n'
    write_files(repo, {".opencode/agents/later.md": later})
    commit_all(repo)
    clone = clone_of(repo, "--depth=1")
    removed(clone)
    git(repo, "checkout", "-q", "before")
    assert snapshot(clone / ".opencode") == snapshot(repo / ".opencode") | {"agents/later.md": later.encode()}
    configs = [parse_jsonc((root / "opencode.jsonc").read_text(), "config").value for root in (clone, repo)]
    assert configs[0] == configs[1]


def test_a_project_that_0_1_0_made_keeps_its_work(tmp_path):
    project = project_from_0_1_0(tmp_path)
    work = {path: data for path, data in snapshot(project).items() if path.startswith(("src/", "docs/"))}
    checkpoints = git(project, "for-each-ref", "refs/ocrew")
    removed(project)
    assert work.items() <= snapshot(project).items()
    assert git(project, "for-each-ref", "refs/ocrew") == ""
    git(project, "gc", "-q", "--prune=now")
    (bundle,) = project.glob(".git/ocrew-kept/*/checkpoints.bundle")
    git(project, "fetch", "-q", bundle, "refs/ocrew/*:refs/ocrew/*")
    assert git(project, "for-each-ref", "refs/ocrew") == checkpoints != ""
    assert git(project, "check-ignore", ".env") == ".env"
    assert "make deploy*" in (project / BACKEND).read_text()
    assert not any((project / path).exists() for path in (".ocrew", "opencode.json", ".opencode/plugins"))


def test_the_hooks_stay_while_another_project_of_the_repository_has_a_crew(tmp_path):
    repo = lay_out(tmp_path, {"api/go.mod": "module api\n", "web/package.json": "{}"})
    setup = git_setup(repo)
    assert run("adopt", repo / "api", repo / "web")[0] == 0
    commit_all(repo)
    git(repo, "update-ref", "refs/ocrew/checkpoints/u1", "HEAD")
    assert "the hooks stay" in removed(repo / "api")
    assert (repo / ".git/ocrew/check-claims").exists() and git(repo, "for-each-ref", "refs/ocrew")
    removed(repo / "web")
    assert not (repo / ".git/ocrew").exists()
    assert git(repo, "for-each-ref", "refs/ocrew") == ""
    assert git_setup(repo) == setup


def test_an_agent_cannot_remove_the_crew(repo, monkeypatch):
    adopted(repo)
    before = snapshot(repo)
    monkeypatch.setenv("OCREW_AGENT", "backend")
    status, output = run("remove", repo)
    assert (status, "Only a person" in output, snapshot(repo)) == (2, True, before)


def test_a_configuration_that_does_not_parse_stops_it_before_any_write(repo):
    adopted(repo)
    append(repo / "opencode.jsonc", "}")
    before = snapshot(repo)
    status, output = run("remove", repo)
    assert (status, "opencode.jsonc:" in output, snapshot(repo)) == (2, True, before)


def test_the_record_holds_none_of_the_owners_text(tmp_path):
    config = {"provider": {"acme": {"options": {"apiKey": "sk-ours-123"}}}}
    adopted(lay_out(tmp_path, {"opencode.json": json.dumps(config)}))
    assert [path for path, data in snapshot(tmp_path).items() if b"sk-ours" in data] == ["opencode.json"]
