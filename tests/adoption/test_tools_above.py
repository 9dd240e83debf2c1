"""Tools that are set up above a project in a subfolder pass over its crew too, for as long as it is there."""

import re

import pytest
import yaml

from tests.adoption.repos import adopted, lay_out, removed, write_files
from tests.support.fleet import commit_all, run, snapshot, sync
from tests.support.projects import git

HOOKS = ".pre-commit-config.yaml"
MONOREPO = {
    HOOKS: "exclude: ^vendor/\nrepos: []\n",
    "eslint.config.js": "export default [];\n",
    "apps/.prettierrc": "{}\n",
    "apps/api/go.mod": "module api\n",
    "apps/api/.gitignore": "",
    "apps/web/index.js": "",
    "apps/web/.gitignore": "",
}


@pytest.fixture
def repo(tmp_path):
    return lay_out(tmp_path / "repo", MONOREPO)


def seen_by_hooks(repo):
    pattern = yaml.safe_load((repo / HOOKS).read_text())["exclude"]
    files = git(repo, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()
    return {path for path in files if not re.search(pattern, path)}


@pytest.mark.parametrize(("first", "second"), [("apps/web", "apps/api"), ("apps/api", "apps/web")])
def test_each_project_s_files_are_passed_over_until_it_leaves(repo, first, second):
    before = snapshot(repo)
    status, preview = run("adopt", repo / "apps/api", "--dry-run")
    assert (status, f"../../{HOOKS}" in preview, snapshot(repo)) == (0, True, before)

    adopted(repo / "apps/api")
    adopted(repo / "apps/web")
    assert seen_by_hooks(repo) == {*MONOREPO, "apps/.prettierignore"}
    assert {"/api/.ocrew/", "/web/.ocrew/"} <= set((repo / "apps/.prettierignore").read_text().split())
    assert (repo / "eslint.config.js").read_text().count("const linted") == 1
    assert run("adopt", repo / "apps/api")[0] == 0
    assert git(repo, "status", "--porcelain") == ""

    removed(repo / first)
    commit_all(repo)
    assert seen_by_hooks(repo) == {*MONOREPO, "apps/.prettierignore"}
    for file in (HOOKS, "eslint.config.js"):
        text = (repo / file).read_text()
        assert first not in text and second in text
    assert (repo / "eslint.config.js").read_text().count("const linted") == 1
    removed(repo / second)
    assert snapshot(repo) == before


def test_undo_takes_the_edits_above_back(repo):
    before = snapshot(repo)
    assert run("adopt", repo / "apps/api")[0] == run("adopt", repo / "apps/api", "--undo")[0] == 0
    assert snapshot(repo) == before


def test_a_tool_that_is_set_up_above_later_is_noticed(repo):
    project = repo / "apps/api"
    adopted(project)
    assert sync(project)[1]["notes"] == []
    write_files(repo, {"dprint.json": "{}\n"})
    assert [note["file"] for note in sync(project)[1]["notes"]] == ["../../dprint.json"]
    adopted(project)
    assert "apps/api/.ocrew/**" in (repo / "dprint.json").read_text()
    (repo / "dprint.json").write_text("{}\n")
    assert sync(project)[1]["notes"] == []


def test_the_forge_is_guessed_from_the_top_of_the_repository(tmp_path):
    repo = lay_out(tmp_path, {"api/go.mod": "module api\n", ".github/CODEOWNERS": ""})
    assert "forge is github" in adopted(repo / "api")


def test_nothing_above_the_repository_is_touched(tmp_path):
    (tmp_path / HOOKS).write_text("repos: []\n")
    adopted(lay_out(tmp_path / "repo", {"api/go.mod": "module api\n"}) / "api")
    assert (tmp_path / HOOKS).read_text() == "repos: []\n"
