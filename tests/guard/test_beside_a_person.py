"""A person edits, commits and pulls while one run of the crew goes on, with no new prompt."""

import shutil
import threading
import time

import pytest

from ocrew_guard.delivery import committing
from tests.guard.driver import Agent, Refused, approve, commit, configure, put, state, try_git, work
from tests.support.projects import git


@pytest.fixture
def delegate(project):
    run = Agent(project, "orchestrator", parent="").actor["session"]
    return lambda role: Agent(project, role, parent=run)


def crews(project):
    here = state(project).worktree(".")
    return sorted(here.authors), sorted(here.shared)


def test_an_edit_saved_during_a_turn_is_not_committed_unasked(project, delegate):
    with delegate("backend") as backend:
        time.sleep(0.02)  # one tick of the clock that stamps files
        put(project, {"README.md": "Committed at once\n", "src/app.py": "mine = 1\n"})
        git(project, "commit", "-qm", "Mine", "README.md")
        backend.edit("src/app.py", "mine = 1\ncrew = 2\n")
        backend.edit("README.md", "The crew's alone\n")
    assert crews(project) == (["README.md", "src/app.py"], ["src/app.py"])


def test_what_a_person_does_between_turns_stays_theirs(project, delegate):
    with delegate("backend") as backend:
        backend.edit("src/app.py", "crew = 1\n")
    git(project, "commit", "-qam", "By hand")
    put(project, {"src/app.py": "mine = 2\n"})
    (project / "README.md").unlink()
    with delegate("backend") as backend:
        backend.shell("touch new.py src/app.py")
    assert crews(project) == (["new.py"], [])


def test_the_crews_change_stays_the_crews_through_a_pull_and_a_rebase(project, delegate):
    middle = "".join(f"line{number} = 0\n" for number in range(9))
    put(project, {"src/app.py": middle})
    git(project, "commit", "-qam", "Grow")
    git(project, "switch", "-qc", "upstream")
    put(project, {"src/app.py": "theirs = 1\n" + middle, "README.md": "Theirs\n"})
    git(project, "commit", "-qam", "Upstream")
    git(project, "switch", "-q", "main")
    put(project, {"README.md": "Mine\n"})
    git(project, "commit", "-qam", "Mine")
    with delegate("backend") as backend:
        backend.edit("src/app.py", middle + "crew = 1\n")

    assert try_git(project, "pull", "--rebase", "--autostash", ".", "upstream").returncode == 1
    delegate("qa").end()
    git(project, "rebase", "--skip")
    delegate("qa").end()
    assert crews(project) == (["src/app.py"], [])


def test_what_the_tests_leave_is_not_taken_for_a_persons_edit(project, delegate):
    configure(project, test_command="test -e deps.lock || echo 1 > deps.lock")
    with delegate("qa") as qa:
        qa.tool("crew_test")
        qa.tool("crew_test")
    with delegate("backend") as backend:
        backend.shell("echo 2 > deps.lock")
    assert crews(project) == (["deps.lock"], [])


@pytest.mark.slow
def test_a_locked_index_is_waited_for_or_reported(project, monkeypatch):
    lock, reset = project / ".git/index.lock", committing._update_index

    def briefly_locked(*args):
        threading.Timer(0.2, lock.unlink).start()
        return reset(*args)

    def deliver(text):
        work(project, {"src/app.py": text})
        approve(project)
        lock.touch()
        return commit(project)

    with monkeypatch.context() as patch:
        patch.setattr(committing, "_update_index", briefly_locked)
        deliver("value = 2\n")
    assert git(project, "status", "--short") == ""
    monkeypatch.setattr(committing, "INDEX_TRIES", 1)
    assert "would undo this one" in deliver("value = 3\n")


@pytest.mark.slow
def test_a_delivery_from_a_subfolder_with_spaces_and_accents(project, tmp_path):
    top = tmp_path / "mon dépôt"
    app = shutil.copytree(project, top / "l'appli été", ignore=shutil.ignore_patterns(".git"))
    git(top, "init", "-q")
    git(top, "add", "-A")
    git(top, "commit", "-qm", "Start")
    put(top, {"notes.txt": "A person's\n"})
    with Agent(app, "backend") as backend:
        backend.edit("src/café noir.py", "x = 1\n")
        assert "may not" in backend.shell("git clean -fd ..")
        git(top, "add", "l'appli été")
        assert "claimed by backend" in try_git(top, "commit", "-m", "Mine").stderr
    with pytest.raises(Refused, match="no verdict"):
        commit(app)
    approve(app)
    commit(app)
    assert git(top, "status", "--short") == "?? notes.txt"
