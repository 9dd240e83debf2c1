import os
import pty
import select
import subprocess
import sys

import pytest
import yaml

from tests.support.projects import git, ocrew


def test_new_needs_no_terminal_router_forge_or_git_identity(tmp_path):
    bare = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "GIT_CONFIG_NOSYSTEM": "1"}
    (tmp_path / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    done = ocrew("new", "nowy łoś", cwd=tmp_path, env=bare)
    project = tmp_path / "nowy łoś"
    assert (done.returncode, done.stderr) == (0, "")
    assert "cd 'nowy łoś'" in done.stdout
    assert (git(project, "status", "-s"), git(project, "rev-list", "--count", "main")) == ("", "1")
    assert (project / ".git/ocrew/check-claims").exists()
    assert str(tmp_path) not in git(project, "show", "HEAD")


def test_new_fills_an_empty_folder_and_refuses_any_other(tmp_path):
    assert ocrew("new", ".", cwd=tmp_path).returncode == 0
    done = ocrew("new", tmp_path)
    assert done.returncode == 2
    assert "ocrew adopt" in done.stderr


@pytest.mark.slow
def test_new_asks_on_a_terminal(tmp_path):
    terminal, child = pty.openpty()
    command = [sys.executable, "-m", "ocrew", "new", tmp_path / "p", "-d", "stack=go", "-d", "budget=lean"]
    env = {**os.environ, "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    process = subprocess.Popen(command, stdin=child, stdout=child, stderr=child, env=env)
    seen = b""
    typed = [
        (b"Name of", b"ear\r"),
        (b"runs the", b"\r"),
        (b"OmniRoute", b"\r"),
        (b"hosted", b"\r"),
        (b"Forgejo", b"\r"),
        (b"router is down", b"\r"),
    ]
    try:
        for question, keys in [*typed, (b"Next:", b"")]:
            while question not in seen:
                assert select.select([terminal], [], [], 60)[0], seen
                seen += os.read(terminal, 4096)
            os.write(terminal, keys)
        assert process.wait(60) == 0
    finally:
        process.kill()
    answers = yaml.safe_load((tmp_path / "p/.copier-answers.yml").read_text())
    assert (answers["project_name"], answers["test_command"]) == ("pear", "go test ./...")
    assert answers["_src_path"] == "builtin"
