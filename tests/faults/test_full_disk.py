"""A real disk runs out of space at each step of a turn. It is a tmpfs in a private mount namespace."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import proof
from ocrew_guard.tracking import recovery
from tests.faults.resident import Failed, Resident, processes_of
from tests.guard.driver import need_sandbox, person, put, state
from tests.support.opencode import wait_until
from tests.support.projects import CHECKOUT, git
from tests.tracking.sorting import owners

MODULE = "tests.faults.test_full_disk"
STEPS = ("prompt", "before", "command", "after", "idle", "recover")
PAGES_LEFT = (0, 1, 3)


@pytest.mark.slow
def test_a_full_disk_loses_nothing_and_work_goes_on_once_there_is_room(pristine, disk):
    need_sandbox()
    inside = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", MODULE, pristine, disk]
    done = subprocess.run(inside, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def resize(disk, pages_left=None):
    """With no number there is ample room. A tmpfs takes memory only for what it holds."""
    size = (
        "1g" if pages_left is None else shutil.disk_usage(disk).used + pages_left * os.sysconf("SC_PAGESIZE")
    )
    subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)


def play_a_turn(project, guard, reach):
    """An agent destroys the person's notes, and they recover them. `reach` hears of each step."""
    reach("prompt")
    backend = guard.subagent()
    reach("before")
    start, end = guard.begin_shell(backend, "rm notes.md; seq 3000 > src/new.py")
    reach("command")
    start().communicate()
    reach("after")
    end()
    reach("idle")
    guard.ask("idle", backend)
    reach("recover")
    person(project, "work", "recover")


def run_the_launchers_on_a_full_disk(project, disk):
    """Each is made longer than a page, so that only a part of its compiled copy fits."""
    for folder in (project / ".ocrew/ci", project / ".ocrew/guard"):
        launcher = folder / "__main__.py"
        original = launcher.read_text()
        launcher.write_text(f"{original}\nPADDING = '{'x' * 2 * os.sysconf('SC_PAGESIZE')}'\n")
        for pages_left in (1, None):
            resize(disk, pages_left)
            done = subprocess.run([sys.executable, "-I", folder, "--help"], capture_output=True, text=True)
            assert "usage" in (done.stdout + done.stderr).lower(), done.stderr
        launcher.write_text(original)


def fill_at_each_step(pristine, disk):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1g", "small", disk], check=True)
    project = shutil.copytree(pristine, disk / "home/app", symlinks=True)
    shutil.copy(Path.home() / ".gitconfig", disk / "home")
    (disk / "tmp").mkdir()
    subprocess.run(["mount", "--bind", disk / "tmp", "/tmp"], check=True)
    os.environ.update(HOME=str(disk / "home"), TMPDIR="/tmp", XDG_CACHE_HOME=str(disk / "home/.cache"))
    run_the_launchers_on_a_full_disk(project, disk)
    failures = 0
    with Resident(project) as guard:
        for full_from in STEPS:
            for pages in PAGES_LEFT:
                print(f"full from {full_from}, with {pages} pages left", flush=True)
                notes = f"{full_from} {pages}\n" * 2000
                put(project, {"notes.md": notes})
                try:
                    play_a_turn(project, guard, lambda step: step == full_from and resize(disk, pages))  # noqa: B023
                except Failed:
                    failures += 1
                resize(disk)
                guard.restart_opencode()
                guard.conversation()
                recovery.recover(Project(str(project)), [], "", "a person")
                assert (project / "notes.md").read_text() == notes
                assert owners(project)["notes.md"] != "crew" and not state(project).damaged
                assert not list(project.rglob("*.tmp"))
                with contextlib.suppress(FileNotFoundError):
                    os.remove(project / "src/new.py")
        assert guard.shell(guard.subagent(), "echo back") == "back\n"
    resize(disk, 3)  # enough to begin the sandbox's trial, and too little to finish it
    with pytest.raises(GuardError, match=r"is full\. Make room"):
        proof.prove(str(project), "/tmp")
    resize(disk)
    assert failures >= len(STEPS)
    git(project, "fsck")
    wait_until(lambda: not processes_of(project), "every process to end")


if __name__ == "__main__":
    fill_at_each_step(Path(sys.argv[1]), Path(sys.argv[2]))
