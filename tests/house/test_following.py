"""A project that remembers where its house file is."""

import shutil

import pytest

from ocrew_sync.planning.baseline import parse_baseline
from tests.house.samples import DBA, answers_of, write_house
from tests.support.fleet import BACKEND, action, commit_all, rule, run, snapshot, sync
from tests.support.projects import git


def record(project):
    return parse_baseline((project / ".ocrew/baseline.json").read_bytes()).house


@pytest.fixture
def repository(tmp_path):
    write_house(tmp_path / "house/house.yml", house_rules=[rule("ssh *")])
    git(tmp_path / "house", "init", "-q")
    commit_all(tmp_path / "house", "v1")
    return tmp_path / "house"


def test_a_plain_sync_follows_a_path_from_anywhere(project, tmp_path, monkeypatch):
    file = write_house(tmp_path / "house.yml", roles=[DBA], budget="lean")
    monkeypatch.chdir(tmp_path)
    assert sync(project, "--house", "house.yml")[0] == 0
    assert (answers_of(project)["house"], record(project).place) == ("../../house.yml",) * 2

    monkeypatch.chdir(project / ".opencode")
    file.write_text(f"# Only a comment\n{file.read_text()}")
    assert sync(project, "--check")[0] == 0
    write_house(file, house_rules=[rule("ssh *")])
    assert sync(project, "--check")[0] == 1
    assert sync(project, "--data-file", file)[0] == sync(project, "--check")[0] == 0
    assert action(project / BACKEND, "bash", "ssh x") == "deny"
    assert (answers_of(project)["roles"], answers_of(project)["budget"]) == ([], "standard")

    before = snapshot(project)
    file.write_text("")
    assert "is empty" in sync(project)[1]["error"]
    file.unlink()
    assert "no house file here" in sync(project)[1]["error"]
    assert snapshot(project) == before
    assert sync(project, "--house", "")[0] == sync(project, "--check")[0] == 0
    assert action(project / BACKEND, "bash", "ssh x") == "deny"


def test_a_git_url_is_followed_at_its_head_or_at_a_ref(project, repository):
    assert sync(project, "--house", repository.as_uri())[0] == 0
    assert record(project).commit == git(repository, "rev-parse", "HEAD")
    write_house(repository / "house.yml", house_rules=[rule("scp *")])
    write_house(repository / "teams/data.yml", house_rules=[rule("ftp *")])
    assert sync(project)[1]["status"] == "current"
    commit_all(repository)
    for fragment, pattern in [("", "scp *"), ("#v1", "ssh *"), ("#main:teams/data.yml", "ftp *")]:
        assert sync(project, *(["--house", repository.as_uri() + fragment] if fragment else []))[0] == 0
        assert answers_of(project)["house_rules"] == [rule(pattern)]
    assert "outside its repository" in sync(project, "--house", f"{repository.as_uri()}#:../x")[1]["error"]


def test_a_stale_copy_of_the_house_withdraws_nothing(project, repository):
    stale = shutil.copytree(repository, repository.with_name("stale"))
    write_house(repository / "house.yml", house_rules=[rule("ssh *"), rule("scp *")])
    commit_all(repository)
    assert sync(project, "--house", repository)[0] == 0
    shutil.rmtree(repository)
    stale.rename(repository)
    assert "which this copy lacks" in sync(project)[1]["error"]
    assert action(project / BACKEND, "bash", "scp x") == "deny"
    assert sync(project, "--allow-downgrade")[0] == 0
    assert action(project / BACKEND, "bash", "scp x") == "allow"


def test_a_login_in_the_address_is_neither_stored_nor_shown(project):
    status, output = run("sync", project, "--house", "https://me:hunter2@127.0.0.1:1/house.git")
    assert (status, "no login" in output, "hunter2" in output) == (2, True, False)
