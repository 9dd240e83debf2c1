import cProfile
import json
import pstats
import re

import copier
import pytest
import yaml

from tests.adoption.repos import adopted, clone_of, lay_out, removed, write_files
from tests.support.fleet import (
    BACKEND,
    action,
    append,
    commit_all,
    house,
    make_fork,
    rule,
    run,
    snapshot,
    sync,
)
from tests.support.model import delegate, write
from tests.support.opencode import provider_config
from tests.support.projects import git
from tests.support.released import repo_adopted_by_0_1_0


def ignored(repo, paths):
    write_files(repo, dict.fromkeys(paths, ""))
    listed = git(repo, "ls-files", "--others", "--ignored", "--exclude-standard").splitlines()
    for path in paths:
        (repo / path).unlink()
    return [path for path in paths if path in listed]


@pytest.mark.slow
@pytest.mark.parametrize(
    "rules",
    [
        {".gitignore": "settings.json\n*.js\n.env*\n!.env.ci\n"},
        {".gitignore": ".opencode/\nopencode.json\nnode_modules\nci/\n"},
        {".gitignore": "*\n!*/\n!.gitignore\n!*.go\n!*.md\n"},
        {".gitignore": ".*\n!.gitignore\n"},
        {".opencode/.gitignore": "plugins/\n*.md\n"},
        {".git/info/exclude": "AGENTS.md\n.opencode\n"},
    ],
)
def test_the_crew_reaches_a_clone_and_the_owners_rules_keep_their_meaning(tmp_path, rules):
    repo = lay_out(tmp_path / "repo", {"main.go": ""})
    write_files(repo, rules)
    owners = [".env.ci", "settings.json", "a/b.js", "dist/a.go", ".opencode/plugins/own.js", ".opencode/x.md"]
    before = ignored(repo, owners)
    adopted(repo)
    assert ignored(repo, owners) == before
    later = (
        "-dhouse_files=[{path: .opencode/skills/a/SKILL.md, text: A}]",
        "-droles=[{name: dba, like: backend}]",
    )
    assert sync(repo, *later)[0] == 0
    commit_all(repo)
    assert ignored(repo, owners) == before

    clone = clone_of(repo)
    assert snapshot(repo).keys() - snapshot(clone).keys() == {"WORKFLOW_STATE.md"}
    assert sync(clone)[1]["status"] == "current"


def test_a_private_configuration_stays_private_and_untouched(tmp_path):
    private = '{"provider": {"acme": {"options": {"apiKey": "sk-ours-123"}}}}'
    repo = lay_out(tmp_path / "repo", {".gitignore": "opencode.json\n", "opencode.json": private})
    adopted(repo)
    assert (repo / "opencode.json").read_text() == private
    files = snapshot(clone_of(repo))
    assert b"default_agent" in files["opencode.jsonc"]
    assert not any(b"sk-ours" in data for data in files.values())
    removed(repo)
    assert sorted(snapshot(repo)) == [".gitignore", "opencode.json"]


def test_only_files_that_are_of_use_are_added(tmp_path):
    repo = lay_out(tmp_path, {"api/README.rdoc": "= API\n"})
    adopted(repo / "api")
    assert sync(repo / "api", "-d", "forge=github")[0] == 0
    names = {path.name for path in (repo / "api").iterdir()}
    assert names & {"README.md", ".forgejo", ".github", ".prettierignore"} == set()


@pytest.mark.slow
def test_a_plain_sync_cures_what_0_1_0_adopted(tmp_path):
    repo = repo_adopted_by_0_1_0(tmp_path)
    assert ignored(repo, [".env.ci"]) == [".env.ci"]
    write_files(repo, {".pre-commit-config.yaml": "repos: []\n"})
    assert sync(repo)[0] == 0
    commit_all(repo)
    assert ignored(repo, [".env.ci", ".env.local"]) == [".env.local"]
    assert not (repo / "README.md").exists()
    exclude = yaml.safe_load((repo / ".pre-commit-config.yaml").read_text())["exclude"]
    assert re.search(exclude, ".ocrew/guard/source.txt")
    assert "/.ocrew/" in (repo / ".prettierignore").read_text()
    assert (clone_of(repo) / ".ocrew/profiles.yml").exists()
    assert sync(repo)[1]["status"] == "current"


@pytest.mark.slow
@pytest.mark.parametrize(
    "permission",
    [
        {"read": {"*.env.*": "deny"}},
        {"read": {"**/keys.json": "deny", "/tmp/*": "allow"}, "bash": {"curl *|*sh*": "deny"}},
        {"edit": {"/tmp/*": "allow"}},
        {"*": "allow", "bash": {"git *": "deny", "git status": "allow"}},
    ],
)
def test_check_finds_nothing_new(tmp_path, permission):
    repo = lay_out(tmp_path, {"opencode.json": json.dumps({"permission": permission})})

    def findings():
        found = json.loads(run("check", repo, "--json")[1])["findings"]
        return {(finding["id"], finding["file"]) for finding in found}

    before = findings()
    adopted(repo)
    assert findings() <= before


def test_a_role_that_a_house_brings_later_gives_way_too(tmp_path):
    own = {".opencode/agents/dba.md": "Our dba.\n", ".opencode/agents/devops.md": "Our devops.\n"}
    repo = lay_out(tmp_path / "repo", own)
    adopted(repo)
    write_files(tmp_path, {"house.yml": "roles: [{name: dba, like: backend}]"})
    assert sync(repo, "--house", tmp_path / "house.yml", "--commit")[0] == 0
    assert (sync(repo)[1]["status"], git(repo, "status", "-s")) == ("current", "")
    assert sorted(path.stem for path in repo.glob(".opencode/agents/crew-*")) == ["crew-dba", "crew-devops"]
    assert all(text in (repo / path).read_text() for path, text in own.items())


@pytest.mark.slow
def test_ten_times_the_owners_rules_is_at_most_ten_times_the_work(tmp_path):
    def calls(rules):
        commands = {f"tool{number} *": ("deny", "allow")[number % 2] for number in range(rules // 2)}
        paths = {f"*secret{number}.txt": "deny" for number in range(rules // 2)}
        config = json.dumps({"permission": {"bash": commands, "read": paths}}, indent=2)
        repo = lay_out(tmp_path / str(rules), {"opencode.json": config})
        with cProfile.Profile() as profile:
            assert run("adopt", repo, "--dry-run")[0] == 0
        return pstats.Stats(profile).total_calls

    assert 10 * calls(200) >= calls(2000)


def test_many_folders_are_adopted_though_one_fails(tmp_path):
    repos = [lay_out(tmp_path / name, {"opencode.json": text}) for name, text in (("a", "{"), ("b", "{}"))]
    status, output = run("adopt", *repos, "--json")
    assert (status, json.loads(output)["summary"]) == (1, {"failed": 1, "updated": 1})
    assert [(repo / BACKEND).exists() for repo in repos] == [False, True]


@pytest.mark.slow
def test_beside_another_copier_template_both_update(tmp_path):
    files = {
        "copier.yml": "name: {type: str, default: shop}\n",
        "{{ _copier_conf.answers_file }}.jinja": "{{ _copier_answers | to_nice_yaml }}",
        "setup.txt": "one\n",
    }
    other, fork, repo = lay_out(tmp_path / "other", files), make_fork(tmp_path / "fork"), tmp_path / "repo"
    git(other, "tag", "v1.0.0")
    copier.run_copy(str(other), repo, defaults=True, quiet=True)
    lay_out(repo, {})
    adopted(repo, "--template", fork)

    append(other / "setup.txt", "two\n")
    commit_all(other, "v1.1.0")
    copier.run_update(repo, defaults=True, overwrite=True, quiet=True)
    commit_all(repo)
    theirs = (repo / ".copier-answers.yml").read_text()
    assert sync(tmp_path / "repo", house(rule("terraform *")), "--commit")[0] == 0
    assert sync(repo, house(rule("helm *")), "--branch", "rules")[0] == 0
    assert action(repo / BACKEND, "bash", "terraform apply") == "deny"
    assert (repo / "setup.txt").read_text() == "one\ntwo\n"
    assert run("check", repo)[0] == 0

    removed(repo)
    assert snapshot(repo) == {".copier-answers.yml": theirs.encode(), "setup.txt": b"one\ntwo\n"}


def test_the_crew_and_the_owners_namesakes_both_work_in_opencode(opencode, tmp_path):
    agents = {"backend": {"mode": "subagent", "prompt": "Our backend."}}
    config = provider_config(opencode.model) | {"agent": agents}
    [(provider, entry)] = config["provider"].items()
    own = f"---\nmode: primary\nmodel: {provider}/{next(iter(entry['models']))}\n---\nOur own lead.\n"
    files = {".opencode/agent/orchestrator.md": own, "opencode.json": json.dumps(config)}
    repo = lay_out(tmp_path, files)
    adopted(repo, "-d", f"router_url={opencode.model.url}")
    opencode.model.script("crew-orchestrator", delegate("crew-backend"))
    opencode.model.script("crew-backend", write("crew.py"), "DONE")
    opencode.prompt(repo, "Build it.")
    ours = opencode.model.script("*", write("ours.py"))
    opencode.prompt(repo, "Go.", agent="orchestrator")
    assert sorted(path.name for path in repo.glob("*.py")) == ["crew.py", "ours.py"]
    assert "Our own lead." in ours.requests[0].system
