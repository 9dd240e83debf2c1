"""The macOS back end, without a Mac: its rules are evaluated here, and sandbox-exec is a stand-in."""

import os
import re
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocrew_guard.cli.health import examine
from ocrew_guard.core.project import Project
from ocrew_guard.policy import scan
from ocrew_guard.sandbox import proof, reach, seatbelt
from ocrew_guard.sandbox.confinement import Access, Confinement, access_to
from ocrew_guard.sandbox.gateway_protocol import Abilities
from tests.guard.driver import Agent, Refused, put
from tests.sandbox import standins
from tests.support.opencode import wait_until
from tests.support.projects import git

# The words that Bazel, Codex and sandbox-runtime use in their profiles.
KNOWN_WORDS = {
    *("version", "1", "allow", "deny", "default", "param", "literal", "subpath", "regex", "remote", "ip"),
    *("file-read*", "file-write*", "file-read-metadata", "file-write-unlink", "appleevent-send", "lsopen"),
    *("signal", "target", "same-sandbox", "network-outbound", "unix-socket"),
}
UNCONFINED = '#!/bin/sh\nshift 2; while case "$1" in -D*) shift;; *) false;; esac; do :; done\nexec "$@"\n'


class Profile:
    """Evaluates a profile as Seatbelt does: the last rule that matches decides."""

    def __init__(self, confinement):
        _, text, *definitions = seatbelt.arguments(confinement)
        self.parameters = dict(definition.removeprefix("-D").split("=", 1) for definition in definitions)
        stack = [[]]
        for token in re.findall(r'#?"[^"]*"|[()]|[^\s()]+', text):
            if token == "(":
                stack.append([])
            elif token == ")":
                stack[-2].append(stack.pop())
            else:
                assert token.endswith('"') or token in KNOWN_WORDS
                stack[-1].append(token.lstrip("#").strip('"'))
        (self.rules,) = stack

    def allows(self, operation, subject):
        for action, *parts in reversed(self.rules):
            filters = [part for part in parts if isinstance(part, list)]
            names = [part for part in parts if isinstance(part, str)]
            applies = any(name == "default" or operation.startswith(name.rstrip("*")) for name in names)
            if applies and (not filters or any(self.matches(each, str(subject)) for each in filters)):
                return action == "allow"
        raise AssertionError("no default")

    def matches(self, condition, subject):
        kind, *_, value = condition
        if kind == "remote" and condition[1] == "unix-socket":
            return self.matches(value, subject)
        if isinstance(value, list):
            value = self.parameters[value[1]]
        if kind == "regex":
            return re.search(value, subject)
        if kind == "remote":
            return subject.startswith(value.removesuffix("*"))
        return subject == value or (kind == "subpath" and subject.startswith(value + "/"))


@pytest.fixture
def mac(monkeypatch, disk):
    """A Mac on which sandbox-exec confines nothing."""
    put(disk, {"sandbox-exec": UNCONFINED})
    (disk / "sandbox-exec").chmod(0o755)
    monkeypatch.setattr(seatbelt, "PROGRAM", str(disk / "sandbox-exec"))
    monkeypatch.setattr(seatbelt, "is_this_system", lambda: True)
    return disk / "sandbox-exec"


paths = st.lists(st.sampled_from(["a", 'b") (allow default', "c=é"]), min_size=1, max_size=3).map(
    lambda names: "/nowhere/" + "/".join(names)
)
several = st.lists(paths, max_size=3).map(tuple)


@given(several, several, several, several, paths)
def test_the_profile_gives_each_path_the_access_of_its_confinement(
    writable, disposable, readable, hidden, path
):
    confinement = Confinement("qa", "/scratch", writable, disposable, readable, hidden)
    profile, access = Profile(confinement), access_to(confinement.places(), path)

    assert profile.allows("file-read-data", path) is (access is not Access.HIDE)
    assert profile.allows("file-write-data", path) is (access is Access.WRITE)


@pytest.mark.slow
@pytest.mark.parametrize("role", ["backend", "reviewer"])
def test_the_profile_agrees_with_bubblewrap(project, backend, home, disk, role):
    names = ("code/app/src/app.py", "code/app/.env", "code/app/web/AGENTS.md", "code/app/.git/description")
    names += ("code/other/notes", ".pgpass", ".ssh/id", ".pyenv/version", "go/pkg/mod/a", ".cache/hook")
    put(home, dict.fromkeys(names, "seen\n"))
    opened = Project(str(project))
    profile = Profile(reach.confinement(opened, role, scan.scan(opened)))

    trials = (
        f"grep -qs ^seen {home}/{name} && echo {name}; (echo changed >> {home}/{name}) 2>&-" for name in names
    )
    read = Agent(project, role).shell("; ".join(trials)).split()

    assert read == [name for name in names if profile.allows("file-read-data", home / name)]
    changed = [name for name in names if "changed" in (home / name).read_text()]
    assert changed == [name for name in names if profile.allows("file-write-data", home / name)]


def test_the_profile_closes_the_ways_around_its_paths():
    profile = Profile(
        Confinement("qa", "/scratch", ("/app",), hidden=("/app/web/config/.env",), sockets=("/run/a",))
    )

    assert [profile.allows("file-write-unlink", f"/app{path}") for path in ("/web/config", "/web", "")] == [
        False
    ] * 3
    assert profile.allows("file-write-unlink", "/app/web/page") and profile.allows(
        "file-write-data", "/dev/null"
    )
    reached = ("localhost:3000", "/scratch/a.sock", "/run/a", "192.0.2.1:443", "/run/docker.sock")
    assert [profile.allows("network-outbound", to) for to in reached] == [True, True, True, False, False]
    assert not any(
        profile.allows(operation, "other") for operation in ("lsopen", "appleevent-send", "signal")
    )


@pytest.mark.parametrize(
    ("stand_in", "cause"),
    [
        (UNCONFINED, "let a forbidden write through"),
        ("#!/bin/sh\necho 'sandbox_apply: Operation not permitted' >&2; exit 71", "sandbox_apply"),
        (
            '#!/bin/sh\nfor last; do :; done; echo new > "$last/open/file"; cat "$last/closed"',
            "forbidden read",
        ),
    ],
)
def test_a_sandbox_that_fails_its_proof_gives_no_shell(project, mac, stand_in, cause):
    mac.write_text(stand_in)
    with pytest.raises(Refused, match=cause):
        Agent(project, "backend").shell("touch ran")
    assert not (project / "ran").exists()


def test_commands_start_reach_the_proxy_and_end_with_opencode(project, mac, monkeypatch):
    monkeypatch.setattr(proof, "prove", lambda *_: Abilities())
    with subprocess.Popen(["sleep", "4321"]) as opencode, standins.service("127.0.0.9") as inner:
        backend = Agent(project, "backend", pid=opencode.pid)
        refused = backend.shell(f"curl -s 127.0.0.9:{inner.server_port}")
        pid = backend.shell("sleep 4321 >/dev/null 2>&1 & echo $!").strip()
        opencode.kill()

    assert "ocrew guard open host 127.0.0.9" in refused and inner.requests == []
    wait_until(lambda: not os.path.exists(f"/proc/{pid}/cwd"), "the background command's end")
    assert git(project, "status", "--short") == ""
    (check,) = [check for check in examine(Project(str(project))) if check.name == "sandbox"]
    assert "leaves open your local ports" in check.detail
