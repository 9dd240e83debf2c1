"""An allow that a sync delivered never passes as the owner's, however little history git has."""

import shutil
import subprocess

import pytest

from ocrew_sync.rendering.files import digest
from tests.support.fleet import BACKEND, action, commit_all, house, replace, rule, run, sync
from tests.support.projects import git

NO_HOOKS = ("-c", "core.hooksPath=/dev/null")
WEBFETCH = {"tool": "webfetch", "action": "allow", "agents": ["backend"]}
LAST_RULE = '    "git rebase *": deny\n'


def withdrawn(report):
    return [one["file"] for one in report["conflicts"] if one["template"].startswith("(withdrawn")]


@pytest.mark.slow
def test_after_a_squashed_merge_a_shallow_clone_still_asks(project, tmp_path):
    git(project, *NO_HOOKS, "checkout", "-qb", "early")
    sync(project, house(WEBFETCH), "--commit")
    git(project, *NO_HOOKS, "checkout", "-q", "main")
    sync(project, house(rule("frob *", agents=["qa"])), "--commit")
    assert subprocess.run(["git", *NO_HOOKS, "merge", "--squash", "early"], cwd=project).returncode == 1
    git(project, *NO_HOOKS, "checkout", "--ours", ".ocrew/baseline.json", ".copier-answers.yml")
    commit_all(project)
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "-q", "--depth=1", project.as_uri(), clone)

    assert withdrawn(sync(clone)[1]) == [BACKEND]
    assert sync(clone, "--resolve", "template")[0] == 0
    assert action(clone / BACKEND, "webfetch", "x") == "deny"


@pytest.mark.parametrize(("file", "agent"), [(BACKEND, "backend"), ("opencode.json", "build")])
def test_a_file_from_before_the_withdrawal_is_asked_about_without_any_commit(project, file, agent):
    sync(project, house({"tool": "docs_*", "action": "allow", "agents": [agent]}))
    earlier = (project / file).read_bytes()
    sync(project, house())
    (project / file).write_bytes(earlier)

    assert withdrawn(sync(project)[1]) == [file]


@pytest.mark.slow
def test_an_upgrade_finds_what_an_ocrew_without_records_delivered(project):
    sync(project, house(WEBFETCH), "--commit")
    earlier = (project / BACKEND).read_bytes()
    sync(project, house(), "--commit")
    (project / BACKEND).write_bytes(earlier)
    shutil.rmtree(project / ".ocrew/allows")
    guard = project / ".ocrew/guard/source.txt"
    replace(project / ".ocrew/baseline.json", digest(guard.read_bytes()), digest(b"An older guard"))
    guard.write_text("An older guard")

    assert withdrawn(sync(project)[1]) == [BACKEND]
    assert withdrawn(sync(project)[1]) == [BACKEND]


def test_an_allow_of_the_first_render_is_recorded_when_it_goes(project):
    qa = project / ".opencode/agents/qa.md"
    earlier = qa.read_bytes()
    sync(project, '-droles=[{"name": "qa", "edit": ["checks/*"]}]')
    qa.write_bytes(earlier)

    assert set(withdrawn(sync(project)[1])) == {".opencode/agents/qa.md"}


def test_a_hand_added_allow_needs_no_record_and_no_look_at_git(project, monkeypatch):
    replace(project / BACKEND, LAST_RULE, LAST_RULE + '    "./run *": allow\n')
    monkeypatch.setattr("ocrew_sync.planning.leftovers.past_versions", pytest.fail)

    assert sync(project, house(rule("frob *")))[0] == 0
    assert not (project / ".ocrew/allows").exists()


@pytest.mark.slow
def test_a_commit_of_several_syncs_leaves_the_folder_clean_and_remove_takes_the_records(project):
    sync(project, house(WEBFETCH))
    sync(project, house(WEBFETCH, WEBFETCH | {"tool": "websearch"}), "--commit")

    assert len(git(project, "ls-files", ".ocrew/allows").split()) == 2
    assert git(project, "status", "--porcelain") == ""
    assert run("remove", project)[0] == 0
    assert not (project / ".ocrew").exists()


def test_a_damaged_record_is_named(project):
    sync(project, house(WEBFETCH))
    [record] = (project / ".ocrew/allows").iterdir()
    record.write_bytes(record.read_bytes().replace(b"\n", b"\r\n") + b"<<<<\r\n")

    assert f"{record.name}:2: this record is damaged" in sync(project, house())[1]["error"]
