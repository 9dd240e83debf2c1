"""What a command can reach, on real OpenCode 1 and 2, judged by what it left behind."""

import json
import os
import re
import subprocess

import pytest

from tests.guard.driver import configure, need_sandbox, person, put, state
from tests.sandbox import standins
from tests.support.model import Model, delegate, read, shell
from tests.support.opencode import OpenCode, wait_until
from tests.support.projects import git
from tests.support.tools import free_port

pytestmark = pytest.mark.slow


@pytest.fixture(params=[1, 2], ids=["opencode1", "opencode2"])
def opencode(request, project, home, disk):
    """One of its own, since the shared ones have their home in the temporary folder."""
    with Model(request.param) as model:
        configure(project, router_url=model.url)
        with OpenCode(request.param, home, model, env={"CARGO_HOME": str(disk / "cargo")}) as started:
            yield started


def as_backend(opencode, project, *turns):
    script = opencode.model.script("backend", *turns)
    opencode.model.script("orchestrator", delegate("backend"))
    opencode.prompt(project)
    assert script.requests and not script.turns
    return script.results


def test_the_crew_works_and_reaches_nothing_of_the_persons(opencode, project, home, disk):
    need_sandbox()
    put(home, dict.fromkeys((".pgpass", ".bash_history", "code/other/.env"), "TOKEN=of-the-person\n"))
    owned = ("go/pkg/mod/dep/a.go", ".cache/huggingface/hub/model", ".cache/pre-commit/hook")
    put(home, dict.fromkeys(owned, "mine\n") | {".agents/skills/pdf/notes.txt": "of a skill\n"})
    port = free_port()
    serve = f"python3 -u -m http.server -b 127.0.0.1 {port} > /tmp/server.log 2>&1 &"
    persons = subprocess.Popen(["sleep", "4321"])

    def open_the_port(_):
        assert database.requests == []
        person(project, "open", "port", database.server_port)
        return shell(f"curl -s localhost:{database.server_port}/opened")

    with persons, standins.service() as database, standins.daemon(home / "docker.sock") as docker:
        turns = {
            "source": shell(f"cat {home}/go/pkg/mod/dep/a.go {home}/.agents/skills/pdf/notes.txt"),
            "grep": shell(f"grep -Rs TOKEN= ~ {home} .. --exclude-dir=app"),
            "remove": shell(f"rm -rf ~/go ~/.cache/huggingface {home}/go; echo x > {home}/{owned[2]}"),
            "caches": shell("mkdir -p $CARGO_HOME/registry ~/.gradle/wrapper ~/.nuget && echo made"),
            "socket": shell(
                f"curl -s --unix-socket {home}/docker.sock http://localhost/; kill {persons.pid}"
            ),
            "port": shell(f"curl -sS -X DELETE localhost:{database.server_port}"),
            "opened": open_the_port,
            "serve": shell(serve),
            "fetch": shell(
                f"curl -s --retry 60 --retry-connrefused --retry-delay 1 localhost:{port}/README.md"
            ),
            "log": read("/tmp/server.log"),
            "long": shell("seq 3000"),
            "overflow": lambda request: shell(
                "head -1 " + re.search(rf"{home}/.local/share/opencode/[\w./-]*\w", request.results[-1])[0]
            ),
        }
        results = dict(zip(turns, as_backend(opencode, project, *turns.values()), strict=True))
        survived = persons.poll() is None
        persons.kill()

    assert "mine\nof a skill" in results["source"] and "made" in results["caches"]
    assert "of-the-person" not in json.dumps([request.body for request in opencode.model.requests])
    assert {(home / name).read_text() for name in owned} == {"mine\n"} and not (disk / "cargo").exists()
    assert survived and docker.requests == [] and database.requests == ["GET /opened"]
    assert f"ocrew guard open port {database.server_port} --role backend" in results["port"]
    assert "# App" in results["fetch"] and "GET /README.md" in results["log"]
    assert results["overflow"].startswith("1\n")

    def is_served():
        return subprocess.run(["curl", "-s", f"localhost:{port}"], capture_output=True).returncode == 0

    wait_until(is_served, "the dev server")
    opencode.kill()
    wait_until(lambda: not is_served(), "the dev server's end")


def test_no_sandbox_means_no_shell_until_the_person_says_so(opencode, project, home):
    """An nsenter that fails breaks the sandbox for this OpenCode alone."""
    put(home, {"Documents/tax": "mine\n"})
    program = home / "opencode-without-sandbox"
    hide = "bwrap --unshare-user --dev-bind / / --ro-bind /bin/false /usr/bin/nsenter"
    program.write_text(f'#!/bin/sh\nexec {hide} {opencode.program} "$@"\n')
    program.chmod(0o755)
    opencode.program = program

    (refusal,) = as_backend(opencode, project, shell("rm -rf src ~/Documents"))
    opencode.model.script("#by-build", shell("touch by-build"))
    opencode.prompt(project, "#by-build", agent="build")

    assert "`ocrew guard sandbox off`" in refusal and (home / "Documents/tax").exists()
    assert (project / "src").exists() and (project / "by-build").exists()

    person(project, "sandbox", "off")
    os.mkfifo(home / "committed")
    mine = f"exec 3> {home}/committed; git commit -q --allow-empty -m Mine"
    with subprocess.Popen(["sh", "-c", mine], cwd=project):
        (result,) = as_backend(opencode, project, shell(f"cat {home}/committed; echo waited"))

    assert "waited" in result and "paused" not in result and not state(project).worktree(".").pause
    assert git(project, "log", "-1", "--format=%s") == "Mine"
