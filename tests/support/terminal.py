"""OpenCode's terminal interface in a tmux of its own, as a person starts it."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager

import pytest

from tests.support.opencode import wait_until
from tests.support.tools import free_port


class Terminal:
    def __init__(self, tmux):
        self.tmux = tmux

    @property
    def screen(self):
        return self.tmux("capture-pane", "-p")

    def wait_for(self, text):
        try:
            wait_until(lambda: text in self.screen)
        except TimeoutError:
            pytest.fail(f"{text!r} never appeared:\n{self.screen}")

    def enter(self, text):
        self.tmux("send-keys", "-l", text)
        self.wait_for(text)
        self.tmux("send-keys", "Enter")

    def shell(self, command):
        self.tmux("send-keys", "!")
        self.wait_for("Shell")
        self.enter(command)


@contextmanager
def background_service(opencode, project):
    """OpenCode 2 starts this by itself. Here it gets a port of its own, and is stopped afterwards."""
    if opencode.major == 1:
        yield
        return
    for setting in (("hostname", "127.0.0.1"), ("port", str(free_port()))):
        assert opencode.cli(project, "service", "set", *setting).returncode == 0
    try:
        yield
    finally:
        opencode.cli(project, "service", "stop")


@contextmanager
def terminal(opencode, project):
    if shutil.which("tmux") is None:
        pytest.skip("needs tmux")
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as folder, background_service(opencode, project):

        def tmux(*words):
            command = ["tmux", "-S", f"{folder}/socket", "-f", "/dev/null", *words]
            env = opencode.env | {"PWD": str(project)}
            return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True).stdout

        tmux("new-session", "-d", "-x", "110", "-y", "50", opencode.program)
        try:
            yield Terminal(tmux)
        finally:
            tmux("kill-server")
