import itertools
import os
import shutil
import subprocess
import sys

import pytest

from ocrew_sync.writing import swapping
from tests.support.faulty import faulty
from tests.support.fleet import BACKEND, append, house, rule, run, snapshot, sync
from tests.support.projects import copy_template, git
from tests.sync.kills import after_each_kill, state_of

DENY = house(rule("npm owner*", agents=["backend", "qa"]))


@pytest.fixture
def small(tmp_path):
    """The template with one file of each kind, so that breaking every single write stays quick."""
    files = copy_template(tmp_path / "small") / "template/project"
    for folder in (".ocrew", ".opencode/commands", ".opencode/plugins"):
        shutil.rmtree(files / folder, ignore_errors=True)
    next((files / ".opencode/agents").iterdir()).rename(
        files / ".opencode/agents/{% yield role from team[2:3] %}{{ role.name }}{% endyield %}.md.jinja"
    )
    next(files.glob("*forge_file*")).unlink()
    (files / ".ocrew/guard").mkdir(parents=True)
    (files / ".ocrew/guard/__main__.py").write_text("")
    return tmp_path / "small"


def after_each_full_disk(work, prepare, *args):
    """Yield once for each different state that a disk leaves which is full from some new file on."""
    before = snapshot(work)
    states = set()
    for nth in itertools.count(1):
        status, output = faulty("full", nth, *args, events=["open"])
        if status == 0:
            assert nth > 5
            return
        assert "No space left on device" in " ".join(output.split())
        assert snapshot(work) == before
        if (state := state_of(work)) not in states:
            states.add(state)
            yield nth
        shutil.rmtree(work)
        prepare()


def break_every_write(fault, work, prepare, *args, done_is_refused=False):
    """After each fault, the same command again must end where an unbroken run does."""
    prepare()
    before = snapshot(work)
    assert run(*args)[0] == 0
    expected = snapshot(work)
    shutil.rmtree(work)
    prepare()
    faults = after_each_kill(work, *args) if fault == "kill" else after_each_full_disk(work, prepare, *args)
    seen = 0
    for step in faults:
        seen += 1
        for path, data in snapshot(work).items():
            assert path not in expected or data in (before.get(path), expected[path])
        if not (done_is_refused and snapshot(work) == expected):
            assert run(*args)[0] == 0, step
        assert snapshot(work) == expected, step
    assert seen > (5 if fault == "kill" else 0)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("more", [[], ["--undo"]])
def test_sync_broken_at_every_write(project, tmp_path, fault, more):
    append(project / BACKEND, "Ours.\n")
    if more:
        sync(project, DENY)
    work = tmp_path / "work"
    break_every_write(fault, work, lambda: shutil.copytree(project, work), "sync", work, *(more or [DENY]))


@pytest.mark.slow
def test_a_commit_killed_at_any_step_is_finished_by_a_rerun(project):
    command = ("sync", project, DENY, "--commit")
    steps = []
    for step in after_each_kill(project, *command, events=("subprocess.Popen", "os.rename")):
        steps.append(step)
        assert run(*command)[0] == 0
        assert (git(project, "status", "-s"), git(project, "rev-list", "--count", "HEAD")) == ("", "2"), step
    assert len(steps) > 8


@pytest.mark.slow
def test_a_kill_loses_nothing_where_files_cannot_trade_places(project, tmp_path, monkeypatch):
    monkeypatch.setattr(swapping, "_exchange", lambda *_: False)
    append(project / BACKEND, "Ours.\n")
    work = tmp_path / "work"
    break_every_write("kill", work, lambda: shutil.copytree(project, work), "sync", work, DENY)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "full"])
def test_adopt_broken_at_every_write(tmp_path, small, fault):
    work = tmp_path / "work"

    def prepare():
        work.mkdir()
        git(work, "init", "-q")
        (work / "AGENTS.md").write_text("# Ours\n")
        (work / "opencode.json").write_text('{"theme": "dark"} // ours\n')

    break_every_write(fault, work, prepare, "adopt", work, "--template", small)


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "folder"), [("kill", "."), ("kill", "new"), ("full", "new")])
def test_new_broken_at_every_write(tmp_path, small, fault, folder):
    work = tmp_path / "work"
    break_every_write(
        fault, work, work.mkdir, "new", work / folder, "--template", small, done_is_refused=True
    )


def test_a_read_only_file_is_named_and_nothing_changes(project):
    (project / BACKEND).chmod(0o444)
    before = snapshot(project)
    assert sync(project, DENY)[1]["error"].startswith(f"{BACKEND}: the file is read-only")
    assert snapshot(project) == before


def test_a_folder_that_the_user_may_not_write_is_named(project):
    before = snapshot(project)
    (project / ".opencode/agents").chmod(0o555)
    command = [sys.executable, "-m", "ocrew", "sync", project, DENY]
    # Without this capability root obeys file modes like any other user.
    ordinary = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    done = subprocess.run([*ordinary, *command], capture_output=True, text=True)
    assert done.returncode == 1
    assert f"{BACKEND}: Permission denied" in done.stdout
    assert snapshot(project) == before


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"format": 1,\n<<<<<<< HEAD\n', "baseline.json:2: the baseline is damaged"),
        ('{"format": 1, "files": {"a": {"lines": 1}}}', "not a baseline"),
        ('{"format": 2}', "upgrade ocrew"),
    ],
)
def test_a_damaged_baseline_is_named_and_can_be_rebuilt(project, content, cause):
    append(project / BACKEND, "Ours.\n")
    (project / ".ocrew/baseline.json").write_text(content)
    assert cause in sync(project, DENY)[1]["error"]
    (project / ".ocrew/baseline.json").unlink()
    assert sync(project, DENY)[0] == 0
    assert (project / BACKEND).read_text().endswith("Ours.\n")
