"""Writing beside editors, other users and impatient people loses nothing, and errors name their cause."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from ocrew_sync.core.staging import replace_file
from ocrew_sync.documents.files import parse_file
from ocrew_sync.documents.rewrite import rewrite
from ocrew_sync.writing import apply, swapping
from tests.support.fleet import BACKEND, action, append, house, replace, rule, run, snapshot, sync
from tests.support.opencode import wait_until
from tests.support.projects import git
from tests.sync.kills import after_each_kill

DENY = house(rule("frob *"))
NOBODY = 65534


@pytest.mark.slow
def test_a_kill_after_the_commit_leaves_the_deny_in_the_tree(project):
    killed_after_commit = 0
    deny = house(rule("frob *", agents=["backend"]))
    for _ in after_each_kill(project, "sync", project, deny, "--commit", events=["os.rename"]):
        if "frob" in git(project, "show", f"HEAD:{BACKEND}"):
            killed_after_commit += 1
            assert sync(project)[1]["status"] == "current"
            assert git(project, "status", "-s") == ""
            assert sync(project, "--undo")[1]["status"] == "undone"
    assert killed_after_commit


@pytest.mark.parametrize(("by_rename", "can_exchange"), [(False, True), (True, True), (False, False)])
def test_a_save_at_the_last_moment_is_kept(project, monkeypatch, by_rename, can_exchange):
    before, exchange, path = snapshot(project), swapping._exchange, project / BACKEND
    saved = before[BACKEND] + b"Saved.\n"

    def save_and_exchange(staged, place):
        if place == str(path) and by_rename:
            (project / "save").write_bytes(saved)
            (project / "save").rename(path)
        elif place == str(path):
            path.write_bytes(saved)
        return can_exchange and exchange(staged, place)

    monkeypatch.setattr(swapping, "_exchange", save_and_exchange)
    assert "changed while it was being synced" in sync(project, DENY)[1]["error"]
    assert snapshot(project) == before | {BACKEND: saved}


@pytest.mark.parametrize("step", [1, 2])
def test_a_save_by_rename_is_kept_where_files_cannot_trade_places(project, monkeypatch, step):
    """The editor's file arrives just before sync first moves something to or from its place, or second."""
    path, before = project / BACKEND, snapshot(project)
    saved, moves = before[BACKEND] + b"Saved.\n", []

    def with_a_save(move):
        def moving(source, target):
            if str(path) in (source, target):
                moves.append(source)
                if len(moves) == step:
                    (project / "save").write_bytes(saved)
                    os.rename(project / "save", path)
            move(source, target)

        return moving

    monkeypatch.setattr(swapping, "_exchange", lambda *_: False)
    monkeypatch.setattr(os, "replace", with_a_save(os.replace))
    monkeypatch.setattr(os, "link", with_a_save(os.link))
    assert "changed while it was being synced" in sync(project, DENY)[1]["error"]
    assert snapshot(project) == before | {BACKEND: saved}


def test_all_new_contents_are_on_the_disk_before_a_file_is_replaced(project, monkeypatch):
    append(project / BACKEND, "In no commit.\n")
    flushed, flushed_before_first_swap = set(), []
    swap_in = apply.swap_in

    def watched_swap(*args):
        flushed_before_first_swap.append(set(flushed))
        return swap_in(*args)

    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(apply, "swap_in", watched_swap)
    written = [file["path"] for file in sync(project, DENY)[1]["files"]]
    assert BACKEND in written
    for path in (*written, ".ocrew/baseline.json", ".ocrew/local/last-sync"):
        assert (project / path).stat().st_ino in flushed_before_first_swap[0], path


def test_a_single_file_is_on_the_disk_before_it_replaces_the_old_one(tmp_path, monkeypatch):
    path, seen = tmp_path / "house.yml", []
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((os.read(file, 9), path.read_bytes())))
    replace_file(path, b"new")
    assert (seen, path.read_text()) == ([(b"new", b"old")], "new")


def test_undo_brings_a_removed_script_back_as_a_script(project):
    script = project / ".opencode/skills/ship/run.sh"
    files = "[{path: .opencode/skills/ship/run.sh, text: 'true', executable: true}]"
    assert sync(project, "-d", f"house_files={files}")[0] == 0
    assert sync(project, "-d", "house_files=[]")[0] == 0
    assert not script.exists()
    assert sync(project, "--undo")[0] == 0
    assert script.stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"git rebase *": deny\n', '"git rebase *": deny\n    "frob *": allow\n', "your other edits stay"),
        ("permission:", "permission: [", "replaced this whole file"),
    ],
)
def test_the_note_says_how_much_of_a_file_the_template_replaced(project, old, new, said):
    replace(project / BACKEND, old, new)
    append(project / BACKEND, "Ours.\n")
    mine = (project / BACKEND).read_text()
    [note] = sync(project, DENY, "--resolve", "template")[1]["notes"]
    assert said in note["text"]
    assert ("Ours." in (project / BACKEND).read_text()) == ("stay" in said)
    assert (project / note["text"].split()[-1]).read_text() == mine


def test_the_copies_of_a_private_file_are_private(project):
    replace(project / BACKEND, "permission:", "permission: [ # a key")
    (project / BACKEND).chmod(0o600)
    assert sync(project, DENY, "--resolve", "template")[0] == 0
    copies = [
        path for path in project.glob(".ocrew/**/*") if path.is_file() and b"# a key" in path.read_bytes()
    ]
    assert [path.stat().st_mode & 0o777 for path in (project / BACKEND, *copies)] == [0o600] * 3


def test_a_pipe_is_not_taken_for_an_empty_house_file(project, tmp_path):
    os.mkfifo(tmp_path / "house.yml")
    status, output = run("sync", project, "--data-file", tmp_path / "house.yml")
    assert (status, "house.yml: this is a pipe" in output) == (2, True)


def as_ordinary_user(*args):
    # Without these capabilities root obeys file modes like any other user.
    ordinary = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    return subprocess.run([*ordinary, sys.executable, "-m", "ocrew", *args], capture_output=True, text=True)


def test_an_unreadable_project_in_a_fleet_is_reported(project, tmp_path):
    shutil.copytree(project, tmp_path / "closed").chmod(0)
    done = as_ordinary_user("sync", tmp_path, DENY)
    (tmp_path / "closed").chmod(0o755)
    assert (done.returncode, action(project / BACKEND, "bash", "frob")) == (1, "deny")
    assert "this folder cannot be read" in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(("words", "status"), [(["check"], 2), (["explain", "--matrix"], 1), (["status"], 1)])
def test_the_commands_that_only_read_report_an_unreadable_folder_too(project, tmp_path, words, status):
    (project / "database").mkdir(0)
    with_data = as_ordinary_user(*words, tmp_path)
    (tmp_path / "closed").mkdir(0)
    with_project = as_ordinary_user(*words, tmp_path)
    (project / "database").rmdir()
    (tmp_path / "closed").rmdir()
    assert (with_data.returncode, with_project.returncode) == (0, status)
    assert "database: this folder cannot be read" in with_data.stderr
    assert "closed: this folder cannot be read" in with_project.stderr
    assert with_project.stdout


def test_root_leaves_another_users_project_theirs(project):
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", project], check=True)
    owner = project.stat().st_uid
    shutil.rmtree(project / ".ocrew/local", ignore_errors=True)
    assert sync(project, DENY)[0] == 0
    assert {path.lstat().st_uid for path in project.rglob("*")} == {owner}


def test_a_repository_that_git_distrusts_gets_gits_own_reason(project, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    assert "dubious ownership" in sync(project, DENY, "--commit")[1]["error"]


def test_a_baseline_too_large_to_read_again_is_never_written(project, fork):
    for number in range(5):
        (fork / f"template/project/large{number}.md").write_text("Some words.\n" * 70_000)
    before = snapshot(project)
    assert "baseline.json: the file would be larger" in sync(project, "--template", fork)[1]["error"]
    assert snapshot(project) == before


@pytest.mark.slow
def test_repeated_interrupts_stop_a_fleet_cleanly(fresh, tmp_path):
    for number in range(60):
        shutil.copytree(fresh, tmp_path / f"app{number:02}", ignore=shutil.ignore_patterns(".git"))
    command = [sys.executable, "-m", "ocrew", "sync", tmp_path, DENY]

    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests that run in the background inherit "ignore"

    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=prepare
    )
    # A stopped run cannot finish before the first interrupt arrives.
    while not (tmp_path / "app01/.ocrew/local").exists():
        assert process.poll() is None
    os.killpg(process.pid, signal.SIGSTOP)
    os.killpg(process.pid, signal.SIGINT)
    os.killpg(process.pid, signal.SIGCONT)
    wait_until(lambda: os.killpg(process.pid, signal.SIGINT) or process.poll() is not None)
    assert (process.communicate()[1], process.returncode) == (b"ocrew: interrupted\n", 130)
    assert not list(tmp_path.glob("*/.ocrew/local/unfinished-sync"))


@pytest.mark.parametrize(
    ("file", "text", "value"),
    [
        ("a.jsonc", '{"a": 1, "b": { // one\n "c": ["//", /* two */ 2] // three\n }}', {"a": 1}),
        ("a.jsonc", '{"a": /* one */ {"b": /* two */ 1 // three\n}}', {"a": "deny"}),
        ("a.jsonc", '{"b": /* one */ [ // two\n] // three\n, "a": 1}', {"a": 1}),
        ("a.yml", 'a: 1\nb: [ # one\n  "#", # two\n  ] # three\n', {"a": 1}),
    ],
)
def test_comments_outlive_the_key_that_held_them(file, text, value):
    edited = rewrite(parse_file(file, text), value).text
    assert [edited.count(word) for word in ("one", "two", "three")] == [1, 1, 1]


def test_two_roles_linked_to_one_file_are_named(project):
    (project / ".opencode/agents/frontend.md").unlink()
    (project / ".opencode/agents/frontend.md").symlink_to("backend.md")
    before = snapshot(project)
    assert f"frontend.md: this and {BACKEND} are links to one file" in sync(project, DENY)[1]["error"]
    assert snapshot(project) == before


def test_a_file_that_no_project_has_is_refused(project):
    append(project / BACKEND, "Ours.\n")
    status, output = run("sync", project, DENY, "--resolve", "mine", "--file", "bakend.md")
    assert (status, action(project / BACKEND, "bash", "frob")) == (2, "allow")
    assert "--file bakend.md names no file" in output
