"""The private index from which the crew's commit and its tested tree are made."""

import os

from ocrew_guard.core import git as guards_git
from ocrew_guard.core.project import Project
from ocrew_guard.delivery import trees
from ocrew_guard.policy import changes
from tests.guard.driver import put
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
