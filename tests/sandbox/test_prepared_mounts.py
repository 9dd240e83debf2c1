"""Commands share mounts that were made once, and never get ones that are out of date."""

import os
import subprocess

import pytest

from ocrew_guard.core.files import write_atomically
from ocrew_guard.sandbox import bubblewrap, mounts, prepared_mounts, toolchains
from ocrew_guard.sandbox.confinement import Confinement
from ocrew_guard.sandbox.holder import Holder
from tests.guard.driver import Agent, need_sandbox, put
from tests.support.opencode import wait_until

PROBE = "cat .env; echo changed > kept; umount .env kept; cat .env kept"


@pytest.fixture
def prepared():
    need_sandbox()
    holder = Holder()
    prepared = prepared_mounts.PreparedMounts(holder.pid)
    yield prepared
    for namespace in prepared.namespaces.values():
        namespace.close()
    holder.end()


def mounts_file(disk, role="backend"):
    put(disk, {"work/.env": "secret\n", "work/kept": "kept\n", "empty": "", "scratch/file": ""})
    readable = (*toolchains.system(), f"{disk}/work/kept")
    confinement = Confinement(
        role, f"{disk}/scratch", (f"{disk}/work",), readable=readable, hidden=(f"{disk}/work/.env",)
    )
    arguments = mounts.arguments(confinement, f"{disk}/empty", can_discard=False)
    return bubblewrap.write_mounts_file(str(disk), role, arguments)


def probe(prepared, file, link, disk):
    script = bubblewrap.script(prepared.holder, file, ["sh", "-c", PROBE], link)
    return subprocess.run(script, shell=True, cwd=disk / "work", capture_output=True, text=True).stdout


def test_prepared_mounts_confine_a_command_that_could_not_make_its_own(prepared, disk):
    file = mounts_file(disk)
    link = prepared.link_for(file)
    os.remove(file)

    assert prepared.link_for(file) == link
    assert probe(prepared, file, link, disk) == "kept\n"


@pytest.mark.parametrize("name", [".env", "kept"])
def test_a_file_that_an_editor_replaces_is_covered_again(prepared, disk, name):
    file = mounts_file(disk)
    prepared.link_for(file)
    write_atomically(f"{disk}/work/{name}", (disk / "work" / name).read_text())

    assert probe(prepared, file, prepared.link_for(file), disk) == "kept\n"


def test_a_folder_that_was_swapped_for_another_is_mounted_anew(prepared, disk):
    file = mounts_file(disk)
    prepared.link_for(file)
    os.rename(disk / "work", disk / "old")
    put(disk, {"work/.env": "secret\n", "work/kept": "new\n"})

    assert probe(prepared, file, prepared.link_for(file), disk) == "new\n"


def test_only_the_latest_are_kept_and_mounts_that_fail_give_no_link(prepared, disk, monkeypatch):
    monkeypatch.setattr(prepared_mounts, "MOST_KEPT", 2)
    links = [prepared.link_for(mounts_file(disk, role)) for role in ("one", "two", "one", "three")]

    assert [os.path.lexists(link) for link in links] == [True, False, True, True]
    assert prepared.link_for(bubblewrap.write_mounts_file(str(disk), "", ["--bind", "/missing", "/a"])) == ""


def test_each_command_gets_the_mounts_that_hold_now(project, backend):
    attempt = "cat src/.env; echo changed >> README.md"
    backend.shell(attempt)
    put(project, {"src/.env": "TOKEN=new-value-123\n"})
    with Agent(project, "writer") as writer:
        writer.edit("README.md", "claimed\n")
        said = backend.shell(f"{attempt}; grep -c value src/.env")

    assert "\n0\n" in said and (project / "README.md").read_text() == "claimed\n"


def test_a_command_that_starts_late_does_not_see_a_secret_that_was_saved_meanwhile(project, backend):
    put(project, {".env": "TOKEN=first-value-123\n"})
    launch = Agent(project, "backend").ask("before", tool="shell", args={"command": "cat .env"})["launch"]
    link = launch.partition("--mount=")[2].split()[0]
    assert os.path.exists(link)

    write_atomically(f"{project}/.env", "TOKEN=second-value-456\n")
    wait_until(lambda: not os.path.lexists(link), "the gateway to close the mounts")
    done = subprocess.run(["sh", "-c", launch, "sh", "-c", "cat .env"], cwd=project, capture_output=True)

    assert done.stdout.startswith(b"TOKEN=") and b"value" not in done.stdout
