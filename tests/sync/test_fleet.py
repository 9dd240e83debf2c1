import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.fleet import BACKEND, action, append, commit_all, house, replace, rule, run, snapshot, sync
from tests.support.projects import git, ocrew

DENY = house(rule("npm owner*"))


def statuses(*args):
    status, output = run("sync", *args, "--json")
    return status, {os.path.basename(p["path"]): p["status"] for p in json.loads(output)["projects"]}


def test_every_project_is_found_and_a_bad_one_stops_no_other(fresh, tmp_path):
    for path in ("a", "team/b", "a/apps/inner", "bad", "vendor", "a/node_modules/x/dependency"):
        shutil.copytree(fresh, tmp_path / path)
    (tmp_path / "bad/.copier-answers.yml").write_text("a: [\n")
    git(tmp_path / "team/b", "worktree", "add", "-q", tmp_path / "linked")
    expected = dict.fromkeys(["a", "b", "inner", "vendor"], "updated") | {
        "bad": "failed",
        "linked": "skipped",
    }
    assert statuses(tmp_path, tmp_path / "a", DENY) == (1, expected)
    assert action(tmp_path / "linked" / BACKEND, "bash", "npm owner") == "allow"
    assert "6 projects: 4 current, 1 failed, 1 skipped" in run("sync", tmp_path)[1]


def test_a_large_fleet_is_shared_among_workers_and_reported_in_order(fresh, tmp_path):
    names = [f"app{number:02}" for number in range(16)]
    for name in names:
        shutil.copytree(fresh, tmp_path / name, ignore=shutil.ignore_patterns(".git"))
    (tmp_path / "app07/.ocrew/baseline.json").write_text("{")
    assert ocrew("sync", tmp_path, "-d", "budget=huge").returncode == 2
    report = json.loads(ocrew("sync", tmp_path, DENY, "--json").stdout)["projects"]
    assert [os.path.basename(project["path"]) for project in report] == names
    assert [name for name in names if action(tmp_path / name / BACKEND, "bash", "npm owner") != "deny"] == [
        "app07"
    ]


def test_finding_nothing_is_an_error(tmp_path):
    assert run("sync", tmp_path)[0] == run("sync", tmp_path / "absent")[0] == 2


def test_a_sync_with_nothing_to_do_writes_nothing(project):
    append(project / BACKEND, "Ours.\n")

    def stamps():
        return {path: path.stat().st_mtime_ns for path in project.rglob("*")}

    before = stamps()
    assert sync(project / ".opencode")[1]["status"] == "current"
    assert stamps() == before


@pytest.mark.slow
def test_syncs_at_the_same_time_take_turns(project):
    command = [sys.executable, "-m", "ocrew", "sync", project]
    runs = [
        subprocess.Popen([*command, house(rule(f"npm x{n}"))], stdout=subprocess.DEVNULL) for n in range(6)
    ]
    assert [process.wait() for process in runs] == [0] * 6
    assert (project / BACKEND).read_text().count('"npm x') == 1
    assert sync(project, "--check")[0] == 0


def test_commit_takes_only_what_sync_wrote(project):
    append(project / BACKEND, "Staged.\n")
    (project / "staged.txt").write_text("x")
    git(project, "add", "-A")
    append(project / BACKEND, "Unstaged.\n")
    status, report = sync(project, DENY, "--commit")
    assert (status, report["commit"]) == (0, git(project, "rev-parse", "HEAD"))
    committed = git(project, "show", f"HEAD:{BACKEND}")
    assert "npm owner*" in committed
    assert "taged." not in committed
    assert git(project, "diff", "--cached", "--numstat").split("\n") == [
        f"1\t0\t{BACKEND}",
        "1\t0\tstaged.txt",
    ]
    assert git(project, "diff", "--numstat") == f"1\t0\t{BACKEND}"


def test_commit_keeps_the_marks_that_hide_local_edits_from_git(project):
    for mark, path in (("--skip-worktree", "opencode.json"), ("--assume-unchanged", BACKEND)):
        git(project, "update-index", mark, path)
        append(project / path, "// only here\n")
    assert sync(project, DENY, "--commit")[1]["commit"]
    assert git(project, "status", "-s") == ""
    assert "only here" not in git(project, "show")


def leave_a_conflict(project):
    append(project / BACKEND, "Stashed.\n")
    git(project, "stash")
    append(project / BACKEND, "Committed.\n")
    commit_all(project)
    assert subprocess.run(["git", "stash", "pop"], cwd=project, capture_output=True).returncode


def lock_the_branch(project):
    (project / ".git/refs/heads/main.lock").touch()


@pytest.mark.parametrize(
    ("hinder", "cause"), [(leave_a_conflict, "has a conflict"), (lock_the_branch, "lock")]
)
def test_a_commit_that_cannot_be_made_leaves_the_files_and_the_index_as_they_were(project, hinder, cause):
    hinder(project)
    before = snapshot(project), git(project, "ls-files", "--stage")
    added = '-dhouse_files=[{"path": "new.md", "text": "New."}]'
    assert cause in sync(project, DENY, added, "--commit")[1]["error"]
    assert (snapshot(project), git(project, "ls-files", "--stage")) == before


def test_commit_leaves_ignored_files_out_of_git(project):
    append(project / ".gitignore", ".opencode/\n")
    git(project, "rm", "-rq", "--cached", ".opencode")
    commit_all(project)
    assert sync(project, DENY, "--commit")[0] == 0
    assert (git(project, "ls-files", ".opencode"), git(project, "status", "-s")) == ("", "")


@pytest.mark.parametrize("mode", [["--commit"], ["--branch", "crew"]])
def test_no_code_of_the_repository_runs(project, tmp_path, mode):
    script = project / ".git/spy"
    script.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    script.chmod(0o755)
    for hook in ("pre-commit", "post-commit", "reference-transaction", "post-index-change"):
        shutil.copy(script, project / ".git/hooks" / hook)
    git(project, "config", "core.fsmonitor", ".git/spy")
    git(project, "config", "filter.spy.clean", ".git/spy")
    (project / ".gitattributes").write_text("* filter=spy\n")
    assert sync(project, DENY, *mode)[1]["commit"]
    assert not (tmp_path / "ran").exists()


def test_a_branch_leaves_the_tree_alone_and_keeps_a_persons_commit(project, tmp_path):
    append(project / BACKEND, "Uncommitted.\n")
    before = snapshot(project)
    first = sync(project, DENY, "--branch", "crew")[1]["commit"]
    assert sync(project, DENY, "--branch", "crew")[1]["commit"] == first == git(project, "rev-parse", "crew")
    sync(project, house(rule("npm token*")), "--branch", "crew")
    assert git(project, "rev-list", "--count", "main..crew") == "1"
    assert snapshot(project) == before

    git(project, "worktree", "add", "-q", tmp_path / "visit", "crew")
    assert "checked out" in sync(project, DENY, "--branch", "crew")[1]["error"]
    (tmp_path / "visit/theirs.txt").write_text("x")
    git(tmp_path / "visit", "add", "-A")
    git(tmp_path / "visit", "commit", "-q", "--amend", "--no-edit")
    git(project, "worktree", "remove", "--force", tmp_path / "visit")
    sync(project, DENY, "--branch", "crew")
    assert git(project, "show", "crew:theirs.txt") == "x"
    assert "npm owner*" in git(project, "show", f"crew:{BACKEND}")


@pytest.mark.parametrize("linked", [BACKEND, ".opencode/agents"])
def test_nothing_is_written_through_a_link_that_leaves_the_project(project, tmp_path, linked):
    (tmp_path / "outside").mkdir()
    (project / linked).symlink_to((project / linked).rename(tmp_path / "outside/moved"))
    before = snapshot(tmp_path / "outside")
    status, report = sync(project, DENY)
    assert (status, report["conflicts"][0]["subject"]) == (1, "link")
    assert snapshot(tmp_path / "outside") == before


def test_a_link_inside_the_project_stays_a_link(project):
    (project / "AGENTS.md").rename(project / "CLAUDE.md")
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    assert sync(project, "-d", "project_name=Other")[0] == 0
    assert (project / "AGENTS.md").is_symlink()
    assert (project / "CLAUDE.md").read_text().startswith("# Other")


@pytest.mark.parametrize("path", ["../victim", "{tmp}/victim", ".git/victim"])
def test_a_baseline_cannot_name_files_outside(project, tmp_path, path):
    victim = project / path.format(tmp=tmp_path)
    victim.write_text("x")
    entry = json.dumps(path.format(tmp=tmp_path)) + ': {"lines": ["x"]},'
    replace(project / ".ocrew/baseline.json", '"files": {', '"files": {' + entry)
    assert "outside" in sync(project)[1]["error"]
    assert victim.exists()


def test_commit_takes_in_earlier_syncs_and_edited_answers(project):
    sync(project, DENY)
    replace(project / ".copier-answers.yml", "budget: standard", "budget: lean  # ours")
    assert sync(project, "--commit")[1]["commit"]
    assert git(project, "status", "-s") == ""
    assert sync(project, "--commit")[1]["commit"] is None


def test_undo_over_a_fleet_takes_back_only_the_last_run(fresh, tmp_path):
    for name in "ab":
        shutil.copytree(fresh, tmp_path / name)
    sync(tmp_path / "a", DENY)
    assert statuses(tmp_path, DENY) == (0, {"a": "current", "b": "updated"})
    assert statuses(tmp_path, "--undo") == (0, {"a": "skipped", "b": "undone"})
