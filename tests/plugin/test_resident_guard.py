"""One guard stays beside OpenCode: it fails closed, comes back, follows its files, and ends with OpenCode."""

import contextlib
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import folders
from tests.guard.driver import configure, need_sandbox, put, state, trail
from tests.support.model import call, delegate, read, write
from tests.support.opencode import OpenCode, wait_until
from tests.support.projects import git
from tests.tracking.sorting import owners

# It is told apart from every other process by its duration.
ENDLESS = f"sleep 9{os.getpid()}"
# For what runs the same code on both versions of OpenCode.
on_one_version = pytest.mark.parametrize("opencode", [2], indirect=True)


def running(*words):
    """The live processes that have all these words among their arguments."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if set(map(str, words)) <= set(process.cmdline()):
                found.append(process)
    return found


def guard_processes(project):
    return running(project / ".ocrew/guard/__main__.py", "serve")


def resident(project):
    """The one guard process that is no fork of another."""
    everything = guard_processes(project)
    (top,) = (process for process in everything if process.parent() not in everything)
    return top


def as_backend(opencode, project, *turns):
    """What each call returned."""
    backend = opencode.model.script("backend", *turns)
    opencode.model.script("orchestrator", delegate("backend", "Go."))
    opencode.prompt(project)
    return backend.results


def after(action, next_call):
    """A turn of the model that first does something to the project."""

    def turn(request):
        action()
        return next_call

    return turn


def add_to_the_guard(project, code):
    """Have each request run this code first, with `request` in reach."""
    bundle = project / ".ocrew/guard/source.txt"
    line = '            self.runs_a_tool = request["event"] == "tool"\n'
    assert line in bundle.read_text()
    bundle.write_text(bundle.read_text().replace(line, f"{line}            {code}\n"))


def start_endless_tests(opencode, project, pool):
    configure(project, test_command=ENDLESS)
    opencode.model.script("qa", call("crew_test"))
    opencode.model.script("#test", delegate("qa", "Go."))
    return start_endless_call(opencode, project, pool, "#test")


def start_endless_call(opencode, project, pool, text="Go."):
    session = opencode.session(project)
    prompt = pool.submit(session.prompt, text)
    wait_until(lambda: running(*ENDLESS.split()) or prompt.done(), "the call to start")
    assert not prompt.done()
    return session


def test_one_guard_serves_every_call_and_follows_its_settings_and_its_source(opencode, routed):
    need_sandbox()
    seen = []

    def look():
        seen.append({process.pid for process in guard_processes(routed)})

    def upgrade():
        add_to_the_guard(routed, "if 'd.py' in str(request): return b'{\"refuse\": \"a newer guard\"}\\n'")

    results = as_backend(
        opencode,
        routed,
        after(look, write("src/a.py")),
        after(lambda: configure(routed, protected=["src/b.py"]), write("src/b.py")),
        after(look, write("src/c.py")),
        after(upgrade, write("src/d.py")),
    )

    assert seen[0] == seen[1] != set()
    assert sorted(path.name for path in routed.glob("src/?.py")) == ["a.py", "c.py"]
    assert "a newer guard" in results[3]
    wait_until(lambda: not seen[0] & {one.pid for one in guard_processes(routed)}, "the old guard to end")
    sandboxes = Path(folders.of(Project(str(routed))).temporary)
    wait_until(lambda: list(sandboxes.glob("gateway-*/socket")), "the sandbox, though no command ran")
    opencode.forget(routed)
    wait_until(lambda: not guard_processes(routed), "the guard to end with its project")
    wait_until(lambda: not list(sandboxes.glob("gateway-*/socket")), "the sandbox to end with its project")


@on_one_version
def test_a_guard_that_dies_or_hangs_refuses_the_call_and_comes_back(opencode, routed):
    faults = {"worker": "os.getpid(), 9", "guard": "os.getppid(), 9", "hang": "os.getppid(), signal.SIGSTOP"}
    for name, target in faults.items():
        add_to_the_guard(routed, f"if 'src/{name}.py' in str(request): os.kill({target}); time.sleep(1)")

    def kill_between_calls():
        guard = resident(routed)
        guard.kill()
        # Until OpenCode has collected its exit status, a call could still be sent to it.
        wait_until(lambda: not psutil.pid_exists(guard.pid) and not guard_processes(routed))

    results = as_backend(
        opencode,
        routed,
        *(write(f"src/{name}.py") for name in faults),
        write("src/back.py"),
        after(kill_between_calls, read("README.md")),
    )

    assert sorted(path.name for path in routed.glob("src/*.py")) == ["app.py", "back.py"]
    assert all("The guard is not working" in result for result in results[:3])
    assert "# App" in results[4]


@on_one_version
def test_a_call_that_the_guard_died_in_does_not_claim_what_the_person_saves_next(opencode, routed):
    begun = "events.handle(Project(self.root), request)"
    add_to_the_guard(routed, f"if request.get('tool') == 'write': {begun}; os.kill(os.getpid(), 9)")

    def save():
        put(routed, {"src/mine.py": "mine\n"})

    as_backend(opencode, routed, write("src/mine.py"), after(save, read("README.md")))

    assert owners(routed)["src/mine.py"] in ("person", "unclear")


@on_one_version
def test_a_turn_whose_end_failed_gives_up_its_claims_at_the_next_prompt(opencode, routed, tmp_path):
    broken = tmp_path / "broken"
    broken.touch()
    add_to_the_guard(routed, f"if request['event'] == 'idle' and os.path.exists('{broken}'): raise OSError")
    as_backend(opencode, routed, write("src/a.py"))
    assert state(routed).claims
    broken.unlink()

    opencode.model.script("orchestrator", "Done.")
    opencode.prompt(routed)

    assert not state(routed).claims and not state(routed).turns


def test_a_long_test_run_blocks_no_other_call_and_ends_when_it_is_stopped(opencode, routed):
    with ThreadPoolExecutor() as pool:
        session = start_endless_tests(opencode, routed, pool)
        try:
            assert "# App" in as_backend(opencode, routed, read("README.md"))[0]
            assert running(*ENDLESS.split())
        finally:
            session.abort()
    wait_until(lambda: not running(*ENDLESS.split()), "the tests to end")


@on_one_version
def test_the_guard_and_its_test_run_end_when_opencode_is_killed(opencode, routed, tmp_path):
    with ThreadPoolExecutor() as pool, OpenCode(opencode.major, tmp_path / "home", opencode.model) as doomed:
        start_endless_tests(doomed, routed, pool)
        resident(routed).parent().send_signal(signal.SIGKILL)
        wait_until(lambda: not guard_processes(routed), "the guard to end")
        wait_until(lambda: not running(*ENDLESS.split()), "the tests to end")


def test_the_last_turn_is_recorded_before_opencode_run_exits(opencode, routed):
    opencode.model.script("orchestrator", delegate("backend", "Go."))
    assert opencode.run(routed).returncode == 0
    assert {event["role"] for event in trail(routed, "usage")} == {"backend", "orchestrator"}
    wait_until(lambda: not guard_processes(routed), "the guard to end")


def test_the_guard_has_the_rules_that_opencode_resolved_and_hears_of_tools_not_offered(
    opencode, routed, tmp_path
):
    heard = tmp_path / "heard"
    rules = "repr(self.rulebook and self.rulebook.agents['backend'].for_tool('read'))"
    add_to_the_guard(routed, f"print(json.dumps([request, {rules}]), file=open('{heard}', 'a'))")
    agent = routed / ".opencode/agents/backend.md"

    def deny(pattern):
        agent.write_text(agent.read_text().replace("\n  read:\n", f'\n  read:\n    "{pattern}": deny\n'))

    def reload():
        deny("saved-meanwhile")
        if opencode.major == 2:
            wait_until(lambda: "saved-meanwhile" in str(opencode.api(routed, "GET", "/api/agent")))

    deny("from-the-start")
    as_backend(opencode, routed, delegate("qa"), after(reload, read("README.md")))

    requests = map(json.loads, heard.read_text().splitlines())
    calls = [(request, rules) for request, rules in requests if request["event"] == "before"]
    _, (not_offered, first_rules), (_, last_rules) = calls
    assert not_offered["role"] == "backend"
    assert not_offered["tool"] == "subagent" or not_offered["args"]["tool"] == "task"
    assert "from-the-start" in first_rules and "saved-meanwhile" not in first_rules
    assert ("saved-meanwhile" in last_rules) == (opencode.major == 2)


@on_one_version
def test_stopping_a_call_ends_git_and_what_git_started(opencode, routed):
    git(routed, "remote", "add", "origin", routed)
    git(routed, "config", "remote.origin.uploadpack", f"{ENDLESS}; git-upload-pack")
    opencode.model.script("devops", call("crew_git", action="fetch"))
    opencode.model.script("orchestrator", delegate("devops", "Go."))
    with ThreadPoolExecutor() as pool:
        session = start_endless_call(opencode, routed, pool)
        session.abort()
    wait_until(lambda: not running(*ENDLESS.split()), "git to end")
