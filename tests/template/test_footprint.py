"""A project gets few files, and those that ocrew generates stay out of its owners' way."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.guard.driver import person
from tests.support.fleet import run, sync
from tests.support.projects import git

CODE = [
    ".ocrew/ci/__init__.py",
    ".ocrew/ci/__main__.py",
    ".ocrew/guard/__main__.py",
    ".ocrew/guard/source.txt",
    ".opencode/plugins/ocrew.js",
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("footprint") / "p"
    assert run("new", root, "--defaults")[0] == 0
    return root


def test_a_new_project_has_at_most_40_files(project):
    files = git(project, "ls-files", "--cached", "--others").splitlines()
    assert len([path for path in files if "__pycache__" not in path]) <= 40


def test_generated_files_and_no_others_are_marked_for_the_forges(project):
    marked = git(project, "ls-files", ":(attr:linguist-generated)").splitlines()
    assert marked == [".ocrew/baseline.json", *CODE]


def test_a_projects_own_ruff_and_mypy_pass_over_the_launchers(project, tmp_path):
    project = shutil.copytree(project, tmp_path / "p")
    (project / "ruff.toml").write_text('line-length = 60\nlint.select = ["ALL"]\n')
    files = [path for path in CODE if path.endswith(".py")]
    for command in (
        ["ruff", "check", "--no-cache", *files],
        ["ruff", "format", "--no-cache", "--check", *files],
        ["mypy", "--strict", "--disallow-any-expr", f"--cache-dir={os.devnull}", *files],
    ):
        done = subprocess.run([sys.executable, "-m", *command], cwd=project, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("with_attributes", [True, False])
def test_a_clone_with_crlf_line_ends_works_and_is_current(project, tmp_path, with_attributes):
    clone = tmp_path / "p"
    git(tmp_path, "clone", "--quiet", "--no-checkout", "--config=core.autocrlf=true", project, clone)
    if not with_attributes:
        (clone / ".git/info/attributes").write_text("* !text !eol\n")
    git(clone, "checkout", "--quiet", "main")
    assert b"\r\n" in (clone / ".ocrew/settings.json").read_bytes()
    assert (b"\r\n" in (clone / ".ocrew/guard/source.txt").read_bytes()) != with_attributes

    assert person(clone, "install").returncode == 0
    assert person(clone, "claim", "take", "README.md").returncode == 0
    assert "README.md" in person(clone, "status").stdout
    assert sync(clone)[1]["status"] == "current"
