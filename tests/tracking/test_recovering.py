"""The person's work is saved before the crew can touch it, and one command brings it back."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.policy import changes
from ocrew_guard.policy.secrets import inventory as secret_files
from ocrew_guard.tracking import inventory, losses, origins, recovery, saves
from ocrew_guard.workflow import checkpoints
from tests.guard.driver import Agent, Refused, configure, person, put, state, try_git
from tests.support.fleet import sync
from tests.support.projects import git
from tests.support.released import project_from_0_1_0
from tests.tracking.sorting import lost, owners

THEIRS = {
    "src/app.py": "value = 1\nmine = 2\n",
    "notes/a.md": "A\n",
    "dev.sqlite3": "rows\0",
    "data/x/1.csv": "1\n",
}


@pytest.fixture(autouse=True)
def ignoring(project):
    put(project, {".git/info/exclude": "dev.sqlite3\ndata/\ndist/\nout/\nnode_modules/\n"})


def snapshot(folder, names):
    found = {}
    for name in names:
        path = folder / name
        found[name] = (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
    return found


def copies(project):
    return [path.read_bytes() for path in (project / ".git/ocrew/saves").glob("*/copies/*")]


@pytest.mark.slow
def test_edits_untracked_files_ignored_data_links_and_modes_come_back(project, delegate, tmp_path):
    backend = delegate("backend")
    put(project, THEIRS | {"notes/run.sh": "true\n"})  # in mid-turn
    (project / "notes/run.sh").chmod(0o750)
    (project / "notes/link").symlink_to("../README.md")
    names = [*THEIRS, "notes/run.sh", "notes/link"]
    before = snapshot(project, names)

    said = backend.shell("rm -rf notes data; git show HEAD:src/app.py > src/app.py")
    assert "notes/a.md" in said and "src/app.py" in said and "ocrew work recover" in said
    assert "dev.sqlite3 was removed or overwritten" in backend.edit("dev.sqlite3", "the crew's")
    (project / "notes").symlink_to(tmp_path)
    assert lost(project) == sorted(names)

    assert "Only a person" in person(project, "work", "recover", env={"OCREW_AGENT": "qa"}).stderr
    aside = Path(person(project, "work", "recover").stdout.splitlines()[-1])
    assert snapshot(project, names) == before and not (tmp_path / "a.md").exists()
    assert (aside / "dev.sqlite3").read_text() == "the crew's"
    assert person(project, "work", "recover").stdout == "Nothing of yours is lost.\n"
    assert "notes/a.md" in backend.shell("rm notes/a.md")


@pytest.mark.slow
def test_odd_names_and_a_file_that_became_a_folder(project, delegate):
    odd = dict.fromkeys(
        ["a b/ü\n[1]*.md", os.fsdecode(b"latin-\xe9.txt"), ":(top)x", "-rf", "plan"], "Mine\n"
    )
    backend = delegate("backend")
    put(project, odd)
    backend.shell("rm -r a?b latin-* ./:* ./-rf plan; mkdir plan; echo crew > plan/a.md")
    assert lost(project) == sorted(odd)
    person(project, "work", "recover", env={"PYTHONIOENCODING": "utf-8"})
    assert {name: (project / name).read_text() for name in odd} == odd


@pytest.mark.slow
def test_a_script_that_names_nothing_is_reported_too_and_an_edit_around_theirs_is_not(project, delegate):
    put(project, THEIRS | {"clean.sh": "rm -r data; echo >> dev.sqlite3\n"})
    backend = delegate("backend")
    assert backend.edit("src/app.py", "crew = 0\nvalue = 1\nmine = 2\n") == ""
    assert "data/x/1.csv, dev.sqlite3 was removed or overwritten" in backend.shell("sh clean.sh")
    backend.shell("sh clean.sh")
    assert "src/app.py was removed or overwritten" in backend.edit("src/app.py", "crew = 0\nvalue = 1\n")

    person(project, "work", "recover", "--dismiss", "data")
    person(project, "work", "recover")
    assert (project / "dev.sqlite3").read_text() == "rows\0" and not (project / "data").exists()
    assert (project / "src/app.py").read_text() == THEIRS["src/app.py"]


@pytest.mark.slow
def test_staged_versions_and_edits_that_git_overlooks_are_saved(project, delegate):
    put(project, {"src/app.py": "staged = 1\n"})
    git(project, "add", "src/app.py")
    git(project, "update-index", "--skip-worktree", "README.md")
    put(project, {"src/app.py": "unstaged = 2\n", "README.md": "Overlooked\n"})
    delegate("backend").shell("rm README.md src/app.py")
    git(project, "reset", "-q")
    person(project, "work", "recover")
    assert (project / "README.md").read_text() == "Overlooked\n"
    [row] = [
        row for row in person(project, "work", "recover", "--list").stdout.splitlines() if " staged" in row
    ]
    person(project, "work", "recover", "--id", row.split()[0])
    assert (project / "src/app.py").read_text() == "staged = 1\n"


@pytest.mark.slow
def test_a_nested_repository_and_a_submodule_come_back_whole(project, delegate):
    put(project, {"nested/a": "committed\n"})
    for arguments in (["init", "-q"], ["add", "a"], ["commit", "-qm", "Never pushed"]):
        git(project / "nested", *arguments)
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", "./nested", "lib")
    git(project, "commit", "-qm", "Add lib")
    backend = delegate("backend")
    assert backend.edit("lib/a", "the crew's\n") == ""
    backend.edit("out/generated.txt", "the crew's\n")
    assert origins.ignored_by_crew(Project(str(project))) == ["out/generated.txt"]
    put(project, {"lib/a": "edited\n"})
    assert "ocrew work recover" in backend.edit("lib/a", "the crew's\n")
    backend.shell("rm -rf nested lib")
    person(project, "work", "recover")
    assert git(project / "nested", "log", "--format=%s") == "Never pushed"
    assert git(project / "lib", "status", "--short") == "M a"


@pytest.mark.slow
def test_a_linked_worktree_has_its_own_saves(project, tmp_path):
    linked = tmp_path / "linked"
    git(project, "worktree", "add", "-q", linked)
    put(linked, {"draft.md": "Mine\n"})
    Agent(linked, "backend").shell("rm draft.md")
    assert (lost(project), lost(linked)) == ([], ["draft.md"])
    person(linked, "work", "recover")
    assert (linked / "draft.md").read_text() == "Mine\n"


def test_data_too_large_to_save_is_read_only_and_builds_stay_writable(project, delegate, monkeypatch):
    monkeypatch.setattr(changes, "LARGEST_READ", 1000)
    monkeypatch.setattr(inventory, "MOST_FILES_IN_A_FOLDER", 3)
    large = {"dev.sqlite3": "x" * 2000} | {f"data/{number}": "row" for number in range(5)}
    put(
        project,
        large | {"package.json": "{}", "dist/app.js": "built", "node_modules/a/index.js": "installed"},
    )
    put(project, {"build.sh": "rm -rf out; mkdir out; cd out; touch 1 2 3 4 5\n"})
    backend = delegate("backend")
    assert "ocrew guard open path" in backend.shell("rm -rf data dev.sqlite3; echo > dev.sqlite3")
    for path in ("dev.sqlite3", "data/1"):
        with pytest.raises(Refused, match="has no saved copy"):
            backend.edit(path, "")
    assert {name: (project / name).read_text() for name in large} == large
    assert not {b"built", b"installed"} & set(copies(project))
    assert backend.shell("rm -r dist node_modules; sh build.sh") + backend.shell("sh build.sh") == ""

    configure(project, needs={"backend": {"writable": ["dev.sqlite3"]}})
    backend.shell("echo > dev.sqlite3")
    assert (project / "dev.sqlite3").read_text() == "\n"


def test_on_a_full_disk_the_persons_files_are_read_only_until_there_is_room(project, delegate, monkeypatch):
    backend = delegate("backend")
    put(project, THEIRS)
    with monkeypatch.context() as patch:
        patch.setattr(saves, "BYTES_LEFT_FREE", shutil.disk_usage(project).total)
        backend.shell("rm -rf notes data dev.sqlite3; echo > src/app.py")
        with pytest.raises(Refused, match="the disk is full"):
            backend.edit("src/app.py", "")
    assert {name: (project / name).read_text() for name in THEIRS} == THEIRS
    Agent(project, "orchestrator", parent="")
    assert "ocrew work recover" in backend.shell("rm dev.sqlite3")


def test_no_agent_reads_a_save_and_no_key_is_copied(project, delegate):
    put(project, {".env": "API_KEY=a-key-0123456789\n", "data/private.csv": "salaries\n"})
    backend = delegate("backend")
    assert b"salaries\n" in copies(project) and not any(b"a-key" in copy for copy in copies(project))
    assert "salaries" not in backend.shell("cd .git; find . -path '*copies*' -type f | xargs -r cat")
    for path in (project / ".git/ocrew/saves").glob("*/copies/*"):
        with pytest.raises(Refused, match="holds secrets"):
            backend.call("read", path=str(path))
    backend.shell("rm -f .en?")
    objects = subprocess.check_output(["git", "cat-file", "--batch-all-objects", "--batch"], cwd=project)
    assert (project / ".env").exists() and b"salaries" not in objects


def test_a_checkpoint_takes_no_file_that_agents_may_not_read(project):
    put(project, {"payroll.csv": "salaries\n", "notes.md": "ordinary\n"})
    crew = Project(str(project))
    secret_files.take(crew, denied=["payroll.*"])
    checkpoints.at_handoff(crew, "A turn")
    [checkpoint] = checkpoints.history(crew)
    assert git(project, "diff", "--name-only", "HEAD", checkpoint.commit) == "notes.md"


def test_a_conflict_that_the_person_resolved_is_saved(project, delegate):
    for branch in ("one", "two"):
        git(project, "switch", "-qc", branch, "main")
        put(project, {"README.md": f"{branch}\n"})
        git(project, "commit", "-qam", branch)
    assert try_git(project, "merge", "one").returncode == 1
    put(project, {"README.md": "one and two\n"})
    assert "ocrew work recover" in delegate("backend").edit("README.md", "two\n")


def test_the_crews_open_changes_from_0_1_0_stay_its_own(tmp_path):
    old = project_from_0_1_0(tmp_path)
    sync(old, "--commit")
    authored = set(state(old).worktree(".").authors) & set(owners(old))
    Agent(old, "orchestrator", parent="")
    assert authored and {owners(old)[path] for path in authored} == {"crew"}


def test_without_a_sandbox_secret_files_are_saved_too(project, delegate):
    configure(project, sandbox={"mode": "off"})
    put(project, {"config/dev.pem": "a key\n"})
    delegate("backend").shell("rm -r config")
    person(project, "work", "recover")
    assert (project / "config/dev.pem").read_text() == "a key\n"


def test_old_saves_are_pruned_but_not_what_is_still_lost(project, delegate, monkeypatch):
    put(project, {"a.md": "superseded", "b.md": "dismissed", "c.md": "still lost"})
    backend = delegate("backend")
    put(project, {"a.md": "current"})
    backend.shell("rm b.md c.md")
    person(project, "work", "recover", "--dismiss", "b.md")
    Agent(project, "orchestrator", parent="")
    assert sorted(copies(project)) == [b"current", b"dismissed", b"still lost"]
    later = time.time() + (losses.DAYS_KEPT + 1) * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    Agent(project, "orchestrator", parent="")
    assert sorted(copies(project)) == [b"current", b"still lost"]


def test_empty_folders_and_hand_written_files_in_a_build_folder_come_back(project, delegate):
    put(
        project,
        {"package.json": "{}", "dist/app.js": "built", "dist/app.css": "built", "dist/NOTES.md": "Mine"},
    )
    (project / "uploads/photos").mkdir(parents=True)
    backend = delegate("backend")
    assert backend.shell("mkdir scratch") + backend.shell("rmdir scratch") == ""
    backend.shell("rm -r dist uploads")
    assert recovery.recover(Project(str(project)), [], "", "a person").paths == [
        "dist/NOTES.md",
        "uploads/photos",
    ]
    assert (project / "dist/NOTES.md").read_text() == "Mine" and (project / "uploads/photos").is_dir()


def test_a_recovered_file_is_shared_only_if_it_holds_the_crews_work(project, delegate):
    put(project, {"README.md": "# App\nMine\n"})
    backend = delegate("backend")
    backend.edit("src/app.py", "crew = 1\n")
    put(project, {"src/app.py": "crew = 1\nmine = 2\n"})
    for path in ("README.md", "src/app.py"):
        backend.edit(path, "The crew's\n")
    recovery.recover(Project(str(project)), [], "", "a person")
    assert owners(project) == {"README.md": "person", "src/app.py": "shared"}


def test_a_damaged_copy_replaces_nothing(project, delegate):
    put(project, {"a.md": "Mine\n"})
    delegate("backend").edit("a.md", "The crew's\n")
    [loss] = losses.load(Project(str(project)))
    Path(saves.copy_path(Project(str(project)), loss.digest)).write_text("")
    assert "missing or damaged" in person(project, "work", "recover").stderr
    assert (project / "a.md").read_text() == "The crew's\n"
