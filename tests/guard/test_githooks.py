import shutil
import subprocess
import sys

import pytest

from tests.guard.driver import Agent, Refused, person, put, try_git
from tests.support import tools
from tests.support.projects import git

LOGGING_HOOK = (
    '#!/bin/sh\n. "$(dirname "$0")/helper.sh"\necho "$(basename "$0") $WORD $(cat | wc -l)" >> "$LOG"\n'
)


def add_hooks(folder, *names):
    put(folder, {"helper.sh": "WORD=helped\n"} | dict.fromkeys(names, LOGGING_HOOK))
    for name in names:
        (folder / name).chmod(0o755)


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    return lambda: (tmp_path / "log").read_text().split()


def blocked_by_claim(project):
    with Agent(project, "backend") as backend:
        backend.tool("crew_claim", paths=["src"])
        put(project, {"src/app.py": "changed\n"})
        return "claimed by backend" in try_git(project, "commit", "-am", "Change").stderr


def test_existing_hooks_keep_their_name_helpers_and_input(project, tmp_path, log):
    hooks = project / ".git/hooks"
    add_hooks(hooks, "pre-commit", "pre-push")
    person(project, "install")
    person(project, "install")
    git(tmp_path, "init", "-q", "--bare", "remote")

    assert blocked_by_claim(project)
    git(project, "commit", "-qam", "Change")
    git(project, "push", "-q", tmp_path / "remote", "main")
    assert log() == ["pre-commit", "helped", "0", "pre-push", "helped", "1"]

    person(project, "uninstall")
    assert (hooks / "pre-push").read_text() == LOGGING_HOOK and not (hooks / "reference-transaction").exists()


def test_husky_is_chained_in_every_worktree(project, tmp_path, log):
    husky = ["node", tools.npm_package("husky", "husky@9.1.7") / "bin.js"]
    add_hooks(project / ".husky", "pre-commit", "post-commit")
    subprocess.run(husky, cwd=project, check=True)
    person(project, "install")
    subprocess.run(husky, cwd=project, check=True)  # as every `npm install` does
    git(project, "worktree", "add", "-q", tmp_path / "linked")

    git(project, "commit", "--allow-empty", "-qm", "Chained")
    assert log() == ["pre-commit", "helped", "0", "post-commit", "helped", "0"]
    assert person(project, "health").stdout.count("ok    hooks") == 2
    assert blocked_by_claim(tmp_path / "linked")

    moved = shutil.copytree(project, tmp_path / "moved", symlinks=True)
    assert git(moved, "config", "core.hooksPath") == ".husky/_"
    person(project, "uninstall")
    assert git(project, "config", "--get-all", "core.hooksPath") == ".husky/_"


def test_a_hooks_folder_that_links_to_tracked_files_is_left_alone(project, log):
    add_hooks(project / "hooks", "pre-commit")
    shutil.rmtree(project / ".git/hooks")
    (project / ".git/hooks").symlink_to("../hooks")

    assert blocked_by_claim(project)
    git(project, "commit", "-qam", "Change")
    assert log() == ["pre-commit", "helped", "0"]
    with pytest.raises(Refused, match="is protected"):
        Agent(project, "backend").edit("hooks/pre-push", "x")
    assert sorted(path.name for path in (project / "hooks").iterdir()) == ["helper.sh", "pre-commit"]


@pytest.mark.parametrize("broken", [".ocrew/guard/source.txt", ".ocrew/settings.json"])
def test_a_broken_guard_says_so_at_a_commit_with_the_way_past(project, broken):
    put(project, {broken: "def ("})
    refused = try_git(project, "commit", "-am", "Change")
    assert refused.returncode == 1 and "THE GUARD IS BROKEN" in refused.stderr
    assert "git commit --no-verify" in refused.stderr
    git(project, "commit", "--no-verify", "-qam", "Change")


@pytest.mark.parametrize("first", ["pre-commit", "ocrew"])
def test_pre_commit_is_chained_whichever_came_first(project, log, monkeypatch, first):
    def pip(folder):
        tools.run_installer(
            sys.executable, "-m", "uv", "pip", "install", "--target", folder, "pre-commit==4.3.0"
        )

    monkeypatch.setenv("PYTHONPATH", str(tools.installed("pre-commit", ["pre-commit==4.3.0"], pip)))
    hook = "{id: note, name: note, language: system, entry: sh -c 'echo ran >> $LOG', always_run: true}"
    put(project, {".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{hook}]}}]\n"})
    git(project, "add", "-A")
    if first == "pre-commit":
        person(project, "uninstall")
    subprocess.run([sys.executable, "-m", "pre_commit", "install"], cwd=project, check=True)
    person(project, "install")

    git(project, "commit", "-qm", "Add pre-commit")
    assert log() == ["ran"]
    assert blocked_by_claim(project)
    assert "ok    hooks" in person(project, "health").stdout
