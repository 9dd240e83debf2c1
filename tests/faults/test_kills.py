"""Each part is killed at each step of a call: nothing is lost or left running, and the next call works."""

import contextlib
import itertools
import os

import psutil
import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import folders, gateway_client
from ocrew_guard.tracking import recovery
from tests.faults.resident import Failed, Resident, processes_of
from tests.guard.driver import configure, need_sandbox, put, state
from tests.support.opencode import wait_until
from tests.tracking.sorting import lost, owners

pytestmark = pytest.mark.slow
ENDLESS = f"8{os.getpid()}"


@pytest.fixture
def guard(project):
    need_sandbox()
    with Resident(project) as resident:
        yield resident
    wait_until(lambda: not processes_of(project), "every process to end")
    assert not state(project).damaged


def steps(victim):
    """A worker outlives its supervisor and finishes the request, so there the step matters less."""
    return itertools.count(1, 1 if victim == "worker" else 5)


def endless_sleeps():
    listed = psutil.process_iter(["cmdline"])
    return [process for process in listed if process.info["cmdline"] == ["sleep", ENDLESS]]


@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_a_call_whose_guard_died_before_it_claims_nothing_of_the_persons(project, guard, victim):
    backend = guard.subagent()
    for step in steps(victim):
        name = f"mine{step}.py"
        put(project, {f"saved{step}.md": f"{step}\n"})
        with contextlib.suppress(Failed):
            guard.begin_shell(backend, f"echo crew > {name}", (step, victim))
            break
        put(project, {name: "the person's\n"})
        assert guard.shell(backend, "echo back").startswith("back\n")
        assert owners(project)[name] in ("person", "unclear"), f"after step {step}"
    assert step > 5


@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_work_that_a_call_destroyed_comes_back_though_the_guard_died_after_it(project, guard, victim):
    backend = guard.subagent()
    for step in steps(victim):
        put(project, {"notes.md": f"draft {step}\n"})
        start, end = guard.begin_shell(backend, f"rm notes.md; echo crew > new{step}.py")
        start().communicate()
        survived = False
        with contextlib.suppress(Failed):
            end((step, victim))
            survived = True
        guard.ask("before", backend, tool="read", args={"path": "README.md"})
        assert lost(project) == ["notes.md"], f"after step {step}"
        assert owners(project)[f"new{step}.py"] in ("crew", "unclear"), f"after step {step}"
        recovery.recover(Project(str(project)), [], "", "a person")
        assert (project / "notes.md").read_text() == f"draft {step}\n"
        if survived:
            break
    assert step > 5


def test_a_turn_whose_end_was_cut_off_is_closed_at_the_next_start(project, guard):
    for step in itertools.count(1, 3):
        backend = guard.subagent()
        edit = {"id": "edit", "tool": "write", "args": {"path": "src/app.py"}}
        memo = guard.ask("before", backend, **edit)["memo"]
        put(project, {"src/app.py": f"value = {step}0\n"})
        guard.ask("after", backend, memo=memo, **edit)
        with contextlib.suppress(Failed):
            guard.ask("idle", backend, (step, "worker"))
            break
        guard.restart_opencode()
        guard.conversation()
        assert not state(project).turns and not state(project).claims, f"after step {step}"
        assert owners(project) == {"src/app.py": "crew"}
    assert step > 5


@pytest.mark.parametrize("mode", ["auto", "off"])
@pytest.mark.parametrize("victim", ["worker", "supervisor"])
def test_a_test_run_ends_with_the_guard_that_started_it(project, guard, victim, mode):
    configure(project, test_command=f"sleep {ENDLESS}", sandbox={"mode": mode})
    backend = guard.subagent()
    guard.send("tool", backend, tool="crew_test", args={})
    wait_until(endless_sleeps, "the tests to start")
    supervisor = psutil.Process(guard.process.pid)
    try:
        for process in supervisor.children() if victim == "worker" else [supervisor]:
            process.kill()
        wait_until(lambda: not endless_sleeps(), "the tests to end")
    finally:
        for process in endless_sleeps():
            process.kill()


@pytest.mark.parametrize("victim", ["holder", "gateway"])
def test_a_command_never_runs_unconfined_when_the_sandbox_dies(project, guard, home, victim):
    """The gateway is the process that serves the proxy."""
    crew, backend = folders.of(Project(str(project))), guard.subagent()

    def kill():
        holder = psutil.Process(gateway_client.status(crew, guard.opencode.pid).holder)
        (holder if victim == "holder" else holder.parent().parent()).kill()
        wait_until(lambda: not holder.is_running() or holder.status() == "zombie", "the holder to end")

    start, end = guard.begin_shell(backend, f"touch ran {home}/escaped")
    kill()
    command = start()
    command.communicate()
    end()
    assert command.returncode and not (project / "ran").exists() and not (home / "escaped").exists()

    put(project, {"notes.md": "mine\n"})
    start, end = guard.begin_shell(backend, f"rm notes.md; sleep {ENDLESS} & sleep {ENDLESS}")
    command = start()
    wait_until(lambda: len(endless_sleeps()) == 2, "the command to start")
    kill()
    command.communicate()
    assert command.returncode and not endless_sleeps() and "ocrew work recover" in end()

    start, end = guard.begin_shell(backend, "true")
    start().communicate()
    kill()
    end()
    assert guard.shell(backend, "echo back") == "back\n"
    remains = [name for folder in crew for name in os.listdir(folder) if name.count("-") == 2]
    assert len(set(remains)) == 1, "only the living gateway has folders"
