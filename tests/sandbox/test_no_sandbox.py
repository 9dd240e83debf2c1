"""Where no sandbox works, the crew has no shell until a person decides."""

import pytest

from ocrew_guard.cli.health import examine
from ocrew_guard.core.project import Project
from ocrew_guard.sandbox import bubblewrap, proof
from tests.guard.driver import Agent, Refused, configure, person, put

BLOCKED = "bwrap: setting up uid map: Permission denied"


@pytest.fixture
def blocked(disk, monkeypatch):
    """A bubblewrap that fails as it does on a stock Ubuntu 24.04."""
    put(disk, {"bwrap": f"#!/bin/sh\necho '{BLOCKED}' >&2; exit 1\n", "apparmor": "1\n"})
    (disk / "bwrap").chmod(0o755)
    programs = {"bwrap": f"{disk}/bwrap", "ocrew": "/usr/bin/ocrew"}
    monkeypatch.setattr(bubblewrap.shutil, "which", lambda name, path="": programs.get(name))
    monkeypatch.setattr(proof, "APPARMOR_SWITCH", str(disk / "apparmor"))
    monkeypatch.setattr(proof, "MARKS_OF_A_CONTAINER", (str(disk / "container"),))


def sandbox_check(project):
    (check,) = [check for check in examine(Project(str(project))) if check.name == "sandbox"]
    return check


@pytest.mark.slow
def test_the_crew_has_no_shell_until_a_person_goes_on_without_a_sandbox(project, blocked):
    backend = Agent(project, "backend")
    with pytest.raises(Refused) as refusal:
        backend.shell("touch ran")
    with pytest.raises(Refused, match="sandbox does not work"):
        backend.tool("crew_test")

    for text in (str(refusal.value), sandbox_check(project).detail):
        assert BLOCKED in text and "apparmor_parser -r" in text and "`ocrew guard sandbox off`" in text
        assert "\n" not in text
    assert sandbox_check(project).level == "fail" and not (project / "ran").exists()

    person(project, "sandbox", "off")
    assert backend.shell("echo ran") == "ran\n" and sandbox_check(project).level == "warn"
    person(project, "sandbox", "on")
    with pytest.raises(Refused):
        backend.shell("true")


def test_the_persons_own_agent_keeps_its_shell_unless_the_sandbox_is_required(project, blocked):
    build = Agent(project, "build", parent="")
    assert build.shell("echo ran") == "ran\n"

    put(project, {".ocrew/local/settings.json": '{"sandbox": {"mode": "required"}}'})
    with pytest.raises(Refused, match="sandbox does not work"):
        build.shell("true")


def test_each_system_gets_its_own_cure(project, blocked, disk, monkeypatch):
    put(disk, {"apparmor": "0\n"})
    assert "max_user_namespaces" in sandbox_check(project).detail
    put(disk, {"container": ""})
    assert "seccomp=unconfined" in sandbox_check(project).detail
    monkeypatch.setattr(bubblewrap.shutil, "which", lambda name, path="": None)
    monkeypatch.setattr(proof, "INSTALLERS", {str(disk): "dnf install"})
    assert "sudo dnf install bubblewrap" in sandbox_check(project).detail


def test_an_agent_cannot_switch_the_sandbox_off_or_open_anything(project):
    configure(project, sandbox={"mode": "off"})
    before = (project / ".ocrew/local/settings.json").read_text()

    for command in (("sandbox", "on"), ("open", "port", "5432")):
        assert "Only a person" in person(project, *command, env={"OCREW_AGENT": "backend"}).stderr
    assert (project / ".ocrew/local/settings.json").read_text() == before
