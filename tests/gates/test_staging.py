"""The private index from which the crew's commit, its tested tree and a checkpoint are made."""

import os

from ocrew_guard.core import git as guards_git
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import trees
from ocrew_guard.policy import changes
from tests.gates.steps import start_with
from tests.guard.driver import put, trail, work
from tests.support.projects import git

SAME_SECOND = (1_700_000_000, 1_700_000_000)


def test_an_edit_of_the_same_size_in_the_second_of_a_merge_is_staged(project):
    git(project, "config", "core.trustctime", "false")
    file = project / "use.py"
    file.write_text("old\n")
    os.utime(file, SAME_SECOND)
    git(project, "add", "use.py")
    os.utime(project / ".git/index", SAME_SECOND)
    file.write_text("new\n")
    os.utime(file, SAME_SECOND)

    guarded = Project(str(project))
    with changes.staged(guarded, ["use.py"], on_index=True) as env:
        assert guards_git.git(guarded, "show", ":use.py", env=env).strip() == "new"


def test_the_persons_index_does_not_leak_into_the_private_one(project):
    put(project, {"README.md": "staged\n", "staged.txt": "", "intended.txt": "", "crew.txt": ""})
    git(project, "add", "README.md", "staged.txt")
    git(project, "add", "--intent-to-add", "intended.txt")
    git(project, "update-index", "--skip-worktree", "src/app.py")
    (project / "src/app.py").unlink()

    tree = trees.of_commit(Project(str(project)), ["crew.txt"])
    assert git(project, "diff", "--name-only", "HEAD", tree) == "crew.txt"


def test_a_checkpoint_keeps_a_file_whose_password_the_repository_already_holds(project):
    start_with(project, {"compose.yml": "password: app_dev_1\n"})
    put(project, {".env": "DB_PASSWORD=app_dev_1\nAPI_SECRET=own-Zr4Tn8vBq1\n"})
    work(project, {"compose.yml": "password: app_dev_1\nport: 1\n", "notes.txt": "own-Zr4Tn8vBq1\n"})
    assert trail(project, "checkpoint")[-1]["left_out"] == ["notes.txt"]
