"""Trying the sandbox before it is trusted, and what a person can do where it does not work."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile

from ocrew_guard.core.errors import GuardError
from ocrew_guard.core.files import read_text, write_atomically
from ocrew_guard.sandbox import bubblewrap, seatbelt, toolchains
from ocrew_guard.sandbox.confinement import Confinement
from ocrew_guard.sandbox.holder import Holder

SHELL = ("/bin/sh", "-c")
TRIAL = 'cd "$0"; echo new > open/file; echo new > open/kept; cat open/secret closed; echo new > closed'
BYTES_FOR_A_TRIAL = 1 << 20
APPARMOR_SWITCH = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
MARKS_OF_A_CONTAINER = ("/.dockerenv", "/run/.containerenv")
INSTALLERS = {
    "/usr/bin/apt-get": "apt-get install",
    "/usr/bin/dnf": "dnf install",
    "/usr/bin/pacman": "pacman -S",
    "/usr/bin/zypper": "zypper install",
    "/sbin/apk": "apk add",
}


class NoSandbox(GuardError):
    """The text is the cause, in one line."""


def prove(worktree: str, folder: str) -> bool:
    """Raises NoSandbox, or says whether writes to the worktree can be discarded. Works in `folder`."""
    with tempfile.TemporaryDirectory(dir=folder) as trial:
        for name in ("open/kept", "open/secret", "closed"):
            write_atomically(os.path.join(trial, name), "old")
        write_atomically(f"{trial}/empty", "")
        os.mkdir(f"{trial}/scratch")
        confinement = Confinement(
            role="",
            scratch=f"{trial}/scratch",
            writable=(f"{trial}/open",),
            readable=(*toolchains.system(), f"{trial}/open/kept"),
            hidden=(f"{trial}/open/secret",),
        )
        try:
            if seatbelt.is_this_system():
                _try(seatbelt.script(confinement, SHELL), trial)
                return False
            return _prove_bubblewrap(confinement, trial, worktree)
        except (GuardError, OSError) as error:
            # That is no fault of the sandbox, and so no reason to run anything without it.
            if shutil.disk_usage(folder).free < BYTES_FOR_A_TRIAL:
                raise GuardError(f"The disk that holds {folder} is full. Make room, and try again.") from None
            raise NoSandbox(str(error)) from None


def _prove_bubblewrap(confinement: Confinement, trial: str, worktree: str) -> bool:
    holder = Holder()
    try:
        site = bubblewrap.Site(holder.pid, trial, f"{trial}/empty", can_discard=True)
        _try(bubblewrap.script(confinement, site, SHELL), trial)
        overlaid = confinement._replace(disposable=(worktree,))
        return _run(bubblewrap.script(overlaid, site, SHELL), ":").returncode == 0
    finally:
        holder.end()


def _try(script: str, trial: str) -> None:
    done = _run(script, TRIAL, trial)
    if read_text(f"{trial}/open/file") != "new\n":
        raise GuardError(done.stderr.strip().partition("\n")[0] or "the sandbox stopped an allowed write")
    if read_text(f"{trial}/open/kept") != "old" or read_text(f"{trial}/closed") != "old":
        raise GuardError("the sandbox let a forbidden write through")
    if done.stdout:
        raise GuardError("the sandbox let a forbidden read through")


def _run(script: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    command = [*SHELL, script, "sh", *arguments]
    return subprocess.run(
        command, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )


def way_on(cause: NoSandbox) -> str:
    return f"{_cure(str(cause))} Or go on without a sandbox: `ocrew guard sandbox off`."


def _cure(cause: str) -> str:
    """What makes the sandbox work on this system."""
    if seatbelt.is_this_system():
        return "Start OpenCode from a terminal that is not in a sandbox itself: macOS does not nest them."
    if cause.endswith("is not installed"):
        for program, install in INSTALLERS.items():
            if os.path.exists(program):
                return f"Run `sudo {install} bubblewrap util-linux`."
        return "Install the packages bubblewrap and util-linux."
    if any(map(os.path.exists, MARKS_OF_A_CONTAINER)):
        return (
            "Start this container with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined "
            "--security-opt systempaths=unconfined`."
        )
    if read_text(APPARMOR_SWITCH).strip() == "1":
        return (
            "AppArmor stops it, as on Ubuntu 24.04. Run `sudo apt-get install apparmor-profiles && sudo cp "
            "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
            "sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict`."
        )
    return (
        "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`, and on older Debian "
        "`sudo sysctl kernel.unprivileged_userns_clone=1`."
    )
