"""Previews and commits name the versions, and sum up what changes."""

import re
import shutil

import pytest

from ocrew_sync import __version__
from tests.house.samples import write_house
from tests.support.fleet import BACKEND, commit_all, house, replace, rule, run, sync
from tests.support.projects import git, make_project
from tests.support.released import project_from_0_1_0

VERSION = f"v{__version__}"
HOUSE = {
    "roles": [
        {"name": "dba", "like": "backend", "description": "Owns it"},
        {"name": "blogger", "remove": True},
    ],
    "mcp": [{"name": "docs", "url": "https://docs.example.com/mcp", "agents": ["research"]}],
    "house_prompts": [{"agents": ["qa"], "text": "Test dates."}],
    "house_files": [{"path": ".opencode/skills/release/SKILL.md", "text": "Tag it."}],
    "house_rules": [rule("npm owner*", agents=["backend", "qa"])],
}
SUMMARY = (
    f"template: {VERSION}",
    "house: none → --data-file (",
    "roles added: dba",
    "roles removed: blogger",
    "skills added: release",
    "MCP servers added: docs",
    "backend, qa: `npm owner*` allow → deny (bash)",
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = make_project(tmp_path_factory.mktemp("summaries") / "shop")
    git(project, "init", "-q")
    (project / "app.txt").touch()
    commit_all(project)
    return project


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "shop", symlinks=True)


def message(project, commit="HEAD"):
    return git(project, "log", "-1", "--format=%B", commit)


def test_the_preview_and_the_commit_sum_up_a_house(project, tmp_path):
    file = write_house(tmp_path / "house.yml", **HOUSE)
    preview = run("sync", project, "--data-file", file, "--dry-run")[1]
    assert sync(project, "--data-file", file, "--commit")[0] == 0
    for text in (preview, message(project)):
        assert [line for line in SUMMARY if line not in text] == []
        assert re.search(r"prompts changed: .*\bqa\b", text) and "guard code" not in text
    assert message(project).startswith(f"chore(ocrew): sync the crew with {VERSION}\n\n")


def test_the_message_is_set_by_the_house_the_project_or_the_run(project, tmp_path):
    file = write_house(tmp_path / "house.yml", commit_message="OPS-1 crew {version} {other}")
    sync(project, "--data-file", file, "--commit")
    assert message(project).startswith(f"OPS-1 crew {VERSION} {{other}}\n")
    sync(project, "-dcommit_message=build: ours", "--commit")
    assert message(project).startswith("build: ours\n")
    for text in ("ci: once", "ci: reworded"):
        sync(project, house(rule("npm owner*")), "--branch", "crew", "-m", text)
        assert message(project, "crew").startswith(f"{text}\n")
    assert git(project, "rev-list", "--count", "HEAD..crew").strip() == "1"
    assert run("sync", project, "-m", "no commit")[0] == 2


def test_an_upgrade_of_many_is_told_once_and_briefly(tmp_path):
    first = project_from_0_1_0(tmp_path)
    shutil.copytree(first, tmp_path / "other", symlinks=True)
    status, output = run("sync", tmp_path, "--commit")
    assert status == 0 and len(output.splitlines()) < 70
    assert output.count(f"template: v0.1.0 → {VERSION}") == output.count("guard code changed") == 1
    assert "`git stash *` deny narrowed" in output and "`make *` allow → deny" not in output
    subject, *body = message(first).splitlines()
    assert subject == f"chore(ocrew): update the crew from v0.1.0 to {VERSION}"
    assert max(map(len, body)) <= 100


def test_conflicts_do_not_repeat_what_projects_have_in_common(project, tmp_path):
    replace(project / BACKEND, '"git rebase *": deny\n', '"git rebase *": deny\n    "npm owner ls": allow\n')
    other = shutil.copytree(project, tmp_path / "other", symlinks=True)
    status, output = run("sync", tmp_path, house(rule("npm owner*")), "--dry-run")
    assert status == 1 and output.count(f"template: {VERSION}") == 1
    assert f"conflict {project / BACKEND}:" in output and f"conflict {other / BACKEND}:" in output


def test_a_plain_sync_names_the_server_that_a_house_brings(project, tmp_path):
    file = write_house(tmp_path / "house.yml", mcp=HOUSE["mcp"])
    assert "MCP servers added: docs" in run("sync", project, "--house", file)[1]
    write_house(file, mcp=HOUSE["mcp"], house_rules=[rule("npm owner*")])
    assert "house:" not in run("sync", project)[1]
